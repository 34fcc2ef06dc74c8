// What the commands that list roots share.
#pragma once

#include "commands/heap_output.h"

// What a handle or a queue's entry refers to.
struct held_object {
    struct heap_object object; // its type is NULL if it is no object
    const char *type_name;     // likewise
};

// A reference at `holder` that leads to no object becomes a warning.
MUST_CHECK struct error *held_object_read(const struct heap_view *view, uint64_t holder, uint64_t reference,
                                          struct held_object *held);

MUST_CHECK struct error *held_object_count(const struct held_object *held, type_total_list *totals);

// `size`, or a null.
void held_object_put_size(struct writer *out, const struct held_object *held);
