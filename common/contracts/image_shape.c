#include "contracts/image_shape.h"

#include "contracts/feature_checks.h"
#include "contracts/hash_table.h"
#include "contracts/pointer_map.h"
#include "contracts/reader.h"
#include "image/metadata_rows.h"

#include <inttypes.h>

enum { PAGE_SIZE = 4096, NAME_HASH_SEED = 5381, NAME_HASH_FACTOR = 33, MAX_NESTING = 256 };

struct function_table {
    uint64_t address;
    uint64_t size;
    uint64_t entry_map; // of the methods that the runtime has prepared
};

static struct error *find_functions(struct runtime *runtime, const struct loaded_image *image,
                                    struct function_table *table)
{
    *table = (struct function_table){0};
    READER(in, runtime);
    uint64_t own = read_field(&in, image->module, Module_ReadyToRunInfo);
    uint64_t info = own ? read_field(&in, own, ReadyToRunInfo_CompositeInfo) : 0;
    if (info && (info != own) == image->is_composite) {
        table->address = read_field(&in, info, ReadyToRunInfo_RuntimeFunctions);
        table->entry_map = field_address(&in, info, ReadyToRunInfo_EntryPointToMethodDescMap);
        table->size = read_field(&in, info, ReadyToRunInfo_NumRuntimeFunctions) *
                      layout_value(&in, SizeOf_RuntimeFunction);
    }
    return reader_finish(&in);
}

struct error *image_shape_require(struct runtime *runtime, const struct loaded_image *image)
{
    if (image->is_composite) {
        struct function_table table;
        CLEANUP(vector_deinit) pointer_pair_list entries = {0};
        TRY(find_functions(runtime, image, &table));
        TRY(pointer_map_list(runtime, table.entry_map, &entries));
        return entries.count ? NULL : error_new(ERROR_NOT_FOUND, "none of its code has run");
    }
    TRY(feature_require(runtime, FEATURE_IMAGE_SHAPES));
    return image->importer ? NULL : error_new(ERROR_BAD_DATA, "the layout of its metadata cannot be read");
}

bool image_size_fits(const struct loaded_image *image, const struct pe_image *pe, size_t file_size)
{
    return image->end - image->start == (image->is_mapped ? pe->image_size : file_size);
}

static bool has_function_at(struct reader *in, struct span table, uint64_t rva)
{
    uint64_t size = layout_value(in, SizeOf_RuntimeFunction);
    uint64_t offset = field_address(in, 0, RuntimeFunction_BeginAddress);
    for (uint64_t low = 0, high = size ? table.size / size : 0; low < high;) {
        uint64_t middle = low + (high - low) / 2;
        struct cursor function = {.bytes = table};
        cursor_seek(&function, middle * size + offset);
        uint32_t start = cursor_u32(&function);
        if (start == rva)
            return true;
        if (start < rva)
            low = middle + 1;
        else
            high = middle;
    }
    return false;
}

static struct error *entries_fit(struct runtime *runtime, const struct loaded_image *image,
                                 const struct function_table *table, struct span stored, bool *fits)
{
    READER(in, runtime);
    CLEANUP(vector_deinit) pointer_pair_list entries = {0};
    TRY(error_unless_fatal(pointer_map_list(runtime, table->entry_map, &entries)));
    vector_foreach (entry, &entries)
        *fits = *fits && has_function_at(&in, stored, entry->key - image->start);
    return reader_finish(&in);
}

// .NET 10 has the table in a writable section, which dumps keep. Else there are only the methods that ran.
static struct error *functions_fit(struct runtime *runtime, const struct loaded_image *image,
                                   const struct pe_copy *copy, bool *fits)
{
    struct function_table table;
    TRY(find_functions(runtime, image, &table));
    struct span stored = pe_copy_bytes(copy, table.address, table.size);
    *fits = !table.size || stored.data;
    for (size_t done = 0; *fits && done < stored.size;) {
        uint8_t page[PAGE_SIZE];
        size_t size = MIN(stored.size - done, PAGE_SIZE - (table.address + done) % PAGE_SIZE);
        struct error *absent = target_read(runtime->target, table.address + done, page, size);
        *fits = absent || memcmp(page, stored.data + done, size) == 0;
        TRY(error_unless_fatal(absent));
        done += size;
    }
    return *fits && table.size ? entries_fit(runtime, image, &table, stored, fits) : NULL;
}

static bool heap_fits(struct reader *in, const struct loaded_image *image, enum layout_entry field,
                      const struct pe_copy *copy, struct span heap)
{
    uint64_t pool = field_address(in, image->importer, field);
    // The runtime cuts padding off the heap of names, and gives an absent heap a byte of its own.
    uint64_t size = read_field(in, pool, StgPoolReadOnly_Size);
    uint64_t offset = read_field(in, pool, StgPoolReadOnly_Data) - image->metadata;
    if (!heap.size)
        return size <= sizeof(uint32_t);
    return offset == (uint64_t)(heap.data - copy->metadata.data) && heap.size - size < sizeof(uint32_t);
}

static bool layout_fits(struct reader *in, const struct loaded_image *image, const struct pe_copy *copy,
                        const struct metadata *metadata)
{
    uint64_t counts = field_address(in, image->importer, MDInternalRO_RecordCounts);
    for (size_t table = 0; table <= TABLE_GENERIC_PARAM_CONSTRAINT; table++) {
        if (read_uint(in, counts + table * sizeof(uint32_t), sizeof(uint32_t)) !=
            metadata->tables[table].count)
            return false;
    }
    // What lies before the metadata is mostly IL, so its place changes with that.
    struct pe_copy without_view = *copy;
    without_view.metadata_address = 0;
    bool is_inside = image->metadata >= image->start && image->metadata < image->end;
    return (!is_inside || pe_copy_bytes(&without_view, image->metadata, 1).data == copy->metadata.data) &&
           heap_fits(in, image, MDInternalRO_StringHeap, copy, metadata->strings) &&
           heap_fits(in, image, MDInternalRO_BlobHeap, copy, metadata->blobs) &&
           heap_fits(in, image, MDInternalRO_UserStringHeap, copy, metadata->user_strings);
}

static uint32_t hash_characters(uint32_t hash, const char *characters)
{
    for (; *characters; characters++)
        hash = hash * NAME_HASH_FACTOR ^ (uint32_t)(int8_t)*characters;
    return hash;
}

static struct error *hash_type_name(const struct metadata *metadata, uint32_t token, unsigned depth,
                                    uint32_t *hash)
{
    struct type_row type;
    uint32_t enclosing;
    uint32_t outer = 0;
    if (depth > MAX_NESTING)
        return error_new(ERROR_BAD_DATA, "its types are nested too deeply");
    TRY(metadata_type(metadata, token, &type));
    TRY(metadata_enclosing_type(metadata, token, &enclosing));
    if (enclosing)
        TRY(hash_type_name(metadata, enclosing, depth + 1, &outer));
    *hash = hash_characters(hash_characters(NAME_HASH_SEED, type.name_space), type.name);
    *hash = outer ? *hash * NAME_HASH_FACTOR ^ outer : *hash;
    return NULL;
}

// The runtime enters every type of a module there, unless precompiled code brings a table of its own.
static struct error *read_name_hashes(struct runtime *runtime, uint64_t module, address_list *hashes)
{
    READER(in, runtime);
    uint64_t table = read_pointer(&in, field_address(&in, module, Module_AvailableTypeParams) -
                                           layout_value(&in, Global_AvailableClassesBeforeTypeParams));
    if (table && read_field(&in, table, EEClassHashTable_Module) != module && !in.error)
        return error_new(ERROR_BAD_DATA, "0x%" PRIx64 " is not its table of classes", table);
    uint64_t buckets = table ? read_field(&in, table, EEClassHashTable_Buckets) : 0;
    TRY(reader_finish(&in));
    TRY(hash_table_entries(runtime, buckets, EEClassHashTable_EntryNext, hashes));
    vector_foreach (entry, hashes)
        *entry = read_field(&in, *entry, EEClassHashTable_EntryHash);
    vector_sort(hashes);
    return reader_finish(&in);
}

static struct error *names_fit(struct runtime *runtime, const struct loaded_image *image,
                               const struct metadata *metadata, bool *fits)
{
    CLEANUP(vector_deinit) address_list hashes = {0};
    TRY(read_name_hashes(runtime, image->module, &hashes));
    // The first row is the module's own class, which has no entry.
    for (uint32_t row = 2; *fits && hashes.count && row <= metadata->tables[TABLE_TYPE_DEF].count; row++) {
        uint32_t hash = 0;
        struct error *damage = hash_type_name(metadata, make_token(TABLE_TYPE_DEF, row), 0, &hash);
        const uint64_t *found = vector_floor(&hashes, hash);
        *fits = !damage && found && *found == hash;
        TRY(error_unless_fatal(damage));
    }
    return NULL;
}

struct error *image_shape_fits(struct runtime *runtime, const struct loaded_image *image,
                               const struct pe_copy *copy, bool *fits)
{
    TRY(functions_fit(runtime, image, copy, fits));
    if (!*fits || image->is_composite)
        return NULL;
    struct metadata metadata;
    struct error *damage = metadata_parse(copy->metadata, &metadata);
    *fits = !damage && copy->metadata.size == image->metadata_size;
    TRY(error_unless_fatal(damage));
    READER(in, runtime);
    *fits = *fits && layout_fits(&in, image, copy, &metadata);
    TRY(reader_finish(&in));
    return *fits ? names_fit(runtime, image, &metadata, fits) : NULL;
}
