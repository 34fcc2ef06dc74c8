// What a user names for a breakpoint, and the places in a module's IL that it stands for.
#pragma once

#include "contracts/runtime.h"

struct code_spec {
    const char *module; // NULL for any
    const char *name;   // Type.Method, or the end of a source file's path
    uint32_t line;      // zero for a method
};

struct code_point {
    uint64_t module;
    uint32_t token;
    uint32_t line; // zero for the method's entry; it is later than the one asked for if that has no statement
    uint32_t il_offset;
    // A method that returns a task has an async variant too, for callers that await it. In a runtime-async
    // method the IL is the variant's alone. In another it is compiled into both, unless it is synchronized.
    bool is_runtime_async;
    bool is_in_async_variant;
    bool can_be_inlined;
};

typedef VECTOR(struct code_point) code_point_list;

// Adds nothing for a module that has nothing to do with it. Fails with ERROR_NOT_FOUND, and says why, if
// there is nothing in the very module that it names, or that has its type or file. A type that
// lacks the method, but may not be the one that was meant, is told of in `near_misses`.
MUST_CHECK struct error *code_spec_find(struct runtime *runtime, const struct code_spec *spec,
                                        uint64_t module, code_point_list *points, struct text *near_misses);

// Appends Type.Method, as its metadata has it.
MUST_CHECK struct error *code_point_name(struct runtime *runtime, const struct code_point *point,
                                         struct text *name);

// Appends " at FILE:LINE", if the module's PDB has one for it.
MUST_CHECK struct error *code_point_source(struct runtime *runtime, const struct code_point *point,
                                           struct text *words);
