// A type with all its generic arguments. The runtime need not have loaded it: it lays out a field of the type
// KeyValuePair<string, Order> by the instantiation that all references share, and never loads most field
// types.
#pragma once

#include "base/cursor.h"
#include "base/text.h"
#include "contracts/type_handle.h"

struct exact_type {
    enum element_type element;
    enum element_type storage; // in a field: ELEMENT_CLASS for any reference, and an enum's primitive
    uint64_t handle;           // zero if it is not loaded
    uint64_t layout;           // a MethodTable that has its fields: its own, or a shared one. It can be zero.
    uint64_t module;
    uint32_t token;         // a TypeDef, or a TypeRef into an assembly that is not loaded
    const char *name;       // as type_display_name gives it
    const char *definition; // "System.Collections.Generic.List`1", for a type of the framework; otherwise ""
    const struct exact_type *inner;
    uint32_t rank;
    uint32_t argument_count;
    const struct exact_type **arguments;
    bool is_enum;
    const struct error *damage;   // why the name is a stand-in, or NULL
    struct type_members *members; // see type_members.h
};

// The results belong to the runtime.
MUST_CHECK struct error *exact_type_of(struct runtime *runtime, uint64_t handle,
                                       const struct exact_type **type);

// The type in the signature of a field of `owner`.
MUST_CHECK struct error *exact_type_of_field(struct runtime *runtime, const struct exact_type *owner,
                                             struct span signature, const struct exact_type **type);

// Appends the name of the type that a TypeDef, TypeRef or TypeSpec means in the code of `owner`.
MUST_CHECK struct error *exact_token_name_append(struct runtime *runtime, const struct exact_type *owner,
                                                 uint32_t token, struct text *name);

// Gives NULL for System.Object, an interface, or a type that is not loaded.
MUST_CHECK struct error *exact_type_parent(struct runtime *runtime, const struct exact_type *type,
                                           const struct exact_type **parent);

// The type itself or the base class whose `definition` is this, or NULL.
MUST_CHECK struct error *exact_type_ancestor(struct runtime *runtime, const struct exact_type *type,
                                             const char *definition, const struct exact_type **ancestor);

static inline bool exact_type_is(const struct exact_type *type, const char *definition)
{
    return strcmp(type->definition, definition) == 0;
}
