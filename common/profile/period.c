#include "profile/period.h"

#include "base/hash.h"

static uint64_t random_below(struct period *period, uint64_t limit)
{
    period->state += 0x9e3779b97f4a7c15;
    return hash_number(hash_number(0, period->state), 0) % limit;
}

uint64_t period_next(struct period *period)
{
    return period->mean - period->jitter + random_below(period, 2 * period->jitter + 1);
}

uint64_t period_first(struct period *period)
{
    return 1 + random_below(period, period->mean);
}
