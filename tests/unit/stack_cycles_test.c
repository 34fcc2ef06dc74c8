// Folding recursion.
#include "analysis/stack_cycles.h"
#include "support/random.h"
#include "support/test.h"

enum { MAX_FRAMES = 1024 };

static struct stack_frame frames[MAX_FRAMES];

// A frame for each letter of `pattern`, `repeats` times, then one for each of `tail`.
static void check(const char *pattern, size_t repeats, const char *tail, struct stack_cycle expected)
{
    CLEANUP(text_deinit) struct text letters = {0};
    for (size_t i = 0; i < repeats; i++)
        text_append(&letters, pattern);
    text_append(&letters, tail);
    for (size_t i = 0; i < letters.length; i++)
        frames[i] = (struct stack_frame){.ip = (uint8_t)letters.data[i], .sp = 16 * i};
    struct stack_cycle cycle = stack_cycle_at(frames, letters.length);
    require(cycle.length == expected.length && cycle.repeats == expected.repeats,
            "%zu times %zu frames in %s", cycle.repeats, cycle.length, text_string(&letters));
}

TEST(a_cycle_is_the_shortest_that_repeats_and_counts_whole_laps)
{
    check("a", 100, "m", (struct stack_cycle){1, 100});
    check("ab", 50, "", (struct stack_cycle){2, 50});
    check("abc", 20, "abm", (struct stack_cycle){3, 20});
}

TEST(a_cycle_needs_three_laps_and_must_save_sixteen_frames)
{
    check("", 0, "", (struct stack_cycle){0});
    check("a", 16, "m", (struct stack_cycle){0});
    check("a", 17, "m", (struct stack_cycle){1, 17});
    check("abcdefghijklmnopqrst", 2, "abcdefghijklmnopqrsz", (struct stack_cycle){0});
    check("abcdefgh", 3, "", (struct stack_cycle){8, 3});
}

TEST(an_outer_cycle_wins_over_one_inside_it)
{
    check("aaaaaaaaaaaaaaaaaaaab", 3, "", (struct stack_cycle){21, 3});
    check("aaaaaaaaaaaaaaaaaaaab", 2, "", (struct stack_cycle){1, 20});
}

TEST(a_cycle_must_begin_with_the_first_frame)
{
    check("x", 1, "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaa", (struct stack_cycle){0});
}

TEST(a_transition_differs_from_the_frame_that_it_returns_to)
{
    static const char name[] = "InlinedCallFrame";
    for (size_t i = 0; i < 40; i++)
        frames[i] = (struct stack_frame){.ip = 0x1000, .transition = i % 2 ? NULL : name};
    struct stack_cycle cycle = stack_cycle_at(frames, 40);
    ck_assert(cycle.length == 2 && cycle.repeats == 20);
}

static struct stack_cycle try_every_length(const uint8_t *ips, size_t count)
{
    struct stack_cycle best = {0};
    for (size_t length = 1; length <= count; length++) {
        size_t laps = 1;
        while ((laps + 1) * length <= count && memcmp(ips, ips + laps * length, length) == 0)
            laps++;
        if (laps >= 3 && (laps - 1) * length >= 16 && laps * length > best.length * best.repeats)
            best = (struct stack_cycle){length, laps};
    }
    return best;
}

TEST(cycles_within_cycles_match_a_naive_search)
{
    uint64_t random = 1;
    unsigned found = 0;
    for (int round = 0; round < 2000; round++) {
        uint8_t ips[400];
        size_t inner = 1 + random_below(&random, 5);
        size_t outer = 1 + random_below(&random, 60);
        size_t count = random_below(&random, sizeof ips);
        for (size_t i = 0; i < count; i++) {
            bool is_fresh = i < inner || !random_below(&random, 150);
            ips[i] = is_fresh ? (uint8_t)random_below(&random, 3) : ips[i - (i < outer ? inner : outer)];
            frames[i] = (struct stack_frame){.ip = ips[i]};
        }
        struct stack_cycle cycle = stack_cycle_at(frames, count);
        struct stack_cycle expected = try_every_length(ips, count);
        require(cycle.length == expected.length && cycle.repeats == expected.repeats, "round %d", round);
        found += cycle.length > 0;
    }
    ck_assert_uint_gt(found, 500);
}
