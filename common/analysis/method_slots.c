#include "analysis/method_slots.h"

#include "analysis/code_site.h"
#include "base/chain.h"
#include "contracts/reader.h"

#include <inttypes.h>

// An empty slot belongs to the nearest ancestor that defines a method for it.
static struct error *find_by_slot(struct runtime *runtime, struct method_table table, uint32_t slot,
                                  uint64_t *result)
{
    READER(in, runtime);
    struct chain chain = {.name = "a type's list of ancestors"};
    for (;;) {
        TRY(chain_step(&chain, table.address));
        CLEANUP(vector_deinit) address_list methods = {0};
        TRY(method_table_own_methods(runtime, &table, &methods));
        vector_foreach (method, &methods) {
            *result = *method;
            if (read_field(&in, *method, MethodDesc_Slot) == slot || in.error)
                return reader_finish(&in);
        }
        if (!table.parent)
            return error_new(ERROR_BAD_DATA, "no method fills slot %" PRIu32 " of the type", slot);
        TRY(method_table_read(runtime, table.parent, &table));
    }
}

static struct error *read_slot(struct runtime *runtime, const struct method_table *table,
                               struct method_slot *slot)
{
    TRY(method_table_slot(runtime, table, slot->slot, &slot->entry));
    if (slot->entry) {
        // An explicit override can put any method into a slot, so ask the code first.
        struct code_site site;
        TRY(code_site_find(runtime, slot->entry, &site));
        slot->method_desc = code_site_method(&site);
    }
    return slot->method_desc ? NULL : find_by_slot(runtime, *table, slot->slot, &slot->method_desc);
}

struct error *method_slots_list(struct runtime *runtime, const struct method_table *table,
                                method_slot_list *slots)
{
    if (table->is_free)
        return NULL;
    uint32_t count;
    TRY(method_table_slot_count(runtime, table, &count));
    for (uint32_t i = 0; i < count; i++) {
        struct method_slot slot = {.slot = i};
        TRY(read_slot(runtime, table, &slot));
        TRY(vector_push(slots, slot));
    }
    CLEANUP(vector_deinit) address_list methods = {0};
    TRY(method_table_own_methods(runtime, table, &methods));
    vector_foreach (address, &methods) {
        struct method_desc method;
        TRY(method_desc_read(runtime, *address, &method));
        if (method.slot < count || method.is_vacant)
            continue;
        struct method_slot slot = {.slot = method.slot, .method_desc = *address};
        TRY(method_entry_point(runtime, &method, &slot.entry));
        TRY(vector_push(slots, slot));
    }
    return NULL;
}
