// The tables of a ReadyToRun image, the native signatures in them, and its static profile.
#include "image/native_array.h"
#include "image/native_hashtable.h"
#include "image/pgo_schema.h"
#include "image/static_profile_table.h"
#include "input.h"

enum { ENTRIES_VISITED = 64 };

static void visit_type(const struct native_type *type);

static void visit_types(struct native_types types)
{
    for (uint32_t i = 0; i < types.count; i++)
        visit_type(&types.items[i]);
}

static void visit_type(const struct native_type *type)
{
    bool has_inner = type->element == ELEMENT_POINTER || type->element == ELEMENT_BY_REF ||
                     type->element == ELEMENT_VECTOR || type->element == ELEMENT_ARRAY;
    promise(has_inner == (type->inner != NULL));
    if (type->inner)
        visit_type(type->inner);
    visit_types(type->arguments);
}

static void visit_method(const struct native_method *method)
{
    if (method->owner)
        visit_type(method->owner);
    visit_types(method->arguments);
}

static void visit_array(struct span bytes)
{
    for (uint32_t index = 0; index < ENTRIES_VISITED; index++) {
        struct cursor in = {.bytes = bytes};
        if (native_array_seek(&in, index * index * index / ENTRIES_VISITED))
            native_unsigned(&in);
    }
}

static void visit_instances(struct span bytes, struct arena *arena)
{
    CLEANUP(vector_deinit) element_offset_list offsets = {0};
    accepted(native_hashtable_elements(bytes, &offsets));
    for (size_t i = 0; i < MIN(offsets.count, ENTRIES_VISITED); i++) {
        struct cursor in = {.bytes = bytes};
        struct native_method method;
        cursor_seek(&in, offsets.items[i]);
        if (accepted(native_method_parse(&in, arena, &method)))
            visit_method(&method);
    }
}

static void visit_records(struct span bytes)
{
    CLEANUP(arena_deinit) struct arena arena = {0};
    CLEANUP(vector_deinit) pgo_record_list records = {0};
    if (!accepted(pgo_packed_parse(bytes, &arena, &records)))
        return;
    vector_foreach (record, &records)
        touch((struct span){(const uint8_t *)record->values, record->count * sizeof *record->values});
}

static void visit_profile(struct span bytes, struct arena *arena)
{
    CLEANUP(vector_deinit) static_profile_entry_list entries = {0};
    accepted(static_profile_table_parse(bytes, arena, &entries));
    for (size_t i = 0; i < MIN(entries.count, ENTRIES_VISITED); i++) {
        visit_method(&entries.items[i].method);
        visit_records(entries.items[i].records);
    }
}

void fuzz_one_input(struct cursor *input)
{
    CLEANUP(arena_deinit) struct arena arena = {0};
    struct native_method method;
    switch (cursor_u8(input)) {
    case 'A':
        return visit_array(input_rest(input));
    case 'H':
        return visit_instances(input_rest(input), &arena);
    case 'P':
        return visit_profile(input_rest(input), &arena);
    case 'R':
        return visit_records(input_rest(input));
    default:
        if (accepted(native_import_parse(input_rest(input), &arena, &method)))
            visit_method(&method);
    }
}
