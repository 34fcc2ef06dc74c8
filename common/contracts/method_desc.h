// The methods of the RuntimeTypeSystem contract.
#pragma once

#include "base/text.h"
#include "contracts/type_handle.h"

enum method_class {
    METHOD_IL,
    METHOD_FCALL,
    METHOD_PINVOKE,
    METHOD_EE_IMPL,
    METHOD_ARRAY,
    METHOD_INSTANTIATED,
    METHOD_COM_INTEROP,
    METHOD_DYNAMIC, // a DynamicMethod or an IL stub: it has no metadata
};

struct method_desc {
    uint64_t address;
    uint64_t chunk;
    struct method_table table;
    enum method_class method_class;
    uint32_t token; // its row is zero for array and dynamic methods
    uint16_t slot;
    uint16_t flags;
    uint16_t state_flags;
    bool is_il_stub;
    bool is_vacant; // kept in a pool for dynamic methods, with none in it now
    bool is_tiered;
};

// For an address that the runtime gave. Only its MethodTable is checked.
MUST_CHECK struct error *method_desc_read(struct runtime *runtime, uint64_t address,
                                          struct method_desc *method);

// For an address from anywhere else: also checks that a MethodDesc begins exactly there.
MUST_CHECK struct error *method_desc_verify(struct runtime *runtime, uint64_t address,
                                            struct method_desc *method);

// Adds the methods that the type itself defines.
MUST_CHECK struct error *method_table_own_methods(struct runtime *runtime, const struct method_table *table,
                                                  address_list *methods);

// With runtime async a method has two MethodDescs of one name: for callers that await it, and for
// those that want a task. One has the method's code, and the other is called a thunk, though for an ordinary
// method that returns a task the JIT may compile it from a copy of the IL.
enum async_role { ASYNC_NONE, ASYNC_BODY, ASYNC_THUNK };
MUST_CHECK struct error *method_async_role(struct runtime *runtime, const struct method_desc *method,
                                           enum async_role *role);

// The list is empty for a method that is not generic, and for a generic definition.
MUST_CHECK struct error *method_instantiation(struct runtime *runtime, const struct method_desc *method,
                                              struct type_list *arguments);

// The result belongs to the runtime.
MUST_CHECK struct error *method_signature(struct runtime *runtime, const struct method_desc *method,
                                          struct span *signature);

// Appends the bare name.
MUST_CHECK struct error *method_simple_name(struct runtime *runtime, const struct method_desc *method,
                                            struct text *name);

// What callers of the method jump to: its code or a precode. Zero if it has neither yet.
MUST_CHECK struct error *method_entry_point(struct runtime *runtime, const struct method_desc *method,
                                            uint64_t *entry);

// The code that it got first, or zero. It may be native code, or a stub.
MUST_CHECK struct error *method_first_code(struct runtime *runtime, const struct method_desc *method,
                                           uint64_t *code);

// The number of slots that are stored with the MethodTable, and the entry point in one of them.
MUST_CHECK struct error *method_table_slot_count(struct runtime *runtime, const struct method_table *table,
                                                 uint32_t *count);
MUST_CHECK struct error *method_table_slot(struct runtime *runtime, const struct method_table *table,
                                           uint32_t slot, uint64_t *entry);
