#include "memory/claims.h"

#include "base/cleanup.h"

struct error *claim_range(struct claims *claims, uint64_t start, uint64_t end, struct region_use use)
{
    struct arena *arena = &claims->map->arena;
    if (!arena_keep_string(arena, &use.name) || !arena_keep_string(arena, &use.build_id))
        return error_no_memory();
    TRY(vector_push(&claims->all, (struct claim){use}));
    return address_space_map(claims->space,
                             &(struct tracked_mapping){start, end, .label = claims->all.count - 1});
}

struct error *claims_tolerate(struct claims *claims, const char *subject, struct error *error)
{
    return claims_add_gap(claims, error_context(error, "%s may be classed as other", subject));
}

struct error *claims_add_gap(struct claims *claims, struct error *error)
{
    CLEANUP(error_cleanup) struct error *gap = error;
    if (!gap || error_is_fatal(gap))
        return TAKE(gap);
    TRY(vector_push(&claims->map->gaps, gap));
    gap = NULL;
    return NULL;
}

uint64_t claims_stretch(const struct claims *claims, uint64_t start, uint64_t limit,
                        const struct claim **claim)
{
    const struct tracked_mapping *next = address_space_next(claims->space, start);
    *claim = next && next->start <= start ? &claims->all.items[next->label] : NULL;
    return next ? MIN(limit, *claim ? next->end : next->start) : limit;
}
