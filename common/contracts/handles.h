// The handle tables of the GC contract.
#pragma once

#include "contracts/runtime.h"

// As the runtime numbers them.
enum handle_kind {
    HANDLE_WEAK_SHORT,
    HANDLE_WEAK_LONG,
    HANDLE_STRONG,
    HANDLE_PINNED,
    HANDLE_REF_COUNTED = 5,
    HANDLE_DEPENDENT = 6,
    HANDLE_WEAK_INTERIOR = 10,
    HANDLE_KIND_LIMIT,
};

struct gc_handle {
    uint64_t address;
    uint64_t object;
    uint64_t dependent;       // what a HANDLE_DEPENDENT keeps alive for as long as `object` lives
    uint64_t interior;        // the pointer that a HANDLE_WEAK_INTERIOR keeps up to date
    uint32_t reference_count; // of a HANDLE_REF_COUNTED
    enum handle_kind kind;
    bool is_root; // it keeps `object` alive
};

typedef VECTOR(struct gc_handle) gc_handle_list;

// Those that hold an object. On failure the list keeps all that could be read.
MUST_CHECK struct error *handles_list(struct runtime *runtime, gc_handle_list *handles);

// "Strong", "Pinned" and so on, as gchandles prints it. NULL for a number that is no kind.
const char *handle_kind_name(enum handle_kind kind);

MUST_CHECK struct error *handles_check(struct runtime *runtime);
