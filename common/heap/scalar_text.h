// Values that people write as one word: numbers, enums, dates, GUIDs. The forms are .NET's invariant ones.
#pragma once

#include "heap/value.h"

enum scalar_kind {
    SCALAR_NONE,
    SCALAR_BOOLEAN,
    SCALAR_CHAR,
    SCALAR_INTEGER,
    SCALAR_REAL,
    SCALAR_ENUM,
    SCALAR_POINTER, // also nint and nuint
    SCALAR_DECIMAL,
    SCALAR_GUID,
    SCALAR_TIME_SPAN,
    SCALAR_DATE_TIME,
    SCALAR_LOCAL_DATE_TIME, // in the process's time zone, which it does not record
    SCALAR_DATE_TIME_OFFSET,
    SCALAR_KIND_COUNT,
};

// Appends nothing, and gives SCALAR_NONE, for any other value, and for a struct whose fields make no valid
// one.
MUST_CHECK struct error *scalar_append(struct runtime *runtime, const struct value *value, struct text *text,
                                       enum scalar_kind *kind);
