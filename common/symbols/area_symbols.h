// Describes the runtime's code in a symbol file: names, unwind rules and source lines.
#pragma once

#include "symbols/code_survey.h"
#include "symbols/symbol_file.h"

// What could not be described. Zero-initialise it.
struct omissions {
    size_t count;
    struct error *first;
};

static inline struct omissions omissions_of_survey(const struct code_survey *survey)
{
    return survey->gap ? (struct omissions){1, error_copy(survey->gap)} : (struct omissions){0};
}

// The file refers to the runtime's memory until it is written. Fails only on a fatal error.
MUST_CHECK struct error *area_symbols_add(struct runtime *runtime, const struct code_area *area,
                                          const struct code_survey *survey, struct symbol_file *file,
                                          struct omissions *omissions);

// Adds rules to replace libcoreclr's own where those are wrong. A debugger takes them as more debug info
// for that library, and wants their addresses as loaded or as linked.
MUST_CHECK struct error *trampoline_symbols_add(struct runtime *runtime, bool as_linked,
                                                struct symbol_file *file);
