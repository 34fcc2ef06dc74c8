#include "heap/object_type.h"

#include "contracts/reader.h"

#include <inttypes.h>

enum { MAX_RUNS = 1 << 20, CHUNK_WORDS = 512 };

static struct error *unfit(uint64_t method_table)
{
    return error_new(ERROR_BAD_DATA, "0x%" PRIx64 " is not the MethodTable of any object", method_table);
}

// The map lies before the MethodTable, and runs downwards: a count, then for each run its offset and its
// size less the object's.
static bool read_runs(struct reader *in, struct object_type *type, struct reference_run *runs)
{
    for (uint32_t i = 0; i < type->run_count; i++) {
        uint64_t entry = type->method_table - OBJECT_WORD - 2 * (uint64_t)OBJECT_WORD * (i + 1);
        uint64_t size = read_pointer(in, entry) + type->base_size;
        uint64_t offset = read_pointer(in, entry + OBJECT_WORD);
        if (offset < OBJECT_WORD || offset > type->base_size || size > type->base_size - offset)
            return false;
        runs[type->run_count - 1 - i] =
            (struct reference_run){(uint32_t)offset, (uint32_t)(size / OBJECT_WORD)};
    }
    type->is_array_of_references = type->component_size != 0;
    type->first_element = type->is_array_of_references ? runs->offset : 0;
    return !type->is_array_of_references || (type->run_count == 1 && type->component_size % OBJECT_WORD == 0);
}

// An array of structs has a negative count, the offset of its first reference, and for each run its
// references and the bytes to the next run.
static bool read_element_runs(struct reader *in, struct object_type *type, struct reference_run *runs)
{
    uint64_t first = read_pointer(in, type->method_table - 2 * (uint64_t)OBJECT_WORD);
    type->first_element = type->base_size - OBJECT_WORD;
    uint64_t offset = first - type->first_element;
    for (uint32_t i = 0; i < type->run_count; i++) {
        uint64_t entry = type->method_table - OBJECT_WORD * (3 + (uint64_t)i);
        uint64_t count = read_uint(in, entry, sizeof(uint32_t));
        if (offset > type->component_size || count * OBJECT_WORD > type->component_size - offset)
            return false;
        runs[i] = (struct reference_run){(uint32_t)offset, (uint32_t)count};
        offset += count * OBJECT_WORD + read_uint(in, entry + sizeof(uint32_t), sizeof(uint32_t));
    }
    return true;
}

static struct error *read_reference_map(struct runtime *runtime, struct object_type *type)
{
    READER(in, runtime);
    int64_t count = (int64_t)read_pointer(&in, type->method_table - OBJECT_WORD);
    TRY(reader_finish(&in));
    int64_t most = MIN(MAX(type->base_size, type->component_size) / OBJECT_WORD, MAX_RUNS);
    if (!count || count > most || count < -most)
        return unfit(type->method_table);
    type->run_count = (uint32_t)llabs(count);
    // A damaged type is read again for each of its objects.
    CLEANUP(free_pointer) struct reference_run *runs = calloc(type->run_count, sizeof *runs);
    if (!runs)
        return error_no_memory();
    bool is_sound = count > 0 ? read_runs(&in, type, runs) : read_element_runs(&in, type, runs);
    TRY(reader_finish(&in));
    if (!is_sound)
        return unfit(type->method_table);
    type->runs = arena_copy(&runtime->arena, runs, type->run_count * sizeof *runs);
    return type->runs ? NULL : error_no_memory();
}

struct error *object_type_find(struct runtime *runtime, uint64_t method_table,
                               const struct object_type **result)
{
    struct map *known = &runtime->caches[CACHE_OBJECT_TYPES];
    *result = map_get(known, method_table);
    if (*result)
        return NULL;
    struct method_table table;
    TRY(method_table_read(runtime, method_table, &table));
    struct object_type type = {method_table, (uint32_t)known->count, table.base_size, table.component_size,
                               table.is_free};
    // A string's is two less than the least size, since it counts its terminator.
    if (type.base_size + sizeof(uint16_t) < MIN_OBJECT_SIZE || runtime->model.pointer_size != OBJECT_WORD)
        return unfit(method_table);
    if (table.has_gc_pointers)
        TRY(read_reference_map(runtime, &type));
    return runtime_remember(runtime, CACHE_OBJECT_TYPES, method_table, &type, sizeof type, result);
}

struct error *heap_object_read(struct runtime *runtime, uint64_t address, struct heap_object *object)
{
    READER(in, runtime);
    uint64_t method_table =
        read_field(&in, address, Object_m_pMethTab) & ~layout_value(&in, Global_ObjectToMethodTableUnmask);
    TRY(reader_finish(&in));
    object->address = address;
    TRY(error_context(object_type_find(runtime, method_table, &object->type),
                      "0x%" PRIx64 " is not an object", address));
    uint64_t count = object->type->component_size ? read_field(&in, address, Array_m_NumComponents) : 0;
    object->size = object_size(object->type, (uint32_t)count);
    return reader_finish(&in);
}

static struct error *visit_run(struct runtime *runtime, const struct heap_object *object, uint64_t offset,
                               uint64_t count, reference_sink *sink, void *context)
{
    uint8_t words[CHUNK_WORDS * OBJECT_WORD];
    for (size_t size; count; count -= size / OBJECT_WORD) {
        size = (size_t)MIN(count, CHUNK_WORDS) * OBJECT_WORD;
        TRY(target_read(runtime->target, object->address + offset, words, size));
        for (const uint8_t *word = words; word < words + size; word += OBJECT_WORD, offset += OBJECT_WORD) {
            uint64_t reference = decode_uint(word, OBJECT_WORD, false);
            if (reference)
                TRY(sink(context, offset, reference));
        }
    }
    return NULL;
}

struct error *object_references(struct runtime *runtime, const struct heap_object *object,
                                reference_sink *sink, void *context)
{
    const struct object_type *type = object->type;
    uint64_t end = object->size - OBJECT_WORD;
    if (type->is_array_of_references)
        return visit_run(runtime, object, type->first_element, (end - type->first_element) / OBJECT_WORD,
                         sink, context);
    uint64_t stride = type->component_size ? type->component_size : end;
    for (uint64_t base = type->first_element; type->run_count && base < end; base += stride) {
        for (const struct reference_run *run = type->runs; run < type->runs + type->run_count; run++)
            TRY(visit_run(runtime, object, base + run->offset, run->count, sink, context));
    }
    return NULL;
}
