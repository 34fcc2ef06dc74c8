// Follows a path as C# spells it: .Customer.Orders[3].Id, [2,1] or [a key].
#pragma once

#include "heap/value.h"

// Fails with ERROR_USAGE unless `path` is a row of such steps.
MUST_CHECK struct error *value_path_check(const char *path);

// Moves `*value` along the path. `start` is what messages call it. `thread` is for thread statics, and may be
// NULL. A Nullable on the way counts as the value that it holds.
MUST_CHECK struct error *value_path_follow(struct runtime *runtime, const struct managed_thread *thread,
                                           const char *start, const char *path, struct value *value);

// For a path that begins with a type and one of its statics: Shop.Cache.Items[3].
MUST_CHECK struct error *static_path_follow(struct runtime *runtime, const struct managed_thread *thread,
                                            const char *path, struct value *value);
