// While a map of memory is made, each owner claims its addresses. A later claim replaces what it covers.
#pragma once

#include "memory/memory_map.h"
#include "memory/page_states.h"

struct claim {
    struct region_use use;
    uint64_t view_distance; // from a writable view to the memory that it shows; zero for other memory
};

struct claims {
    struct runtime *runtime;
    const struct mapping_list *mappings;
    uint64_t page_size;
    struct memory_map *map;
    struct page_states pages;
    struct address_space *space; // its labels index `all`
    VECTOR(struct claim) all;
};

static inline uint64_t page_floor(const struct claims *claims, uint64_t address)
{
    return address - address % claims->page_size;
}

static inline uint64_t page_ceiling(const struct claims *claims, uint64_t address)
{
    return page_floor(claims, address + claims->page_size - 1);
}

// Copies the strings.
MUST_CHECK struct error *claim_range(struct claims *claims, uint64_t start, uint64_t end,
                                     struct region_use use);

// Consumes `error`, if any, and records it as a gap. A fatal error is returned.
MUST_CHECK struct error *claims_add_gap(struct claims *claims, struct error *error);

// The same for one that may leave `subject` unclaimed.
MUST_CHECK struct error *claims_tolerate(struct claims *claims, const char *subject, struct error *error);

// Gives the end of the stretch from `start`, at most `limit`, that has one claim or none. `*claim` may be
// NULL.
uint64_t claims_stretch(const struct claims *claims, uint64_t start, uint64_t limit,
                        const struct claim **claim);

// In the order in which they must run.
MUST_CHECK struct error *claim_native_images(struct claims *claims);
MUST_CHECK struct error *claim_managed_images(struct claims *claims);
MUST_CHECK struct error *claim_stacks(struct claims *claims);
MUST_CHECK struct error *claim_gc_heap(struct claims *claims);
MUST_CHECK struct error *claim_handle_tables(struct claims *claims);
MUST_CHECK struct error *claim_code(struct claims *claims);
MUST_CHECK struct error *claim_loader_heaps(struct claims *claims);
MUST_CHECK struct error *claim_writable_views(struct claims *claims);
MUST_CHECK struct error *claim_malloc(struct claims *claims);

// A part of claim_malloc, for a stretch that nobody has claimed.
MUST_CHECK struct error *claim_musl_malloc(struct claims *claims, uint64_t start, uint64_t end);
