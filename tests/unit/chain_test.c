// The guard for walks along linked lists.
#include "base/chain.h"
#include "support/test.h"

// Gives the error that ends the walk, or NULL if it goes on for `limit` steps.
static struct error *walk(uint64_t tail, uint64_t loop, uint64_t limit)
{
    struct chain chain = {.name = "the test list"};
    for (uint64_t step = 0; step < limit; step++)
        TRY(chain_step(&chain, step < tail ? step : tail + (step - tail) % loop));
    return NULL;
}

TEST(every_cycle_is_found_within_a_few_laps_and_none_too_early)
{
    for (uint64_t tail = 0; tail < 40; tail++) {
        for (uint64_t loop = 1; loop < 40; loop++) {
            assert_ok(walk(tail, loop, tail + loop));
            assert_fails(walk(tail, loop, 3 * (tail + loop)), ERROR_BAD_DATA, "the test list is cyclic");
        }
    }
}

TEST(a_long_list_passes_and_an_endless_one_does_not)
{
    assert_ok(walk(UINT64_MAX, 1, 1000000));
    assert_fails(walk(UINT64_MAX, 1, 100000000), ERROR_BAD_DATA, "the test list");
}
