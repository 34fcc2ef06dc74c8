// The fields of a type with their names and exact types.
#pragma once

#include "analysis/exact_type.h"
#include "base/text.h"
#include "contracts/fields.h"

struct member {
    const struct field *field;
    const struct exact_type *owner; // the class that declares it
    const char *name;               // a stand-in if the metadata is missing; member_type then fails
    const struct exact_type *type;  // see member_type
};

struct type_members {
    VECTOR(struct member) all; // base classes' first; of each class, the instance fields and then the statics
    // An inline array or a fixed buffer holds this many of its one instance field. Zero for other types.
    uint32_t repeat_count;
};

// The results belong to the runtime.
MUST_CHECK struct error *type_members(struct runtime *runtime, const struct exact_type *type,
                                      const struct type_members **members);
MUST_CHECK struct error *member_type(struct runtime *runtime, const struct member *member,
                                     const struct exact_type **type);

// By its name in the metadata, or NULL. A base class's is taken: derived classes can reuse private names.
const struct member *member_find(const struct type_members *members, const char *name, bool is_static);

// The name that the source has for a field: Id for <Id>k__BackingField, and seed for the <seed>P that keeps a
// parameter of a primary constructor.
void member_source_name_append(const char *name, struct text *text);

// The bytes that a value of the type takes in a field or an array.
MUST_CHECK struct error *exact_type_size(struct runtime *runtime, const struct exact_type *type,
                                         uint32_t *size);
