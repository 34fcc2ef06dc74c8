// A walk of the GC heap that its user moves on, in the order of addresses. See heap_walk.h for the rest.
#pragma once

#include "heap/heap_walk.h"

struct heap_cursor;

// `report` must outlive the cursor.
MUST_CHECK struct error *heap_cursor_create(struct runtime *runtime, const struct gc_heap *heap,
                                            struct walk_report *report, struct heap_cursor **cursor);

// It may come after the runtime's end.
void heap_cursor_destroy(struct heap_cursor *cursor);

// Gives the next few objects, which last until the next call, or none at the end. After a failure the cursor
// can only be destroyed.
MUST_CHECK struct error *heap_cursor_next(struct heap_cursor *cursor, const struct heap_object **objects,
                                          size_t *count);
