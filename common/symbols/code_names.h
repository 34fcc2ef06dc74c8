// A name for each piece of the runtime's code, as a profiler wants them.
#pragma once

#include "symbols/area_symbols.h"

enum code_origin { NAMED_JIT, NAMED_READY_TO_RUN, NAMED_STUBS, CODE_ORIGIN_COUNT };

struct named_code {
    uint64_t start;
    uint64_t size;
    enum code_origin origin;
    const char *name; // a method's full name, or a kind of stub
    const char *tier; // or NULL
};

typedef VECTOR(struct named_code) named_code_list;

// Sorted by address. The names belong to the runtime. Fails only on a fatal error.
MUST_CHECK struct error *code_names_list(struct runtime *runtime, const struct code_survey *survey,
                                         named_code_list *names, struct omissions *omissions);
