// The vector, the map and the arena.
#include "base/arena.h"
#include "base/map.h"
#include "base/vector.h"
#include "support/random.h"
#include "support/test.h"

TEST(a_vector_keeps_its_items_as_it_grows)
{
    CLEANUP(vector_deinit) VECTOR(uint32_t) squares = {0};
    vector_foreach (square, &squares)
        ck_abort_msg("an empty vector has the item %u", *square);
    for (uint32_t i = 0; i < 1000; i++)
        assert_ok(vector_push(&squares, i * i));
    uint32_t visited = 0;
    vector_foreach (square, &squares) {
        require(*square == visited * visited, "item %u is %u", visited, *square);
        visited++;
    }
    ck_assert_uint_eq(visited, 1000);
}

TEST(the_floor_is_the_last_item_not_above_the_key)
{
    struct named {
        uint64_t key;
        char name;
    };
    CLEANUP(vector_deinit) VECTOR(struct named) items = {0};
    vector_sort(&items);
    ck_assert_ptr_null(vector_floor(&items, 5));
    // Keys this far apart would be misordered by a comparison that subtracts.
    static const struct named unsorted[] = {
        {UINT64_MAX, 'd'}, {20, 'b'}, {UINT64_C(1) << 32, 'c'}, {10, 'a'}};
    for (size_t i = 0; i < COUNT_OF(unsorted); i++)
        assert_ok(vector_push(&items, unsorted[i]));
    vector_sort(&items);
    ck_assert_ptr_null(vector_floor(&items, 9));
    ck_assert_int_eq(vector_floor(&items, 10)->name, 'a');
    ck_assert_int_eq(vector_floor(&items, 19)->name, 'a');
    ck_assert_int_eq(vector_floor(&items, 20)->name, 'b');
    ck_assert_int_eq(vector_floor(&items, UINT64_MAX - 1)->name, 'c');
    ck_assert_int_eq(vector_floor(&items, UINT64_MAX)->name, 'd');
}

// The keys differ in all their bytes, in a few, or in the highest alone.
TEST_EACH(a_long_vector_is_sorted_with_every_item_whole, 3)
{
    enum { COUNT = 20000 };
    static const uint64_t masks[] = {UINT64_MAX, 0xff00fff0, UINT64_C(0xff) << 56};
    static uint64_t keys[COUNT];
    struct numbered {
        uint64_t key;
        size_t number;
    };
    CLEANUP(vector_deinit) VECTOR(struct numbered) items = {0};
    uint64_t random = 1;
    for (size_t i = 0; i < COUNT; i++) {
        keys[i] = random_below(&random, UINT32_MAX) << 32;
        keys[i] = (keys[i] | random_below(&random, UINT32_MAX)) & masks[_i];
        assert_ok(vector_push(&items, (struct numbered){keys[i], i}));
    }
    vector_sort(&items);
    bool is_seen[COUNT] = {0};
    vector_foreach (item, &items) {
        require(item->key == keys[item->number] && !is_seen[item->number], "item %zu is spoilt",
                item->number);
        require(item == items.items || item[-1].key <= item->key, "item %zu is out of order", item->number);
        is_seen[item->number] = true;
    }
}

// Keys, zero among them, differ only in their low, middle or high bits.
TEST_EACH(a_map_agrees_with_an_array, 3)
{
    enum { KEYS = 1024, STEPS = 1500 };
    static char values[STEPS];
    void *model[KEYS] = {0};
    CLEANUP(map_deinit) struct map map = {0};
    ck_assert_ptr_null(map_get(&map, 0));
    uint64_t random = (uint64_t)_i;
    unsigned shift = 27 * (unsigned)_i;
    size_t count = 0;
    for (size_t step = 0; step < STEPS; step++) {
        uint64_t key = step ? random_below(&random, KEYS) : 0;
        count += !model[key];
        model[key] = &values[step];
        assert_ok(map_put(&map, key << shift, model[key]));
    }
    require(map.count == count, "seed %d: %zu entries, not %zu", _i, map.count, count);
    for (uint64_t key = 0; key < KEYS; key++)
        require(map_get(&map, key << shift) == model[key], "seed %d: wrong value for key %" PRIu64, _i, key);
}

TEST(arena_allocations_are_zeroed_aligned_and_apart)
{
    enum { COUNT = 200, SEED = 1 };
    CLEANUP(arena_deinit) struct arena arena = {0};
    uint8_t *blocks[COUNT];
    size_t sizes[COUNT];
    uint64_t random = SEED;
    for (size_t i = 0; i < COUNT; i++) {
        sizes[i] = i ? random_below(&random, i % 10 ? 3000 : 100000) : 0;
        blocks[i] = arena_alloc(&arena, sizes[i]);
        require(blocks[i] && (uintptr_t)blocks[i] % 8 == 0, "seed %d: block %zu is misplaced", SEED, i);
        for (size_t at = 0; at < sizes[i]; at++)
            require(!blocks[i][at], "seed %d: block %zu is not zeroed", SEED, i);
        memset(blocks[i], (int)i, sizes[i]);
    }
    for (size_t i = 0; i < COUNT; i++) {
        for (size_t at = 0; at < sizes[i]; at++)
            require(blocks[i][at] == i, "seed %d: block %zu was overwritten", SEED, i);
    }
}

TEST(an_arena_refuses_a_size_that_would_wrap)
{
    CLEANUP(arena_deinit) struct arena arena = {0};
    ck_assert_ptr_null(arena_alloc(&arena, SIZE_MAX - 3));
    ck_assert_pstr_eq(arena_string(&arena, "still works"), "still works");
}

TEST(a_map_finds_the_rest_after_removals)
{
    enum { KEYS = 200, STEPS = 20000 };
    static char values[KEYS];
    bool is_there[KEYS] = {0};
    size_t count = 0;
    uint64_t random = 1;
    CLEANUP(map_deinit) struct map map = {0};
    for (size_t step = 0; step < STEPS; step++) {
        uint64_t key = random_below(&random, KEYS);
        count -= is_there[key];
        is_there[key] = random_below(&random, 2);
        count += is_there[key];
        if (is_there[key])
            assert_ok(map_put(&map, key * key * key, &values[key]));
        else
            map_remove(&map, key * key * key);
        for (uint64_t each = 0; each < KEYS; each++)
            require(map_get(&map, each * each * each) == (is_there[each] ? &values[each] : NULL), "step %zu",
                    step);
        require(map.count == count, "step %zu", step);
    }
}
