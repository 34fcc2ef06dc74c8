// Samples, merged into a tree of calls. It grows with the number of different stacks, not of samples.
#pragma once

#include "base/arena.h"
#include "base/map.h"
#include "base/vector.h"

enum function_kind {
    FUNCTION_THREAD, // the root of each stack: the name of its thread
    FUNCTION_KERNEL,
    FUNCTION_NATIVE,
    FUNCTION_RUNTIME, // libcoreclr, the JIT and the GC
    FUNCTION_STUB,
    FUNCTION_MANAGED,
    FUNCTION_UNKNOWN, // "[cut]" for missing callers, and code that nobody claims
    FUNCTION_KIND_COUNT,
};

// Each tier of a method is a function of its own. Names come from the target, and can hold anything.
struct profile_function {
    const char *name;
    enum function_kind kind;
    const char *tier;     // NULL unless it is managed
    const char *module;   // an assembly's name or a library's path; NULL for none
    const char *build_id; // of a library, or NULL
};

#define NO_PROFILE_NODE UINT32_MAX

struct profile_node {
    uint32_t parent; // it comes before its children
    uint32_t function;
    uint64_t self; // samples whose stack ends here
};

// Zero-initialise it.
struct profile {
    VECTOR(struct profile_function) functions;
    VECTOR(struct profile_node) nodes;
    uint64_t samples;

    // What the sampler fills in:
    uint64_t pid;
    const char *event;    // "cpu-clock", "wall", "cycles" and so on
    bool is_time;         // the period is in nanoseconds, not events
    uint64_t period;      // the mean
    uint64_t started_ns;  // since 1970
    uint64_t duration_ns; // without pauses
    uint64_t dropped;

    struct map function_by_hash;
    struct map node_by_edge;
    struct arena storage;
};

// Gives the index of the function with these contents, and copies them if it is new.
MUST_CHECK struct error *profile_function_index(struct profile *profile,
                                                const struct profile_function *function, uint32_t *index);

// Gives the node of `function` under `parent`, and adds it if it is new.
MUST_CHECK struct error *profile_child(struct profile *profile, uint32_t parent, uint32_t function,
                                       uint32_t *node);

void profile_count(struct profile *profile, uint32_t node, uint64_t samples);

// "managed" and so on.
const char *function_kind_name(enum function_kind kind);

void profile_deinit(struct profile *profile);
