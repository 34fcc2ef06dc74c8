// The period and the queue of samples.
#include "profile/period.h"
#include "profile/sample_queue.h"
#include "support/random.h"
#include "support/test.h"

TEST(periods_keep_their_bounds_and_their_mean)
{
    enum { MEAN = 1000, JITTER = 500, DRAWS = 100000, PHASES = 10 };
    struct period period = {MEAN, JITTER, 7};
    uint64_t time = 0;
    uint64_t first_sum = 0;
    unsigned by_phase[PHASES] = {0};
    for (unsigned i = 0; i < DRAWS; i++) {
        uint64_t distance = period_next(&period);
        require(distance >= MEAN - JITTER && distance <= MEAN + JITTER, "%" PRIu64, distance);
        time += distance;
        by_phase[time % MEAN * PHASES / MEAN]++;
        first_sum += period_first(&period);
    }
    ck_assert_double_eq_tol((double)time / DRAWS, MEAN, 5);
    ck_assert_double_eq_tol((double)first_sum / DRAWS, MEAN / 2.0, 5);
    for (unsigned phase = 0; phase < PHASES; phase++)
        ck_assert_double_eq_tol(by_phase[phase], (double)DRAWS / PHASES, 400);
}

TEST(a_seed_repeats_its_periods_and_another_does_not)
{
    struct period periods[] = {{1000000, 500000, 1}, {1000000, 500000, 1}, {1000000, 500000, 2}};
    for (unsigned i = 0; i < 100; i++) {
        uint64_t distance = period_next(&periods[0]);
        ck_assert_uint_eq(distance, period_next(&periods[1]));
        ck_assert_uint_ne(distance, period_next(&periods[2]));
    }
}

enum { CAPACITY = 3001, LARGEST_STACK = 900 };

static size_t stack_size_of(uint64_t number)
{
    return (size_t)(number * 7919 % LARGEST_STACK);
}

TEST(the_queue_gives_back_in_order_all_that_it_did_not_count_as_dropped)
{
    uint8_t bytes[LARGEST_STACK + UINT8_MAX];
    for (size_t i = 0; i < sizeof bytes; i++)
        bytes[i] = (uint8_t)(i * 31);
    CLEANUP(sample_queue_deinit) struct sample_queue queue;
    assert_ok(sample_queue_init(&queue, CAPACITY));
    uint64_t random = 1;
    uint64_t put = 0;
    uint64_t taken = 0;
    uint64_t refused = 0;
    for (unsigned step = 0; step < 20000; step++) {
        struct sample sample = {.os_id = put,
                                .kernel_frames = {bytes, put % 3 * 8},
                                .stack = {bytes + put % UINT8_MAX, stack_size_of(put)}};
        bool has_sample;
        if (put == taken || random_below(&random, 2)) {
            ++*(sample_queue_put(&queue, &sample) ? &put : &refused);
            continue;
        }
        assert_ok(sample_queue_take(&queue, &sample, &has_sample));
        require(has_sample && sample.os_id == taken && sample.stack.size == stack_size_of(taken) &&
                    sample.kernel_frames.size == taken % 3 * 8 &&
                    memcmp(sample.kernel_frames.data, bytes, sample.kernel_frames.size) == 0 &&
                    memcmp(sample.stack.data, bytes + taken % UINT8_MAX, sample.stack.size) == 0,
                "sample %" PRIu64, taken);
        taken++;
    }
    ck_assert_uint_gt(refused, 100);
    ck_assert_uint_eq(queue.dropped, refused);
    sample_queue_close(&queue);
    for (bool has_sample = true; has_sample; taken += has_sample)
        assert_ok(sample_queue_take(&queue, &(struct sample){0}, &has_sample));
    ck_assert_uint_eq(taken, put);
}
