#include "contracts/ecma_metadata.h"

#include "base/chain.h"
#include "contracts/feature_checks.h"
#include "contracts/loader.h"
#include "contracts/module_image.h"
#include "contracts/reader.h"

#include <inttypes.h>

enum { MAX_METADATA_SIZE = 1 << 30 };

// A failure is kept too: otherwise every name from a damaged module would read its metadata again.
struct cached_metadata {
    struct metadata metadata;
    struct error failure; // without a message on success
};

static struct error *parse_at(struct runtime *runtime, uint64_t address, uint64_t size,
                              struct metadata *metadata)
{
    if (size > MAX_METADATA_SIZE)
        return error_new(ERROR_BAD_DATA, "it claims %" PRIu64 " bytes", size);
    struct span bytes;
    TRY(fallback_view(runtime->files, address, (size_t)size, &bytes));
    return metadata_parse(bytes, metadata);
}

static struct error *read_from_image(struct runtime *runtime, const struct module *module,
                                     struct metadata *metadata)
{
    const struct pe_image *image;
    TRY(module_image_headers(runtime, module, &image));
    uint8_t cli_header[PE_CLI_HEADER_SIZE];
    uint64_t address;
    TRY(module_image_address(runtime, module, image->cli_header, &address));
    TRY(fallback_read(runtime->files, address, cli_header, sizeof cli_header));
    struct pe_range range = pe_metadata_range(cli_header);
    TRY(module_image_address(runtime, module, range, &address));
    return parse_at(runtime, address, range.size, metadata);
}

// Joins the segments of a growing table or heap.
static struct error *read_pool(struct reader *in, uint64_t pool, struct span *contents)
{
    CLEANUP(text_deinit) struct text joined = {0};
    struct chain chain = {.name = "a list of metadata segments"};
    for (uint64_t segment = pool; segment;) {
        TRY(chain_step(&chain, segment));
        bool is_first = segment == pool;
        uint64_t data = read_field(in, segment, is_first ? StgPool_SegData : StgPoolSeg_SegData);
        uint64_t size = read_field(in, segment, is_first ? StgPool_DataSize : StgPoolSeg_DataSize);
        segment = read_field(in, segment, is_first ? StgPool_NextSegment : StgPoolSeg_NextSegment);
        TRY(reader_finish(in));
        if (joined.length + size > MAX_METADATA_SIZE)
            return error_new(ERROR_BAD_DATA, "one of its segments is impossibly large");
        struct span bytes;
        TRY(fallback_view(in->runtime->files, data, (size_t)size, &bytes));
        if (size)
            text_append_bytes(&joined, (const char *)bytes.data, bytes.size);
    }
    *contents = (struct span){arena_copy(&in->runtime->arena, joined.data, joined.length), joined.length};
    return contents->data ? text_error(&joined) : error_no_memory();
}

static struct error *read_edited(struct runtime *runtime, const struct module *module,
                                 struct metadata *metadata)
{
    TRY(feature_require(runtime, FEATURE_EDITED_METADATA));
    READER(in, runtime);
    uint64_t import =
        read_field(&in, read_field(&in, module->address, Module_PEAssembly), PEAssembly_MDImport);
    uint64_t model =
        field_address(&in, read_field(&in, import, MDInternalRW_Stgdb), CLiteWeightStgdbRW_MiniMd);
    uint64_t schema = field_address(&in, model, CMiniMdRW_Schema);
    uint64_t table_count = MIN(read_field(&in, model, CMiniMdRW_TableCount), TABLE_COUNT);
    for (uint64_t i = 0; i < table_count; i++) {
        uint64_t count_address =
            field_address(&in, schema, CMiniMdSchema_RecordCounts) + i * sizeof(uint32_t);
        metadata->tables[i].count = token_row((uint32_t)read_uint(&in, count_address, sizeof(uint32_t)));
        uint64_t pool = field_address(&in, model, CMiniMdRW_Tables) + i * layout_value(&in, SizeOf_TableRW);
        TRY(read_pool(&in, pool, &metadata->tables[i].rows));
    }
    TRY(read_pool(&in, field_address(&in, model, CMiniMdRW_StringHeap), &metadata->strings));
    TRY(read_pool(&in, field_address(&in, model, CMiniMdRW_BlobHeap), &metadata->blobs));
    TRY(read_pool(&in, field_address(&in, model, CMiniMdRW_UserStringHeap), &metadata->user_strings));
    uint8_t heap_flags = (uint8_t)read_field(&in, schema, CMiniMdSchema_Heaps);
    metadata_lay_out(metadata, heap_flags, read_field(&in, model, CMiniMdRW_All4ByteColumns));
    return reader_finish(&in);
}

static struct error *read_metadata(struct runtime *runtime, const struct module *module,
                                   struct metadata *metadata)
{
    READER(in, runtime);
    uint64_t saved = read_field(&in, module->address, Module_DynamicMetadata);
    uint64_t saved_size = saved ? read_field(&in, saved, DynamicMetadata_Size) : 0;
    uint64_t saved_data = field_address(&in, saved, DynamicMetadata_Data);
    bool is_edited = reader_has(&in, Module_MetadataGeneration) &&
                     read_field(&in, module->address, Module_MetadataGeneration);
    TRY(reader_finish(&in));
    if (saved)
        return parse_at(runtime, saved_data, saved_size, metadata);
    if (is_edited || module->is_dynamic)
        return read_edited(runtime, module, metadata);
    return read_from_image(runtime, module, metadata);
}

struct error *module_metadata(struct runtime *runtime, uint64_t address, const struct metadata **metadata)
{
    struct cached_metadata *cached = map_get(&runtime->caches[CACHE_METADATA], address);
    if (!cached) {
        const struct module *module;
        TRY(module_read(runtime, address, &module));
        struct cached_metadata fresh = {0};
        CLEANUP(error_cleanup) struct error *error = read_metadata(runtime, module, &fresh.metadata);
        error =
            error_context(error, "cannot read the metadata of %s (module 0x%" PRIx64 ")",
                          module->path[0] ? path_base_name(module->path) : "an assembly in memory", address);
        if (error && error_is_fatal(error))
            return TAKE(error);
        if (error)
            fresh.failure = (struct error){error->code, arena_string(&runtime->arena, error->message)};
        if (error && !fresh.failure.message)
            return error_no_memory();
        TRY(runtime_remember(runtime, CACHE_METADATA, address, &fresh, sizeof fresh, &cached));
    }
    *metadata = &cached->metadata;
    return cached->failure.message ? error_copy(&cached->failure) : NULL;
}

struct error *module_assembly_name(struct runtime *runtime, uint64_t module, const char **name)
{
    const struct metadata *metadata = NULL;
    TRY(module_metadata(runtime, module, &metadata));
    return metadata_assembly_name(metadata, name);
}

struct error *module_name(struct runtime *runtime, uint64_t address, const char **name)
{
    const struct module *module;
    TRY(module_read(runtime, address, &module));
    if (!module->path[0])
        return module_assembly_name(runtime, address, name);
    *name = path_base_name(module->path);
    return NULL;
}
