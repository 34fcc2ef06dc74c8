// What the commands that walk the GC heap share.
#pragma once

#include "commands/command.h"
#include "heap/heap_census.h"

// Zero-initialise it.
struct heap_view {
    struct runtime *runtime;
    struct writer *out;
    const struct gc_heap *heap;
    struct walk_report report;
};

// A GC in progress, and regions that cannot be listed, become warnings.
MUST_CHECK struct error *heap_view_open(struct invocation *call, struct heap_view *view);
void heap_view_deinit(struct heap_view *view);

// `skipped_bytes`, and a warning if there are any.
MUST_CHECK struct error *heap_view_put_skipped(const struct heap_view *view);

// What cannot be read becomes a stand-in and a warning.
MUST_CHECK struct error *heap_view_type_name(const struct heap_view *view, const struct object_type *type,
                                             const char **name);

// SOS's statistics: `types`, `count` and `bytes`. Ranks the totals.
MUST_CHECK struct error *heap_view_put_totals(const struct heap_view *view, type_total_list *totals);

// "gen0", "large" and so on.
const char *generation_name(enum generation generation);

const char *damage_description(const struct heap_damage *damage);
