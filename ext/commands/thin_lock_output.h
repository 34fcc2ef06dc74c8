// The table of dumpheap -thinlock.
#pragma once

#include "commands/heap_output.h"
#include "contracts/thread.h"

struct thin_lock_table {
    const struct heap_view *view;
    managed_thread_list threads;
};

// Begins `locks`, which the caller ends.
MUST_CHECK struct error *thin_lock_table_begin(struct thin_lock_table *table);

// Adds a row if the object is locked.
MUST_CHECK struct error *thin_lock_table_add(void *table, const struct heap_object *object);

void thin_lock_table_deinit(struct thin_lock_table *table);
