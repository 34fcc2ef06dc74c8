// Noticing changes to the target's memory.
#include "support/fake_memory.h"
#include "support/random.h"
#include "support/test.h"
#include "target/memory_watch.h"

enum { PAGE = 0x1000, BASE = 0x700000 };

struct watcher {
    struct target *target;
    struct memory_watch watch;
};

static struct watcher start(size_t readable_size)
{
    memory_init(x64_model);
    memory_zero(BASE, readable_size);
    return (struct watcher){memory_create_target()};
}

static void finish(struct watcher *watcher)
{
    memory_watch_deinit(&watcher->watch);
    target_destroy(watcher->target);
}

static void seal(struct watcher *watcher)
{
    assert_ok(memory_watch_seal(&watcher->watch, watcher->target));
}

static bool has_changed(const struct watcher *watcher)
{
    bool changed = false;
    assert_ok(memory_watch_changed(&watcher->watch, watcher->target, &changed));
    return changed;
}

static bool notices(const struct watcher *watcher, uint64_t address)
{
    memory_write_uint(address, 0x80, 1);
    bool changed = has_changed(watcher);
    memory_write_uint(address, 0, 1);
    return changed;
}

TEST(exactly_the_bytes_of_the_ranges_are_watched_however_they_overlap)
{
    enum { SIZE = 96 };
    uint64_t random = 1;
    for (int round = 0; round < 100; round++) {
        CLEANUP(finish) struct watcher watcher = start(SIZE);
        bool is_watched[SIZE] = {0};
        for (uint64_t count = random_below(&random, 8), end = 0; count; count--) {
            uint64_t from = random_below(&random, 3) ? random_below(&random, SIZE) : end;
            end = from + random_below(&random, 24);
            end = MIN(end, SIZE);
            memory_watch_add(&watcher.watch, BASE + from, end - from);
            memset(is_watched + from, true, end - from);
        }
        seal(&watcher);
        for (size_t i = 0; i < SIZE; i++)
            require(notices(&watcher, BASE + i) == is_watched[i], "byte %zu of round %d", i, round);
    }
}

TEST(a_long_range_is_watched_on_both_sides_of_a_hole)
{
    CLEANUP(finish) struct watcher watcher = start(0x22000);
    memory_forget(BASE + 0x13000, PAGE);
    memory_watch_add(&watcher.watch, BASE + 5, 0x21000);
    seal(&watcher);
    ck_assert(!has_changed(&watcher));
    static const uint64_t inside[] = {5, 0xffff, 0x10000, 0x12fff, 0x14000, 0x1ffff, 0x20000, 0x21004};
    for (size_t i = 0; i < COUNT_OF(inside); i++)
        require(notices(&watcher, BASE + inside[i]), "byte 0x%" PRIx64, inside[i]);
    ck_assert(!notices(&watcher, BASE + 4) && !notices(&watcher, BASE + 0x21005));
}

TEST(a_page_of_zeros_that_comes_goes_or_moves_is_a_change)
{
    CLEANUP(finish) struct watcher watcher = start(PAGE);
    memory_watch_add(&watcher.watch, BASE, 0x3000);
    seal(&watcher);
    memory_zero(BASE + PAGE, PAGE);
    ck_assert(has_changed(&watcher));
    memory_forget(BASE, PAGE);
    ck_assert(has_changed(&watcher));
    memory_forget(BASE + PAGE, PAGE);
    ck_assert(has_changed(&watcher));
    memory_zero(BASE, PAGE);
    ck_assert(!has_changed(&watcher));
}

TEST(words_that_trade_places_are_a_change)
{
    CLEANUP(finish) struct watcher watcher = start(16);
    memory_write_pointer(BASE, 1);
    memory_watch_add(&watcher.watch, BASE, 16);
    seal(&watcher);
    memory_write_pointer(BASE, 0);
    memory_write_pointer(BASE + 8, 1);
    ck_assert(has_changed(&watcher));
}

TEST(an_absurd_size_ends_and_still_covers_the_start)
{
    CLEANUP(finish) struct watcher watcher = start(PAGE);
    memory_watch_add(&watcher.watch, BASE, UINT64_MAX);
    seal(&watcher);
    ck_assert(notices(&watcher, BASE));
}

static bool always(void *context)
{
    (void)context;
    return true;
}

TEST(an_interrupt_is_not_taken_for_unreadable_memory)
{
    CLEANUP(finish) struct watcher watcher = start(0);
    target_set_interrupt_poll(watcher.target, always, NULL);
    memory_watch_add(&watcher.watch, BASE, 1 << 28);
    assert_fails(memory_watch_seal(&watcher.watch, watcher.target), ERROR_INTERRUPTED, "");
}
