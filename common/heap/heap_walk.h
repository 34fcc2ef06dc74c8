// Visits the objects of the GC heap. It goes on past damage, and counts what it had to skip.
#pragma once

#include "base/parallel.h"
#include "contracts/gc_heap.h"
#include "heap/type_totals.h"

enum { MAX_WALKERS = MAX_WORKERS };

struct heap_damage {
    uint64_t start;
    uint64_t end;
    enum { DAMAGE_MISSING, DAMAGE_NO_TYPE, DAMAGE_TOO_LARGE } kind; // of what is at `start`
};

// Zero-initialise it.
struct walk_report {
    uint64_t skipped_bytes;
    VECTOR(struct heap_damage) damage; // in order; only the first few thousand
};

struct heap_visitor {
    // Takes some objects of one range, in order. `walker` is below MAX_WALKERS.
    struct error *(*visit)(void *context, unsigned walker, const struct heap_range *range,
                           const struct heap_object *objects, size_t count);
    void *context;
    // Then `visit` runs on several threads at once, in no order of ranges, and must not use the runtime.
    bool is_parallel;
    uint64_t start; // only ranges that reach into this are walked
    uint64_t end;
    const char *activity;    // for the line of progress; NULL if the walk prints as it goes
    type_total_list *totals; // optional: gets all objects of those ranges, and then `visit` may be NULL
};

MUST_CHECK struct error *heap_walk(struct runtime *runtime, const struct gc_heap *heap,
                                   const struct heap_visitor *visitor, struct walk_report *report);

void walk_report_deinit(struct walk_report *report);

// The object that holds `address`; its type is NULL if there is none.
MUST_CHECK struct error *heap_object_at(struct runtime *runtime, const struct gc_heap *heap, uint64_t address,
                                        struct heap_object *object, struct walk_report *report);
