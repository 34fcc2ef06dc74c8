// What the commands that follow references share. What cannot be named becomes a stand-in and a warning.
#pragma once

#include "commands/heap_output.h"
#include "heap/object_set.h"
#include "heap/root_paths.h"

// Adds the graph to a view that is open. Roots that may be missing become warnings.
MUST_CHECK struct error *heap_view_add_graph(struct heap_view *view);

// Opens the view with its graph, and finds the object that an address is in.
MUST_CHECK struct error *heap_view_open_at(struct invocation *call, const char *address,
                                           struct heap_view *view, uint32_t *node);

enum liveness { LIVE_OR_DEAD, ONLY_LIVE, ONLY_DEAD };

// Takes the values of the flags -live and -dead.
MUST_CHECK struct error *liveness_parse(bool is_live, bool is_dead, enum liveness *liveness);

// `*only` becomes NULL for all objects, or else `set`.
MUST_CHECK struct error *heap_view_choose(struct heap_view *view, enum liveness liveness,
                                          struct object_set *set, const struct object_set **only);

struct named_object {
    struct heap_object object;
    const char *type;
};

MUST_CHECK struct error *heap_view_object(const struct heap_view *view, uint32_t node,
                                          struct named_object *named);

// The object `root`, in JSON alone.
MUST_CHECK struct error *root_put(const struct heap_view *view, const struct root *root);

// In text, SOS's heading for the root's kind unless `previous` has the same, and the root's line.
MUST_CHECK struct error *root_put_lines(const struct heap_view *view, const struct root *root,
                                        const struct root *previous);

// `length` and `path`, and in text SOS's lines with arrows.
MUST_CHECK struct error *path_put(const struct heap_view *view, const struct root_path *path, bool is_folded);
