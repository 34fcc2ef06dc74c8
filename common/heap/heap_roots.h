// All that keeps objects alive from outside the heap, as nodes of an object index.
#pragma once

#include "analysis/stack_roots.h"
#include "contracts/handles.h"
#include "contracts/statics.h"
#include "heap/object_index.h"

// Those that explain a leak best come first.
enum root_kind {
    ROOT_STATIC,
    ROOT_HANDLE,
    ROOT_THREAD_STATICS, // the array that holds all of one thread's
    ROOT_STACK,
    ROOT_CONSERVATIVE,
    ROOT_FINALIZER,
    ROOT_KIND_COUNT,
};

struct root {
    uint32_t node;
    enum root_kind kind;
    uint64_t slot;      // where the reference is, or zero
    uint64_t os_thread; // or zero
    union {
        const struct static_reference *field;
        const struct stack_root *frame;
        enum handle_kind handle;
    };
};

struct dependence {
    uint64_t key; // an address: while its object lives, so does `node`
    uint32_t node;
};

// Zero-initialise it.
struct heap_roots {
    VECTOR(struct root) all;               // in the order of their kinds
    VECTOR(struct dependence) dependences; // in order
    static_reference_list statics;         // in order
    stack_root_list frames;
    VECTOR(struct error *) gaps; // why some may be missing
};

// Fails only on a fatal error.
MUST_CHECK struct error *heap_roots_read(struct runtime *runtime, const struct object_index *index,
                                         struct heap_roots *roots);
void heap_roots_deinit(struct heap_roots *roots);

// Consumes `error`, and adds it to the gaps unless it is fatal. `what` is that which it leaves out.
MUST_CHECK struct error *heap_roots_note_gap(struct heap_roots *roots, struct error *error, const char *what);

// The static field at `slot`, or NULL.
const struct static_reference *heap_roots_static_at(const struct heap_roots *roots, uint64_t slot);

// Whether the slot is that of a static field which is a root.
bool heap_roots_has_slot(const struct heap_roots *roots, uint64_t slot);
