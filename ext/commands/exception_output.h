// Exceptions with their causes and stack traces, shared by the commands that show any.
#pragma once

#include "contracts/exception.h"
#include "output/writer.h"

struct exception_entry {
    uint64_t address;
    enum { RELATION_THROWN, RELATION_NESTED, RELATION_INNER } relation;
    uint64_t parent; // of an inner one
};

typedef VECTOR(struct exception_entry) exception_entry_list;

// Adds the exception, and after each the ones that caused it. Fails only on a fatal error.
MUST_CHECK struct error *exceptions_collect(struct runtime *runtime, struct writer *out,
                                            struct exception_entry root, exception_entry_list *entries);

// The array `exceptions`. A brief one has, in text, two lines for each and no stack trace.
MUST_CHECK struct error *exceptions_put(struct runtime *runtime, struct writer *out,
                                        const exception_entry_list *entries, bool is_brief);
