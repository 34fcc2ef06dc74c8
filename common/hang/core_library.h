// The core library's own objects, which the readers of tasks, timers and the thread pool start from.
#pragma once

#include "heap/collection.h"

#define TASK_TYPE "System.Threading.Tasks.Task"

// `path` is "System.Threading.Outer+Inner". The result is null if the type is not loaded or has no statics
// yet.
MUST_CHECK struct error *core_static(struct runtime *runtime, const char *path, const char *name,
                                     const struct managed_thread *thread, struct value *value);

// Whether the value is an object of the framework's class `definition`, or of one derived from it.
MUST_CHECK struct error *value_is_a(struct runtime *runtime, const struct value *value,
                                    const char *definition, bool *is_one);

// Like value_field, but null where the owner is null or has no such field.
MUST_CHECK struct error *value_field_if_any(struct runtime *runtime, const struct value *owner,
                                            const char *name, struct value *value);

// Like collection_open, but fails for anything other than an array or null, which has no items.
MUST_CHECK struct error *array_open(struct runtime *runtime, const struct value *value,
                                    struct collection *array);
MUST_CHECK struct error *array_item(const struct collection *array, uint64_t index, struct value *item);
