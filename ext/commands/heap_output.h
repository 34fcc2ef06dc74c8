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
    struct heap_graph *graph; // see graph_output.h
    bool has_retained;        // its totals show what they retain
    bool ranks_by_count;
    const uint32_t *reached; // by node, where the answer is about other objects than the live ones
    const char *label;       // for warnings, of a heap that is not the target's
};

// A GC in progress, and regions that cannot be listed, become warnings.
MUST_CHECK struct error *heap_view_open(struct invocation *call, struct heap_view *view);
void heap_view_deinit(struct heap_view *view);

// The same for a view whose runtime and writer are set.
MUST_CHECK struct error *heap_view_read(struct heap_view *view);

// For a command that only follows references, whose targets a GC may be moving.
MUST_CHECK struct error *heap_warn_if_collecting(struct runtime *runtime, struct writer *out);

// The runtime, with that warning.
MUST_CHECK struct error *heap_runtime_open(struct invocation *call, struct runtime **runtime);

// Like out_tolerate.
MUST_CHECK struct error *heap_view_tolerate(const struct heap_view *view, struct error *error);

// `skipped_bytes`, and a warning if there are any, or references that the graph could not follow.
MUST_CHECK struct error *heap_view_put_skipped(const struct heap_view *view);

// What cannot be read becomes a stand-in and a warning.
MUST_CHECK struct error *heap_view_type_name(const struct heap_view *view, const struct object_type *type,
                                             const char **name);

// SOS's statistics: `types`, `count` and `bytes`. Ranks the totals.
MUST_CHECK struct error *heap_view_put_totals(const struct heap_view *view, type_total_list *totals);

// The table `types` alone, which the caller ends, and a row of it.
void heap_view_begin_totals(const struct heap_view *view);
MUST_CHECK struct error *heap_view_put_total(const struct heap_view *view, const struct type_total *total);

// "gen0", "large" and so on.
const char *generation_name(enum generation generation);

// Gives a bit for each generation other than the one named.
MUST_CHECK struct error *generation_parse(const char *word, unsigned *skipped);

const char *damage_description(const struct heap_damage *damage);
