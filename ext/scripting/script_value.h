// Managed values as a script sees them: fields by the names that it uses, and what they stand for.
#pragma once

#include "heap/characters.h"
#include "heap/scalar_text.h"
#include "session.h"

// Zero-initialise it.
struct script_value {
    struct value value;      // a Nullable is what it holds
    enum scalar_kind scalar; // SCALAR_NONE if it is not one
    struct text text;        // of an enum, and of a scalar that is a struct
    bool has_characters;
    struct characters characters;
};

void script_value_deinit(struct script_value *result);

// A StringBuilder can change, so it is taken for its text only if `takes_builder`.
MUST_CHECK struct error *script_value_read(struct runtime *runtime, const struct value *value,
                                           bool takes_builder, struct script_value *result);

// Appends a name for each instance field, and a NUL: that of the source, or Owner.Field for one which another
// member hides.
MUST_CHECK struct error *script_field_names(struct runtime *runtime, const struct exact_type *type,
                                            struct text *names);

// Takes those names, and those of member_by_source_name. Fails with ERROR_NOT_FOUND for a static too.
MUST_CHECK struct error *script_field_find(struct runtime *runtime, const struct exact_type *type,
                                           const char *name, const struct member **member);

MUST_CHECK struct error *script_field_read(struct runtime *runtime, const struct value *owner,
                                           const struct member *member, struct value *value);

// `path` is as for static_path_follow.
MUST_CHECK struct error *script_static_read(struct session *session, const char *path, struct value *value);

// Of an object as dumpheap counts it, or of a value inside another.
MUST_CHECK struct error *script_value_size(struct runtime *runtime, const struct value *value,
                                           uint64_t *size);
