#include "pgo/target_profile.h"

#include "base/first_error.h"
#include "base/hash.h"
#include "contracts/ecma_metadata.h"
#include "contracts/feature_checks.h"
#include "contracts/loader.h"
#include "contracts/reader.h"
#include "contracts/ready_to_run.h"
#include "contracts/ready_to_run_sections.h"
#include "image/static_profile_table.h"
#include "pgo/image_names.h"

// These belong to the file format. A handle is the number of an import section, under an index into it.
enum { IMPORT_SECTION_SIZE = 20, SECTION_BITS = 4, SECTION_OF_UNKNOWN = 0xf, MAX_SIGNATURE_SIZE = 1024 };

struct loader {
    const struct pgo_query *query;
    const struct map *taken; // by instance_key
    struct native_image image;
    const char *name;
    struct span import_sections;
    size_t value_count;
};

static void loader_deinit(struct loader *loader)
{
    native_image_deinit(&loader->image);
}

static uint64_t instance_key(const struct pgo_method *method)
{
    return hash_bytes(hash_number(hash_number(0, method->module), method->token), method->instance,
                      strlen(method->instance));
}

static struct error *view_part(const struct native_image *image, enum image_part part, struct span *bytes)
{
    struct pe_range range;
    *bytes = (struct span){0};
    TRY(ready_to_run_part(image->runtime, &image->section, part, &range));
    if (range.rva + (uint64_t)range.size > image->section.end - image->section.start)
        return error_new(ERROR_BAD_DATA, "one of its parts lies outside it");
    return range.size
               ? fallback_view(image->runtime->files, image->section.start + range.rva, range.size, bytes)
               : NULL;
}

static struct error *view_import_signature(const struct loader *loader, uint64_t handle,
                                           struct span *signature)
{
    const struct range_section *image = &loader->image.section;
    struct cursor section = {.bytes = loader->import_sections};
    cursor_seek(&section, (handle & SECTION_OF_UNKNOWN) * IMPORT_SECTION_SIZE + sizeof(uint32_t));
    uint32_t size = cursor_u32(&section);
    cursor_skip(&section, sizeof(uint16_t) + sizeof(uint8_t)); // its flags and type
    uint8_t entry_size = cursor_u8(&section);
    uint32_t signatures = cursor_u32(&section);
    uint64_t index = handle >> SECTION_BITS;
    if (section.overrun || !entry_size || !signatures || index >= size / entry_size)
        return error_new(ERROR_BAD_DATA, "it names an import that the image does not have");
    READER(in, loader->image.runtime);
    uint64_t address = image->start + read_constant(&in, image->start + signatures + index * sizeof(uint32_t),
                                                    sizeof(uint32_t));
    TRY(reader_finish(&in));
    if (address >= image->end)
        return error_new(ERROR_BAD_DATA, "an import's signature lies outside the image");
    return fallback_view_up_to(in.runtime->files, address, MIN(MAX_SIGNATURE_SIZE, image->end - address),
                               signature);
}

// Replaces an import with a handle's number.
static struct error *number_handle(struct loader *loader, uint64_t *value)
{
    struct pgo_profile *profile = loader->query->profile;
    uint64_t import = *value;
    if (!import || (import & SECTION_OF_UNKNOWN) == SECTION_OF_UNKNOWN) {
        *value = import ? HANDLE_UNKNOWN : HANDLE_NULL;
        return NULL;
    }
    uint64_t key = hash_number(hash_number(0, loader->image.section.start), import);
    *value = pgo_profile_find_handle(profile, key);
    if (*value != HANDLE_NULL)
        return NULL;
    struct span signature = {0};
    struct native_method parsed;
    struct pgo_handle handle = {0};
    size_t bare_length;
    CLEANUP(text_deinit) struct text name = {0};
    TRY(view_import_signature(loader, import, &signature));
    TRY(native_import_parse(signature, &profile->arena, &parsed));
    TRY(parsed.token ? native_method_append(&loader->image, &parsed, &name, &bare_length)
                     : native_type_append(&loader->image, parsed.owner, &name));
    TRY(pgo_profile_keep_text(profile, &name, &handle.name));
    return pgo_profile_add_handle(profile, key, handle, value);
}

static struct error *add_method(struct loader *loader, const struct static_profile_entry *entry)
{
    struct pgo_profile *profile = loader->query->profile;
    struct pgo_method method = {
        .source = SOURCE_STATIC, .origin = loader->name, .token = entry->method.token};
    TRY(native_method_module(&loader->image, &entry->method, &method.module));
    if (!method.module || !pgo_query_wants(loader->query, method.module, method.token))
        return NULL;
    CLEANUP(text_deinit) struct text name = {0};
    size_t bare_length;
    TRY(native_method_append(&loader->image, &entry->method, &name, &bare_length));
    TRY(pgo_profile_keep_text(profile, &name, &method.name));
    name.length = bare_length;
    TRY(pgo_profile_keep_text(profile, &name, &method.instance));
    if (map_get(loader->taken, instance_key(&method)))
        return NULL;
    if (!entry->method.arguments.count && !(entry->method.owner && entry->method.owner->arguments.count))
        TRY(module_look_up(loader->image.runtime, method.module, Module_MethodDefToDescMap, method.token,
                           &method.method_desc));
    CLEANUP(vector_deinit) pgo_record_list records = {0};
    TRY(static_profile_records_parse(entry, &profile->arena, &loader->value_count, &records));
    vector_foreach (record, &records) {
        for (uint32_t i = 0; i < record->count && pgo_holds_handles(record); i++)
            TRY(number_handle(loader, &record->values[i]));
    }
    TRY(pgo_profile_keep_records(profile, &records, &method.records));
    return vector_push(&profile->methods, method);
}

static struct error *add_image(struct loader *loader)
{
    const struct pgo_query *query = loader->query;
    struct native_image *image = &loader->image;
    struct span table;
    struct span manifest;
    bool is_composite;
    TRY(view_part(image, PART_STATIC_PROFILE, &table));
    if (!table.size)
        return NULL;
    TRY(ready_to_run_is_composite(query->runtime, image->section.module, &is_composite));
    image->own_module = is_composite ? 0 : image->section.module;
    TRY(view_part(image, PART_IMPORT_SECTIONS, &loader->import_sections));
    TRY(view_part(image, PART_MANIFEST_METADATA, &manifest));
    if (manifest.size)
        TRY(metadata_parse(manifest, &image->manifest));
    CLEANUP(arena_deinit) struct arena signatures = {0};
    CLEANUP(vector_deinit) static_profile_entry_list entries = {0};
    CLEANUP(error_cleanup) struct error *first = NULL;
    TRY(first_error_keep(&first, static_profile_table_parse(table, &signatures, &entries)));
    vector_foreach (entry, &entries)
        TRY(first_error_keep(&first, add_method(loader, entry)));
    return TAKE(first);
}

// A composite image is a file apart from its modules.
static struct error *name_image(struct loader *loader)
{
    const struct range_section *section = &loader->image.section;
    const struct mapping_list *mappings;
    const struct module *module;
    struct runtime *runtime = loader->image.runtime;
    TRY(module_read(runtime, section->module, &module));
    TRY(target_mappings(runtime->target, &mappings));
    const struct mapping *mapping = mapping_list_find(mappings, section->start);
    if (module->base == section->start || !mapping || !mapping->path[0])
        return module_name(runtime, section->module, &loader->name);
    loader->name = arena_string(&loader->query->profile->arena, path_base_name(mapping->path));
    return loader->name ? NULL : error_no_memory();
}

struct error *static_profiles_add(const struct pgo_query *query)
{
    CLEANUP(map_deinit) struct map taken = {0};
    CLEANUP(vector_deinit) address_list modules = {0};
    CLEANUP(vector_deinit) range_section_list sections = {0};
    TRY(feature_require(query->runtime, FEATURE_TYPES));
    TRY(feature_require(query->runtime, FEATURE_CODE_LOOKUP));
    vector_foreach (method, &query->profile->methods)
        TRY(map_put(&taken, instance_key(method), &taken));
    TRY(pgo_tolerate(query, modules_list(query->runtime, &modules)));
    TRY(pgo_tolerate(query, range_sections_list(query->runtime, &sections)));
    vector_foreach (section, &sections) {
        if (section->kind != SECTION_READY_TO_RUN)
            continue;
        CLEANUP(loader_deinit) struct loader loader = {query, &taken, {query->runtime, &modules, *section}};
        struct error *error = name_image(&loader);
        if (!error)
            error = error_context(add_image(&loader), "cannot read the static profile of %s", loader.name);
        TRY(pgo_tolerate(query, error));
    }
    return NULL;
}
