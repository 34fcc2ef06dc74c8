// The hooks that a breakpoint has in one body of a method.
#pragma once

#include "tracing/breakpoints.h"

struct covered_body {
    struct breakpoint *breakpoint;
    struct code_point point;
    uint64_t start;
    enum tier tier;
    bool is_async_variant;
    struct text name;
    uint64_t hits;
    address_list addresses; // where it fires
    address_list hooks;
    bool is_hardware;
    struct error *failure; // why it fires nowhere
    address_list keepers;  // the collectible modules that its code goes with
    address_list looping;  // the threads that are jumping back to its first instruction
};

// Does nothing for a body that it has already. One that cannot be covered is kept too, with its failure.
MUST_CHECK struct error *body_cover(struct session *session, struct runtime *runtime,
                                    struct breakpoint *breakpoint, const struct point_body *body);

// `session` is NULL if the hooks are gone already.
void covered_body_destroy(struct session *session, struct covered_body *body);
