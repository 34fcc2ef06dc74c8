// The fields of the RuntimeTypeSystem contract. heap/value.h reads them by name, with their types.
#pragma once

#include "contracts/object.h"
#include "image/metadata_rows.h"

struct field {
    uint64_t module;
    uint32_t token;
    uint32_t offset;           // of an instance field: from the word after an object's MethodTable
    enum element_type storage; // ELEMENT_CLASS for any reference, and an enum's primitive
    bool is_static;
    bool is_thread_static;
    bool has_rva;
};

typedef VECTOR(struct field) field_list;

// Those that the type itself declares, instance fields first. This needs no metadata. The result belongs to
// the runtime.
MUST_CHECK struct error *method_table_fields(struct runtime *runtime, uint64_t method_table,
                                             const field_list **fields);

// Its name and signature.
MUST_CHECK struct error *field_row(struct runtime *runtime, const struct field *field,
                                   struct member_row *row);

// The bytes that a struct takes in a field or an array.
MUST_CHECK struct error *method_table_struct_size(struct runtime *runtime, uint64_t method_table,
                                                  uint32_t *size);

// The reference in a field of the object, or of one of its base classes. Fails with ERROR_NOT_FOUND if it
// has no such field.
MUST_CHECK struct error *object_reference_field(struct runtime *runtime, uint64_t object, const char *name,
                                                uint64_t *reference);

MUST_CHECK struct error *fields_check(struct runtime *runtime);
