// Counts of blocks, worked out from a few edges of hand-written IL.
#include "pgo/flow_counts.h"
#include "support/bytes.h"
#include "support/test.h"

enum { EDGE_KIND = 385, MAX_COUNTERS = 4, UNKNOWN = -1 };

// 0: brtrue 4   2: br 5   4: nop   5: brtrue 5   7: brtrue 10   9: throw   10: ret
static const char code_hex[] = "2d02 2b01 00 2dfe 2d01 7a 2a";

static const struct example {
    uint64_t counters[MAX_COUNTERS][3]; // from, to, count
    size_t counter_count;
    bool fits;
    int64_t blocks[7];
} examples[] = {
    {{{4, 5, 30}, {5, 5, 500}, {10, 0, 100}}, 3, true, {100, 70, 30, 600, 100, UNKNOWN, 100}},
    // Block 4 was found to be dead, and has no counter.
    {{{5, 5, 500}, {10, 0, 100}}, 2, true, {100, 100, 0, 600, 100, UNKNOWN, 100}},
    // Sampling made a part greater than the whole.
    {{{4, 5, 110}, {5, 5, 0}, {10, 0, 100}}, 3, true, {110, 0, 110, 100, 100, UNKNOWN, 100}},
    // Another tree than the JIT's, with a counter missing.
    {{{0, 4, 30}, {10, 0, 100}}, 2, true, {UNKNOWN, UNKNOWN, UNKNOWN, UNKNOWN, 100, UNKNOWN, 100}},
    {{{3, 5, 30}, {10, 0, 100}}, 2, false},
    {{{4, 7, 30}, {10, 0, 100}}, 2, false},
    {{{10, 0, 0}}, 1, false},
};

static struct error *solve(struct span code, struct example *example, struct il_flow *flow,
                           struct flow_counts *counts)
{
    struct pgo_record records[MAX_COUNTERS];
    for (size_t i = 0; i < example->counter_count; i++) {
        uint64_t *counter = example->counters[i];
        records[i] =
            (struct pgo_record){EDGE_KIND, (uint32_t)counter[0], 1, (uint32_t)counter[1], &counter[2]};
    }
    TRY(il_flow_build(code, &(clause_list){0}, flow));
    return flow_counts_solve(flow, &(pgo_record_list){records, example->counter_count}, counts);
}

TEST_EACH(what_enters_a_block_leaves_it, COUNT_OF(examples))
{
    CLEANUP(il_flow_deinit) struct il_flow flow = {0};
    CLEANUP(flow_counts_deinit) struct flow_counts counts = {0};
    struct example example = examples[_i];
    struct bytes code = {0};
    bytes_add_hex(&code, code_hex);
    assert_ok(solve(bytes_span(&code), &example, &flow, &counts));
    ck_assert_uint_eq(flow.blocks.count, COUNT_OF(example.blocks));
    ck_assert_int_eq(counts.fits, example.fits);
    for (size_t i = 0; i < flow.blocks.count; i++)
        ck_assert_int_eq(count_is_known(counts.blocks[i]) ? (int64_t)counts.blocks[i].value : UNKNOWN,
                         example.fits ? example.blocks[i] : UNKNOWN);
    ck_assert_uint_eq(counts.calls.value, example.fits ? 100 : 0);
}

TEST(damaged_il_is_refused_or_solved_within_bounds)
{
    struct bytes sound = {0};
    bytes_add_hex(&sound, code_hex);
    uint64_t random = 1;
    struct verdicts verdicts = {0};
    for (size_t round = 0; round < 5000; round++) {
        CLEANUP(il_flow_deinit) struct il_flow flow = {0};
        CLEANUP(flow_counts_deinit) struct flow_counts counts = {0};
        struct example example = examples[round % COUNT_OF(examples)];
        size_t size;
        CLEANUP(free_pointer) uint8_t *copy = bytes_damaged_copy(&sound, &random, &size);
        count_verdict(&verdicts, solve((struct span){copy, size}, &example, &flow, &counts));
    }
    assert_both_verdicts(verdicts);
}
