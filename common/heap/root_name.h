// Names of roots, and of the steps from one object to the next. Neither depends on an address.
#pragma once

#include "base/text.h"
#include "heap/heap_graph.h"

// "static", "thread-static", "handle", "stack" or "finalizer".
const char *root_kind_name(const struct root *root);

// The field, the kind of handle, or the method. Some roots have none.
MUST_CHECK struct error *root_name_append(struct runtime *runtime, const struct root *root,
                                          struct text *name);

// Both, as a phrase: "static Shop.Cache.Items", "strong handle", "stack of Shop.Program.Main()".
MUST_CHECK struct error *root_label_append(struct runtime *runtime, const struct root *root,
                                           struct text *label);

// A member as member_name.h has it, "static Shop.Cache.Items" in a collectible assembly, "dependent handle"
// or "collectible type". Appends nothing unless `from` itself keeps `to` alive.
MUST_CHECK struct error *step_name_append(const struct heap_graph *graph, const struct heap_object *from,
                                          uint64_t to, struct text *name);
