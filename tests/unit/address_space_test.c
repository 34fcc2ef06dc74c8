// The tracker of mappings and code, against models that keep every address apart.
#include "support/random.h"
#include "support/test.h"
#include "target/address_space.h"

#include <stdio.h>

enum { ADDRESSES = 96, STEPS = 120, TIMES = 40, SEEDS = 12 };

// Odd seeds play at the very top of the address space.
static uint64_t base_for(int seed)
{
    return seed % 2 ? UINT64_MAX - ADDRESSES : 0;
}

static void random_range(uint64_t *state, uint64_t *start, uint64_t *end)
{
    *start = random_below(state, ADDRESSES);
    uint64_t size = random_below(state, random_below(state, 8) ? 10 : ADDRESSES);
    *end = MIN(*start + size, ADDRESSES);
}

static struct tracked_mapping mapping_of_step(uint64_t step, char path[16])
{
    path[0] = 0;
    if (step % 3)
        snprintf(path, 16, "/f%d", (int)step);
    return (struct tracked_mapping){.placement = step % 5 ? PLACED_USER : PLACED_KERNEL,
                                    .path = path,
                                    .build_id = path + (path[0] != 0),
                                    .load_bias = step * 7,
                                    .inode = step,
                                    .is_executable = step % 2};
}

struct cell {
    uint64_t step; // zero if unmapped
    uint64_t offset;
};

static void check_address(const struct address_space *space, uint64_t base, const struct cell *cells, int at)
{
    int inside = at;
    while (inside < ADDRESSES && !cells[inside].step)
        inside++;
    const struct tracked_mapping *found = address_space_next(space, base + at);
    require(address_space_find(space, base + at) == (cells[at].step ? found : NULL), "find at %d", at);
    require(!found == (inside == ADDRESSES), "next at %d", at);
    if (!found)
        return;
    int start = inside;
    int end = inside;
    while (start > 0 && cells[start - 1].step == cells[inside].step)
        start--;
    while (end < ADDRESSES && cells[end].step == cells[inside].step)
        end++;
    char path[16];
    struct tracked_mapping wanted = mapping_of_step(cells[inside].step, path);
    require(found->start == base + start && found->end == base + end, "bounds at %d", at);
    require(found->offset == cells[start].offset, "offset at %d", at);
    require(strings_are_equal(found->path, path) && strings_are_equal(found->build_id, wanted.build_id) &&
                found->placement == wanted.placement && found->load_bias == wanted.load_bias &&
                found->inode == wanted.inode && found->is_executable == wanted.is_executable,
            "attributes at %d", at);
}

TEST_EACH(mappings_agree_with_a_table_of_every_address, SEEDS)
{
    uint64_t state = _i;
    uint64_t base = base_for(_i);
    uint64_t start;
    uint64_t end;
    struct address_space *space = address_space_create();
    struct cell cells[ADDRESSES] = {0};
    for (uint64_t step = 1; step <= STEPS; step++) {
        random_range(&state, &start, &end);
        char path[16];
        struct tracked_mapping mapping = mapping_of_step(step, path);
        mapping.start = base + start;
        mapping.end = base + end;
        mapping.offset = path[0] ? 1000 * step : 0;
        bool maps = random_below(&state, 4);
        assert_ok(maps ? address_space_map(space, &mapping)
                       : address_space_unmap(space, mapping.start, mapping.end));
        for (uint64_t at = start; at < end; at++)
            cells[at] = (struct cell){maps ? step : 0, path[0] ? mapping.offset + at - start : 0};
        for (int at = 0; at < ADDRESSES; at++)
            check_address(space, base, cells, at);
    }
    address_space_destroy(space);
}

static struct tracked_code *model_code_at(struct tracked_code *all, size_t count, uint64_t at, uint64_t time)
{
    struct tracked_code *found = NULL;
    for (struct tracked_code *code = all; code < all + count; code++) {
        if (code->start <= at && at < code->end && code->born <= time && time < code->died) {
            require(!found, "the model has two at once");
            found = code;
        }
    }
    return found;
}

static void model_add_code(struct tracked_code *all, size_t count)
{
    struct tracked_code *added = &all[count];
    added->died = UINT64_MAX;
    for (struct tracked_code *other = all; other < added; other++) {
        if (MAX(other->start, added->start) >= MIN(other->end, added->end))
            continue;
        if (other->born <= added->born)
            other->died = MIN(other->died, added->born);
        else
            added->died = MIN(added->died, other->born);
    }
}

TEST_EACH(code_agrees_with_a_list_of_all_lives, SEEDS)
{
    uint64_t state = _i;
    uint64_t base = base_for(_i);
    uint64_t start;
    uint64_t end;
    struct address_space *space = address_space_create();
    struct tracked_code all[STEPS];
    for (size_t step = 0; step < STEPS; step++) {
        random_range(&state, &start, &end);
        uint64_t born = _i % 4 < 2 ? step * TIMES / STEPS : random_below(&state, TIMES);
        all[step] = (struct tracked_code){base + start, base + end, born, .method = step};
        assert_ok(address_space_add_code(space, &all[step]));
        model_add_code(all, step);
        uint64_t at = base + random_below(&state, ADDRESSES);
        uint64_t time = random_below(&state, TIMES);
        struct tracked_code *ended = model_code_at(all, step + 1, at, time);
        if (ended)
            ended->died = time;
        address_space_end_code(space, at, time);
    }
    unsigned hits = 0;
    for (uint64_t at = base; at < base + ADDRESSES; at++) {
        for (uint64_t time = 0; time <= TIMES; time++) {
            const struct tracked_code *wanted = model_code_at(all, STEPS, at, time);
            const struct tracked_code *found = address_space_code_at(space, at, time);
            require(wanted ? found && memcmp(found, wanted, sizeof *found) == 0 : !found,
                    "at %" PRIu64 ", time %" PRIu64, at - base, time);
            hits += wanted != NULL;
        }
    }
    ck_assert_uint_gt(hits, 100);
    address_space_destroy(space);
}

TEST(unplaced_mappings_are_listed_and_cover_nothing)
{
    struct address_space *space = address_space_create();
    assert_ok(address_space_map(space, &(struct tracked_mapping){.start = 1, .end = 9}));
    const char *ids[] = {"aa", "bb", "aa"};
    for (size_t i = 0; i < COUNT_OF(ids); i++) {
        struct tracked_mapping file = {0, 20, UNPLACED, "/lib", .build_id = ids[i], .inode = i};
        assert_ok(address_space_map(space, &file));
    }
    ck_assert_str_eq(address_space_find(space, 5)->path, "");
    ck_assert_ptr_null(address_space_find(space, 10));
    ck_assert_uint_eq(address_space_unplaced(space, 0)->inode, 2);
    ck_assert_str_eq(address_space_unplaced(space, 1)->build_id, "bb");
    ck_assert_ptr_null(address_space_unplaced(space, 2));
    address_space_destroy(space);
}

TEST(code_that_lives_is_found_at_the_end_of_time)
{
    struct address_space *space = address_space_create();
    assert_ok(address_space_add_code(space, &(struct tracked_code){10, 20, .born = 5, .method = 7}));
    ck_assert_uint_eq(address_space_code_at(space, 10, UINT64_MAX)->method, 7);
    address_space_destroy(space);
}
