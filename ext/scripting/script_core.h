// All that the Python module calls of the core on behalf of a script. lldb's plugin has a copy of the core of
// its own, and a session must be read by the copy that made it: each has its own guards, counters and
// constant errors. So the calls go through this table.
#pragma once

#include "heap/collection.h"
#include "scripting/object_search.h"
#include "scripting/script_door.h"
#include "scripting/script_read.h"
#include "scripting/script_value.h"

#define SCRIPT_FUNCTIONS(X)                                                                                  \
    X(collection_deinit)                                                                                     \
    X(collection_next)                                                                                       \
    X(collection_open)                                                                                       \
    X(collection_skip)                                                                                       \
    X(error_copy)                                                                                            \
    X(error_destroy)                                                                                         \
    X(map_put)                                                                                               \
    X(object_search_conclude)                                                                                \
    X(object_search_create)                                                                                  \
    X(object_search_destroy)                                                                                 \
    X(object_search_next)                                                                                    \
    X(script_command)                                                                                        \
    X(script_field_find)                                                                                     \
    X(script_field_names)                                                                                    \
    X(script_field_read)                                                                                     \
    X(script_read_begin)                                                                                     \
    X(script_read_end)                                                                                       \
    X(script_static_read)                                                                                    \
    X(script_value_read)                                                                                     \
    X(script_value_size)                                                                                     \
    X(target_read)                                                                                           \
    X(value_at)                                                                                              \
    X(value_of_object)

struct script_core {
// NOLINTNEXTLINE(bugprone-macro-parentheses): it declares the name.
#define DECLARE(function) __typeof__(function) *function;
    SCRIPT_FUNCTIONS(DECLARE)
#undef DECLARE
};
