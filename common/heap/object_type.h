// What a walk of the heap needs to know of a type: its objects' sizes, and where their references are.
#pragma once

#include "contracts/type_handle.h"

struct reference_run {
    uint32_t offset; // from the object's start, or in an array from its element's
    uint32_t count;  // of references
};

struct object_type {
    uint64_t method_table;
    uint32_t index; // from zero, in the order in which types were met
    uint32_t base_size;
    uint32_t component_size;
    bool is_free;
    bool is_array_of_references;
    uint32_t first_element; // of an array that has references
    uint32_t run_count;
    const struct reference_run *runs;
};

// Fails with ERROR_BAD_DATA or ERROR_UNREADABLE unless objects can have this MethodTable. The result belongs
// to the runtime.
MUST_CHECK struct error *object_type_find(struct runtime *runtime, uint64_t method_table,
                                          const struct object_type **type);

struct heap_object {
    uint64_t address;
    uint64_t size; // without the padding to the next
    const struct object_type *type;
};

// Every object has a header word before its address, and its size counts that.
enum { OBJECT_WORD = 8, MIN_OBJECT_SIZE = 3 * OBJECT_WORD };

static inline uint64_t object_size(const struct object_type *type, uint32_t component_count)
{
    uint64_t size = type->base_size + (uint64_t)type->component_size * component_count;
    return size < MIN_OBJECT_SIZE ? MIN_OBJECT_SIZE : size;
}

static inline uint64_t object_end(const struct heap_object *object)
{
    return object->address + (object->size + OBJECT_WORD - 1) / OBJECT_WORD * OBJECT_WORD;
}

// For one object, outside a walk. It does not see whether the address is in the heap.
MUST_CHECK struct error *heap_object_read(struct runtime *runtime, uint64_t address,
                                          struct heap_object *object);

// Takes a reference that is not null, and the offset in the object at which it is.
typedef struct error *reference_sink(void *context, uint64_t offset, uint64_t reference);

MUST_CHECK struct error *object_references(struct runtime *runtime, const struct heap_object *object,
                                           reference_sink *sink, void *context);
