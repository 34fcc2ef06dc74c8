// The types of the RuntimeTypeSystem contract. A type handle is a MethodTable, or a tagged TypeDesc
// for pointers, references and generic parameters.
#pragma once

#include "contracts/runtime.h"
#include "image/element_type.h"

struct method_table {
    uint64_t address;
    uint64_t canonical; // the instantiation whose code it shares; often itself
    uint64_t ee_class;
    uint64_t parent;
    uint64_t module;
    uint32_t flags;
    uint32_t token;
    uint32_t base_size;
    uint16_t component_size;
    uint16_t interface_count;
    uint16_t virtual_count;
    uint16_t method_count;
    bool has_gc_pointers;
    bool is_collectible;
    bool is_open;         // it has generic parameters, so it has no objects or statics
    bool is_free;         // the GC's filler, which has no class
    bool is_continuation; // made for the variables of a runtime-async method; it has no metadata
};

// An array of type handles in the target.
struct type_list {
    uint64_t address;
    uint32_t count;
};

struct type {
    enum element_type element;
    uint64_t module; // zero for pointers and references
    uint32_t token;  // a TypeDef, or the GenericParam of a variable
    uint64_t inner;  // what an array holds, or a pointer or reference points to
    uint32_t rank;
    struct type_list arguments; // of a generic type; for a function pointer, the result and the parameters
    bool is_generic_definition;
    bool is_free;
    bool is_continuation;
};

// Fails with ERROR_BAD_DATA or ERROR_UNREADABLE if `address` is not a MethodTable.
MUST_CHECK struct error *method_table_read(struct runtime *runtime, uint64_t address,
                                           struct method_table *table);

// Whether `ancestor` is the type itself or one of its base classes.
MUST_CHECK struct error *method_table_derives_from(struct runtime *runtime, uint64_t address,
                                                   uint64_t ancestor, bool *derives);

// The primitive that an enum is stored as; ELEMENT_VALUE_TYPE for other value types.
MUST_CHECK struct error *method_table_storage(struct runtime *runtime, uint64_t address,
                                              enum element_type *element);

MUST_CHECK struct error *type_read(struct runtime *runtime, uint64_t handle, struct type *type);
MUST_CHECK struct error *type_list_get(struct runtime *runtime, struct type_list list, uint32_t index,
                                       uint64_t *handle);
