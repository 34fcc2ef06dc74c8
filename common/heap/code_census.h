// What the code in the code heaps is. Every body counts once by tier, once by module and once by loader
// allocator; if it cannot be read, then in a share whose key is zero.
#pragma once

#include "analysis/name_pattern.h"
#include "contracts/code_heaps.h"

struct code_tally {
    uint64_t methods; // bodies
    uint64_t bytes;   // of code alone
    uint64_t superseded_methods;
    uint64_t superseded_bytes;
};

void code_tally_add(struct code_tally *sum, const struct code_tally *part);

// The AssemblyLoadContext of a collectible allocator. One for an AssemblyBuilder alone has none.
struct load_context {
    uint64_t object;  // or zero
    const char *name; // or NULL
    bool is_unloading;
};

struct code_share {
    uint64_t key;     // a tier, or the address of a module or an allocator
    const char *name; // NULL where it is unknown. A collectible allocator has that of its first module.
    struct code_tally tally;

    // Of a module or an allocator:
    uint64_t allocator;
    bool is_collectible;
    struct load_context context;

    // Of a group:
    struct name_pattern pattern;
    address_list members; // MethodDescs or allocators
    uint64_t unloading;   // of its allocators
};

struct code_shares {
    VECTOR(struct code_share *) all; // once the census is finished, most bytes first
    struct map by_key;
};

struct counted_heap {
    struct code_heap heap;
    struct heap_usage usage;
    bool has_usage;
    uint64_t methods;
};

// Zero-initialise it, and set the runtime.
struct code_census {
    struct runtime *runtime;
    VECTOR(struct counted_heap) heaps;
    struct code_tally total;
    struct code_shares tiers;
    struct code_shares modules;
    struct code_shares allocators;
    struct code_shares dynamic_groups;     // DynamicMethods, by the pattern of their names
    struct code_shares collectible_groups; // collectible allocators, by the pattern of theirs
    struct arena arena;
};

// `starts` are the heap's methods. These two do all that they can, and then give the first fault.
MUST_CHECK struct error *code_census_add(struct code_census *census, const struct code_heap *heap,
                                         const address_list *starts);
MUST_CHECK struct error *code_census_finish(struct code_census *census);

void code_census_deinit(struct code_census *census);
