// Where static fields are.
#pragma once

#include "contracts/fields.h"
#include "contracts/thread.h"

// A static field that holds a reference, or the box of a struct.
struct static_reference {
    uint64_t slot; // an element of an object[] that the runtime keeps
    uint64_t method_table;
    uint32_t token;      // of the field
    uint64_t os_thread;  // zero unless it is a thread static
    bool is_collectible; // it does not keep its object alive beyond its own AssemblyLoadContext
};

typedef VECTOR(struct static_reference) static_reference_list;

// Those of all loaded types, generic instantiations too, on all threads; also those that are null. On failure
// the list keeps all that could be read.
MUST_CHECK struct error *static_references_list(struct runtime *runtime, static_reference_list *references);

// The object[] through which a thread keeps its thread statics alive, or zero.
MUST_CHECK struct error *thread_statics_holder(struct runtime *runtime, const struct managed_thread *thread,
                                               uint64_t *object);

// Where a static of this type is; zero if the runtime has not made room for it. That of a struct holds a
// reference to a box, unless the field has an RVA. `thread` matters only for a thread static.
MUST_CHECK struct error *static_slot(struct runtime *runtime, uint64_t method_table,
                                     const struct field *field, const struct managed_thread *thread,
                                     uint64_t *slot);

enum class_state {
    CLASS_HAS_NO_CONSTRUCTOR,
    CLASS_PENDING, // its constructor has not begun, or is running
    CLASS_INITIALIZED,
    CLASS_FAILED,
};

MUST_CHECK struct error *class_state_read(struct runtime *runtime, uint64_t method_table,
                                          enum class_state *state);
