// The runtime knows the MethodDesc only of methods that it has prepared. So a function without
// one is either a funclet of the prepared method before it, or a method that never ran; that method's
// length, from its GC info, tells which.
#include "contracts/ready_to_run.h"

#include "contracts/function_table.h"
#include "contracts/pointer_map.h"
#include "contracts/reader.h"
#include "contracts/unwind_info.h"

struct prepared_method {
    uint64_t entry;
    uint64_t method_desc;
    uint32_t size;      // zero until measured
    uint32_t body_size; // up to its first funclet
    uint32_t cold_size;
    uint64_t cold_start;
    uint64_t gc_info;
};

struct image {
    struct function_table table;
    uint64_t thunk_directory;
    uint64_t entry_map;
    VECTOR(struct prepared_method) prepared;
    // Why `prepared` lacks some, or NULL. A mini dump has only the parts of the map that its stacks need.
    const char *gap;
    struct error failure; // has a message if the image could not be read
};

static struct error *read_prepared(struct runtime *runtime, struct image *image)
{
    CLEANUP(vector_deinit) pointer_pair_list pairs = {0};
    CLEANUP(vector_deinit) VECTOR(struct prepared_method) methods = {0};
    CLEANUP(error_cleanup) struct error *error = pointer_map_list(runtime, image->entry_map, &pairs);
    if (error && error->code != ERROR_UNREADABLE)
        return TAKE(error);
    image->gap = error ? arena_string(&runtime->arena, error->message) : NULL;
    if (error && !image->gap)
        return error_no_memory();
    vector_sort(&pairs);
    vector_foreach (pair, &pairs)
        TRY(vector_push(&methods, (struct prepared_method){.entry = pair->key, .method_desc = pair->value}));
    return runtime_keep_vector(runtime, &image->prepared, &methods);
}

static uint32_t constant_u32(struct reader *in, uint64_t address)
{
    return (uint32_t)read_constant(in, address, sizeof(uint32_t));
}

static uint64_t composite_info(struct reader *in, const struct range_section *section)
{
    return read_field(in, read_field(in, section->module, Module_ReadyToRunInfo),
                      ReadyToRunInfo_CompositeInfo);
}

static struct error *read_image(struct runtime *runtime, const struct range_section *section,
                                struct image *image)
{
    READER(in, runtime);
    uint64_t info = composite_info(&in, section);
    image->table.base = section->start;
    image->table.address = read_field(&in, info, ReadyToRunInfo_RuntimeFunctions);
    image->table.count = (uint32_t)read_field(&in, info, ReadyToRunInfo_NumRuntimeFunctions);
    image->thunk_directory = read_field(&in, info, ReadyToRunInfo_DelayLoadMethodCallThunks);
    uint64_t hot_cold_count = reader_has(&in, ReadyToRunInfo_NumHotColdMap)
                                  ? read_field(&in, info, ReadyToRunInfo_NumHotColdMap)
                                  : 0;
    uint64_t hot_cold = hot_cold_count ? read_field(&in, info, ReadyToRunInfo_HotColdMap) : 0;
    image->entry_map = field_address(&in, info, ReadyToRunInfo_EntryPointToMethodDescMap);
    TRY(reader_finish(&in));
    if (hot_cold)
        TRY(fallback_view(runtime->files, hot_cold, hot_cold_count * sizeof(uint32_t),
                          &image->table.hot_cold_pairs));
    TRY(read_prepared(runtime, image));

    // A dump keeps the parts of the table that its stacks need, so lacking the whole is not the end.
    struct span table;
    struct error *error =
        fallback_view(runtime->files, image->table.address,
                      image->table.count * layout_value(&in, SizeOf_RuntimeFunction), &table);
    if (!error)
        image->table.bytes = table;
    return error_unless_fatal(error);
}

static struct error *get_image(struct runtime *runtime, const struct range_section *section,
                               struct image **result)
{
    *result = map_get(&runtime->caches[CACHE_READY_TO_RUN], section->address);
    if (!*result) {
        // A failure is kept too: finding it anew for each frame would take time, and more of the arena.
        struct image image = {0};
        CLEANUP(error_cleanup) struct error *error = read_image(runtime, section, &image);
        if (error && (error_is_fatal(error) || runtime->is_kept))
            return TAKE(error);
        if (error)
            image.failure = *error;
        if (!arena_keep_string(&runtime->arena, &image.failure.message))
            return error_no_memory();
        TRY(runtime_remember(runtime, CACHE_READY_TO_RUN, section->address, &image, sizeof image, result));
    }
    return (*result)->failure.message ? error_copy(&(*result)->failure) : NULL;
}

static struct error *measure(struct reader *in, const struct image *image, struct prepared_method *method)
{
    struct code_function main = function_table_find(in, &image->table, method->entry);
    TRY(reader_finish(in));
    if (main.start != method->entry)
        return error_new(ERROR_BAD_DATA,
                         "a ReadyToRun method's entry point is not in its image's table of functions");
    method->gc_info = unwind_info_gc_info(in, main.unwind_info);

    size_t pair = cold_pair_floor(&image->table, true, main.index);
    if (pair != SIZE_MAX && cold_pair_member(&image->table, pair, true) == main.index) {
        uint32_t after = pair + 1 < cold_pair_count(&image->table)
                             ? cold_pair_member(&image->table, pair + 1, false)
                             : image->table.count;
        method->cold_start =
            function_table_at(in, &image->table, cold_pair_member(&image->table, pair, false)).start;
        method->cold_size =
            (uint32_t)(function_table_at(in, &image->table, after - 1).end - method->cold_start);
    }
    TRY(reader_finish(in));
    uint32_t length;
    TRY(code_length_from_gc_info(in->runtime, method->gc_info, &length));
    if (length < (uint64_t)method->cold_size + (main.end - main.start))
        return error_new(ERROR_BAD_DATA, "a ReadyToRun method's GC info disagrees with its unwind info");
    method->size = length - method->cold_size;
    method->body_size = (uint32_t)(main.end - main.start);
    return NULL;
}

static struct pe_range thunk_range(struct reader *in, const struct image *image)
{
    uint64_t directory = image->thunk_directory;
    if (!directory)
        return (struct pe_range){0};
    return (struct pe_range){
        constant_u32(in, field_address(in, directory, ImageDataDirectory_VirtualAddress)),
        constant_u32(in, field_address(in, directory, ImageDataDirectory_Size))};
}

static void describe(const struct prepared_method *method, uint64_t offset, struct code_block *block)
{
    block->kind = BLOCK_METHOD;
    block->method_desc = method->method_desc;
    block->start = method->entry;
    block->gc_info = method->gc_info;
    block->size = method->size;
    block->cold_start = method->cold_start;
    block->cold_size = method->cold_size;
    block->offset = (uint32_t)offset;
}

// Gives NULL unless a method in the image's list has `address` in its hot part.
static struct error *find_listed(struct reader *in, const struct image *image, uint64_t address,
                                 struct prepared_method **method)
{
    *method = (struct prepared_method *)vector_floor(&image->prepared, address);
    if (*method && !(*method)->size)
        TRY(measure(in, image, *method));
    if (*method && address - (*method)->entry >= (*method)->size)
        *method = NULL;
    return NULL;
}

// The same where the process may have prepared more since the list was read. `recent` is room for the result.
static struct error *find_recent(struct reader *in, struct image *image, uint64_t address,
                                 struct prepared_method *recent, struct prepared_method **method)
{
    *recent = (struct prepared_method){.entry = address};
    TRY(pointer_map_probe(in->runtime, image->entry_map, address, &recent->method_desc));
    *method = recent;
    if (recent->method_desc)
        return measure(in, image, recent);
    TRY(read_prepared(in->runtime, image));
    return find_listed(in, image, address, method);
}

// Goes back from a function to the nearest one that is prepared, as the runtime does.
static struct error *find_unlisted(struct reader *in, const struct image *image, uint64_t address,
                                   struct prepared_method *room, struct prepared_method **method)
{
    *room = (struct prepared_method){0};
    *method = NULL;
    for (uint32_t index = function_table_find(in, &image->table, address).index; index != NO_FUNCTION;
         index--) {
        room->entry = function_table_start(in, &image->table, index);
        TRY(reader_finish(in));
        TRY(pointer_map_probe(in->runtime, image->entry_map, room->entry, &room->method_desc));
        if (!room->method_desc)
            continue;
        TRY(measure(in, image, room));
        *method = address - room->entry < room->size ? room : NULL;
        break;
    }
    return reader_finish(in);
}

// A cold part chains to the unwind info of its method's own body, and a fragment to the function before it.
static uint64_t find_funclet(struct reader *in, const struct image *image, struct code_function function,
                             uint64_t entry, bool is_cold)
{
    if (is_cold)
        return unwind_info_continues(in, function.unwind_info) ? 0 : function.start;
    while (in->runtime->cpu == &cpu_arm64 && function.index && function.start > entry &&
           unwind_info_continues(in, function.unwind_info))
        function = function_table_at(in, &image->table, function.index - 1);
    return function.start == entry ? 0 : function.start;
}

struct error *ready_to_run_find(struct runtime *runtime, uint64_t address, struct code_block *block)
{
    struct image *image;
    TRY(get_image(runtime, &block->section, &image));
    const struct prepared_method *nearest = vector_floor(&image->prepared, address);
    if (nearest && address - nearest->entry < nearest->body_size) {
        describe(nearest, address - nearest->entry, block);
        return NULL;
    }
    READER(in, runtime);
    struct code_function function = function_table_find(&in, &image->table, address);
    if (function.index == NO_FUNCTION || in.error) {
        struct pe_range thunks = thunk_range(&in, image);
        if (address - image->table.base - thunks.rva < thunks.size)
            block->kind = BLOCK_CALL_THUNK;
        return reader_finish(&in);
    }
    size_t pair = cold_pair_floor(&image->table, false, function.index);
    bool is_cold = pair != SIZE_MAX;
    uint64_t hot_address =
        is_cold ? function_table_at(&in, &image->table, cold_pair_member(&image->table, pair, true)).start
                : function.start;
    TRY(reader_finish(&in));

    struct prepared_method recent;
    struct prepared_method *method;
    TRY(find_listed(&in, image, hot_address, &method));
    if (!method && image->gap)
        TRY(find_unlisted(&in, image, hot_address, &recent, &method));
    if (!method && runtime->is_kept)
        TRY(find_recent(&in, image, hot_address, &recent, &method));
    if (!method) {
        block->kind = BLOCK_UNPREPARED;
        return NULL;
    }
    describe(method, is_cold ? method->size + (address - method->cold_start) : address - method->entry,
             block);
    block->funclet_start = find_funclet(&in, image, function, method->entry, is_cold);
    return reader_finish(&in);
}

struct error *ready_to_run_functions(struct runtime *runtime, const struct range_section *section,
                                     uint64_t start, uint64_t size, code_function_list *functions)
{
    struct image *image;
    TRY(get_image(runtime, section, &image));
    READER(in, runtime);
    struct code_function function = function_table_find(&in, &image->table, start);
    while (function.index != NO_FUNCTION && !in.error) {
        TRY(vector_push(functions, function));
        if (function.end >= start + size || function.index + 1 == image->table.count)
            break;
        function = function_table_at(&in, &image->table, function.index + 1);
    }
    return reader_finish(&in);
}

struct error *ready_to_run_entries(struct runtime *runtime, const struct range_section *section,
                                   address_list *entries)
{
    struct image *image;
    TRY(get_image(runtime, section, &image));
    vector_foreach (method, &image->prepared)
        TRY(vector_push(entries, method->entry));
    return image->gap ? error_new(ERROR_UNREADABLE, "some precompiled methods are not listed: %s", image->gap)
                      : NULL;
}

struct error *ready_to_run_thunks(struct runtime *runtime, const struct range_section *section,
                                  struct pe_range *range)
{
    struct image *image;
    TRY(get_image(runtime, section, &image));
    READER(in, runtime);
    *range = thunk_range(&in, image);
    return reader_finish(&in);
}

// The map keeps a count of its insertions before its pointer to the buckets.
struct error *ready_to_run_watch(struct runtime *runtime, const struct range_section *section,
                                 struct memory_watch *watch)
{
    READER(in, runtime);
    memory_watch_add(
        watch, field_address(&in, composite_info(&in, section), ReadyToRunInfo_EntryPointToMethodDescMap),
        layout_value(&in, HashMap_Buckets) + pointer_size(&in));
    return reader_finish(&in);
}

struct error *ready_to_run_is_composite(struct runtime *runtime, uint64_t module, bool *is_composite)
{
    READER(in, runtime);
    uint64_t info = read_field(&in, module, Module_ReadyToRunInfo);
    *is_composite = read_field(&in, info, ReadyToRunInfo_CompositeInfo) != info;
    return reader_finish(&in);
}
