// The calls of a profile in the order in which they are listed or drawn, with their totals.
#pragma once

#include "profile/profile.h"

struct ordered_call {
    uint32_t function;
    uint32_t depth; // zero for a root
    uint64_t self;
    uint64_t total;
    uint64_t start; // the samples that come before it; its own come after those of its callees
};

struct call_order {
    struct ordered_call *items;
    size_t count;
    uint32_t levels; // the length of the longest stack
};

// Each call is followed by its callees, sorted by name. Calls without samples are left out.
MUST_CHECK struct error *call_order_init(struct call_order *calls, const struct profile *profile);
void call_order_deinit(struct call_order *calls);

// By name, and then by whatever else tells them apart.
int profile_functions_compare(const struct profile_function *one, const struct profile_function *other);
