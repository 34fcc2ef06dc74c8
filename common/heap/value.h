// Managed values: objects, structs, numbers. Fields are read by their names, with their exact types.
#pragma once

#include "analysis/type_members.h"
#include "contracts/thread.h"

// Where a value is stored: a field, an element or a static.
struct place {
    uint64_t address;
    enum element_type storage;
    const struct exact_type *type; // as declared. That of a reference is NULL if it cannot be found.
    bool is_in_image;              // so that it may come from the image's file
};

enum value_kind {
    VALUE_NULL,
    VALUE_PRIMITIVE, // also an enum
    VALUE_POINTER,
    VALUE_STRUCT,
    VALUE_CLASS,
    VALUE_STRING,
    VALUE_ARRAY,
};

struct value {
    enum value_kind kind;
    enum element_type storage;     // of a primitive
    const struct exact_type *type; // the actual one; for a null, that of its place
    uint64_t object;               // zero unless it is on the heap by itself, as a box is
    uint64_t data;                 // where its fields begin
    uint64_t bits;                 // of a primitive or a pointer, not extended by its sign
    bool is_in_image;
};

// These fail on a reference to what is no sound object. `object` is then still set.
MUST_CHECK struct error *value_of_object(struct runtime *runtime, uint64_t object, struct value *value);
MUST_CHECK struct error *value_at(struct runtime *runtime, const struct place *place, struct value *value);

MUST_CHECK struct error *member_place(struct runtime *runtime, const struct value *owner,
                                      const struct member *member, struct place *place);

// The address is zero if the runtime has not made room for the static. `thread` is for a thread static.
MUST_CHECK struct error *static_place(struct runtime *runtime, const struct member *member,
                                      const struct managed_thread *thread, struct place *place);

// An instance field by its name in the metadata. Fails with ERROR_NOT_FOUND if there is none, and with
// ERROR_BAD_DATA if the owner is null.
MUST_CHECK struct error *field_place(struct runtime *runtime, const struct value *owner, const char *name,
                                     struct place *place);
MUST_CHECK struct error *value_field(struct runtime *runtime, const struct value *owner, const char *name,
                                     struct value *value);

// The same for an integer, enum, boolean or pointer.
MUST_CHECK struct error *value_integer_field(struct runtime *runtime, const struct value *owner,
                                             const char *name, int64_t *number);

// Makes a Nullable the value that it holds, or null. Other values stay as they are.
MUST_CHECK struct error *value_unwrap(struct runtime *runtime, struct value *value);

bool value_is_signed(const struct value *value);
bool value_is_integer(const struct value *value);

// The bits of a primitive, extended by their sign if they have one.
int64_t value_integer(const struct value *value);
