// The breakpoints of bpmd and stoponthrow. They outlast a process, and are set anew in the next.
#pragma once

#include "breakpoints/point_bodies.h"
#include "output/writer.h"
#include "tracing/code_hooks.h"

struct breakpoint {
    struct breakpoint_set *set;
    uint32_t number;
    bool is_throw;
    bool only_counts;
    struct code_spec spec; // for a throw `name` is a type, or NULL for any
    const char *label;     // as the user wrote it
    struct arena strings;

    // Of the current process, or the last:
    uint64_t hits;
    bool has_matched;
    bool has_told_of_inlining;
    code_point_list points;
    VECTOR(struct covered_body *) bodies;
};

struct breakpoint_set {
    VECTOR(struct breakpoint *) all;
    uint32_t last_number;
    struct writer *out; // during a command

    // Of the current process:
    address_list modules; // that all breakpoints have been looked for in; sorted
    address_list module_hooks;
    uint64_t throw_hook;
    enum code_access access;
};

// Copies what `wanted` says up to its label. Fails, and adds nothing, if the breakpoint could not fire.
MUST_CHECK struct error *breakpoint_add(struct session *session, struct writer *out,
                                        const struct breakpoint *wanted, const struct breakpoint **added);

void breakpoint_remove(struct session *session, struct breakpoint *breakpoint);

// For the session's end, when its debugger must not be called.
void breakpoint_set_destroy(struct breakpoint_set *set);

// A warning: part of the answer during a command, and otherwise given at once.
PRINTF_LIKE(3)
void breakpoint_tell(struct session *session, const struct breakpoint *breakpoint, const char *format, ...);

// Counts a hit, and unless that is all, says where the process has stopped.
MUST_CHECK struct error *breakpoint_hit(struct session *session, struct breakpoint *breakpoint,
                                        struct hook_hit *hit, const char *place);
