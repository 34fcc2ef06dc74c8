// Where static fields are.
#pragma once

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
