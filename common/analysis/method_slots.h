// The methods of a type: what its vtable holds, then those that it keeps elsewhere.
#pragma once

#include "contracts/method_desc.h"

struct method_slot {
    uint32_t slot;
    uint64_t entry; // zero until the method needs one
    uint64_t method_desc;
};

typedef VECTOR(struct method_slot) method_slot_list;

// On failure the list keeps the slots before the fault.
MUST_CHECK struct error *method_slots_list(struct runtime *runtime, const struct method_table *table,
                                           method_slot_list *slots);
