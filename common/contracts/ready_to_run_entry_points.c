#include "contracts/ready_to_run_entry_points.h"

#include "contracts/ecma_metadata.h"
#include "contracts/feature_checks.h"
#include "contracts/reader.h"
#include "contracts/ready_to_run.h"
#include "contracts/ready_to_run_sections.h"
#include "contracts/unwind_info.h"
#include "image/native_array.h"
#include "image/native_hashtable.h"
#include "image/native_signature.h"

#include <strings.h>

// These belong to the file format, not to the runtime's structures.
enum { METHOD_ENTRY_POINTS = 103, INSTANCE_ENTRY_POINTS = 109, COMPONENTS = 115 };
enum { COMPONENT_SIZE = 16, COMPONENT_HEADER = 8, HAS_FIXUPS = 0x1 };
enum { IS_UNBOXING_STUB = 0x1, IS_INSTANTIATING_STUB = 0x2, IS_ASYNC_VARIANT = 0x100, KNOWN_FLAGS = 0x1ff };

static struct error *damaged(void)
{
    return error_new(ERROR_BAD_DATA, "its table of entry points is damaged, or of an unknown form");
}

static struct error *view_range(const struct precompiled_image *image, struct pe_range range,
                                struct span *bytes)
{
    *bytes = (struct span){0};
    if ((uint64_t)range.rva + range.size > image->section.end - image->section.start)
        return damaged();
    return range.size
               ? fallback_view(image->runtime->files, image->section.start + range.rva, range.size, bytes)
               : NULL;
}

static struct error *view_part(const struct precompiled_image *image, unsigned part, struct span *bytes)
{
    struct pe_range range;
    TRY(ready_to_run_part(image->runtime, &image->section, (enum image_part)part, &range));
    return view_range(image, range, bytes);
}

struct error *precompiled_image_open(struct runtime *runtime, uint64_t module,
                                     struct precompiled_image *image)
{
    *image = (struct precompiled_image){.runtime = runtime};
    TRY(feature_require(runtime, FEATURE_CODE_LOOKUP));
    READER(in, runtime);
    uint64_t own_info = read_field(&in, module, Module_ReadyToRunInfo);
    if (!own_info)
        return reader_finish(&in);
    image->info = read_field(&in, own_info, ReadyToRunInfo_CompositeInfo);
    image->is_composite = image->info != own_info;
    uint64_t functions = read_field(&in, image->info, ReadyToRunInfo_RuntimeFunctions);
    if (!functions)
        return reader_finish(&in);
    TRY(range_section_find(runtime, functions, &image->section));
    if (image->section.kind != SECTION_READY_TO_RUN)
        return error_new(ERROR_BAD_DATA, "the runtime has not registered its code");
    struct span manifest;
    TRY(view_part(image, PART_MANIFEST_METADATA, &manifest));
    return manifest.size ? metadata_parse(manifest, &image->manifest) : NULL;
}

static struct pe_range read_range(struct cursor *in)
{
    uint32_t rva = cursor_u32(in);
    return (struct pe_range){rva, cursor_u32(in)};
}

// The components are in the order of the manifest's references.
static struct error *view_component_header(const struct precompiled_image *image, uint64_t module,
                                           struct span *header)
{
    const char *assembly;
    struct cursor in = {0};
    TRY(module_assembly_name(image->runtime, module, &assembly));
    TRY(view_part(image, COMPONENTS, &in.bytes));
    for (uint32_t i = 0; i < in.bytes.size / COMPONENT_SIZE; i++) {
        const char *name;
        TRY(metadata_scope_name(&image->manifest, make_token(TABLE_ASSEMBLY_REF, i + 1), &name));
        cursor_seek(&in, (uint64_t)i * COMPONENT_SIZE + COMPONENT_HEADER);
        if (strcasecmp(name, assembly) == 0)
            return view_range(image, read_range(&in), header);
    }
    return damaged();
}

static struct error *view_method_table(const struct precompiled_image *image, uint64_t module,
                                       struct span *table)
{
    if (!image->is_composite)
        return view_part(image, METHOD_ENTRY_POINTS, table);
    struct cursor in = {0};
    TRY(view_component_header(image, module, &in.bytes));
    cursor_u32(&in); // flags
    for (uint32_t left = cursor_u32(&in); left && !in.overrun; left--) {
        uint32_t part = cursor_u32(&in);
        struct pe_range range = read_range(&in);
        if (part == METHOD_ENTRY_POINTS)
            return view_range(image, range, table);
    }
    return in.overrun ? damaged() : NULL;
}

static uint32_t read_function(struct cursor *in)
{
    uint32_t entry = native_unsigned(in);
    return entry >> (entry & HAS_FIXUPS ? 2 : 1);
}

struct error *precompiled_method(const struct precompiled_image *image, uint64_t module, uint32_t token,
                                 uint32_t *function)
{
    struct cursor in = {0};
    TRY(view_method_table(image, module, &in.bytes));
    *function =
        in.bytes.size && native_array_seek(&in, token_row(token) - 1) ? read_function(&in) : NO_ENTRY_POINT;
    return in.overrun ? damaged() : NULL;
}

// An index counts through the module's own references, the manifest itself, then the manifest's references.
static struct error *name_assembly(const struct precompiled_image *image, uint32_t index, const char **name)
{
    const struct metadata *own = NULL;
    if (!image->is_composite)
        TRY(module_metadata(image->runtime, image->section.module, &own));
    uint32_t own_count = own ? own->tables[TABLE_ASSEMBLY_REF].count : 0;
    if (own && index <= own_count)
        return metadata_scope_name(own, make_token(TABLE_ASSEMBLY_REF, token_row(index)), name);
    return metadata_scope_name(&image->manifest,
                               make_token(TABLE_ASSEMBLY_REF, token_row(index - own_count - 1)), name);
}

static struct error *add_instance(const struct precompiled_image *image, struct cursor *in,
                                  struct arena *scratch, instance_entry_list *entries)
{
    struct cursor ahead = *in;
    uint32_t flags = cursor_compressed(&ahead);
    struct native_method method;
    TRY(native_method_parse(in, scratch, &method));
    struct instance_entry entry = {
        .token = method.token, .function = read_function(in), .is_async_variant = flags & IS_ASYNC_VARIANT};
    if (in->overrun || flags > KNOWN_FLAGS)
        return damaged();
    if (flags & (IS_UNBOXING_STUB | IS_INSTANTIATING_STUB))
        return NULL;
    // A MethodDef is of its owner's module. An owner such as string has a code in place of a token.
    uint32_t module = method.owner ? method.owner->module : method.module;
    if (method.owner && !method.owner->token)
        entry.assembly = "System.Private.CoreLib";
    else if (module && token_table(method.token) == TABLE_METHOD_DEF)
        TRY(name_assembly(image, module, &entry.assembly));
    return vector_push(entries, entry);
}

struct error *precompiled_instances(const struct precompiled_image *image, instance_entry_list *entries)
{
    struct cursor in = {0};
    CLEANUP(vector_deinit) element_offset_list offsets = {0};
    CLEANUP(arena_deinit) struct arena scratch = {0};
    TRY(view_part(image, INSTANCE_ENTRY_POINTS, &in.bytes));
    if (in.bytes.size)
        TRY(native_hashtable_elements(in.bytes, &offsets));
    // Entries that all led to one long signature would take time and memory without end.
    size_t parsed = 0;
    vector_foreach (offset, &offsets) {
        cursor_seek(&in, *offset);
        TRY(add_instance(image, &in, &scratch, entries));
        parsed += in.position - *offset;
        if (parsed > in.bytes.size)
            return damaged();
    }
    return NULL;
}

static uint64_t function_field(struct reader *in, const struct precompiled_image *image, uint64_t function,
                               enum layout_entry field)
{
    if (function >= read_field(in, image->info, ReadyToRunInfo_NumRuntimeFunctions) && !in->error)
        in->error = damaged();
    uint64_t entry = read_field(in, image->info, ReadyToRunInfo_RuntimeFunctions) +
                     function * layout_value(in, SizeOf_RuntimeFunction);
    return image->section.start + read_constant(in, field_address(in, entry, field), sizeof(uint32_t));
}

static uint64_t function_end(struct reader *in, const struct precompiled_image *image, uint64_t function)
{
    if (reader_has(in, RuntimeFunction_EndAddress))
        return function_field(in, image, function, RuntimeFunction_EndAddress);
    uint64_t start = function_field(in, image, function, RuntimeFunction_BeginAddress);
    return unwind_info_function_end(in, function_field(in, image, function, RuntimeFunction_UnwindData),
                                    start);
}

// The map has pairs of function indexes: a cold part, then its method.
static void find_cold_part(struct reader *in, const struct precompiled_image *image, uint32_t function,
                           struct code_block *block)
{
    uint64_t functions = read_field(in, image->info, ReadyToRunInfo_NumRuntimeFunctions);
    uint64_t count = reader_has(in, ReadyToRunInfo_NumHotColdMap)
                         ? MIN(read_field(in, image->info, ReadyToRunInfo_NumHotColdMap), functions)
                         : 0;
    uint64_t map = count ? read_field(in, image->info, ReadyToRunInfo_HotColdMap) : 0;
    for (uint64_t i = 0; i + 1 < count && !in->error; i += 2) {
        if (read_constant(in, map + (i + 1) * sizeof(uint32_t), sizeof(uint32_t)) != function)
            continue;
        uint64_t first = read_constant(in, map + i * sizeof(uint32_t), sizeof(uint32_t));
        uint64_t after =
            i + 2 < count ? read_constant(in, map + (i + 2) * sizeof(uint32_t), sizeof(uint32_t)) : functions;
        block->cold_start = function_field(in, image, first, RuntimeFunction_BeginAddress);
        block->cold_size = (uint32_t)(function_end(in, image, after - 1) - block->cold_start);
        return;
    }
}

struct error *precompiled_body(const struct precompiled_image *image, uint32_t function,
                               struct code_block *block)
{
    READER(in, image->runtime);
    *block = (struct code_block){
        .kind = BLOCK_METHOD,
        .section = image->section,
        .start = function_field(&in, image, function, RuntimeFunction_BeginAddress),
    };
    block->gc_info =
        unwind_info_gc_info(&in, function_field(&in, image, function, RuntimeFunction_UnwindData));
    find_cold_part(&in, image, function, block);
    TRY(reader_finish(&in));
    uint32_t length;
    TRY(code_length_from_gc_info(image->runtime, block->gc_info, &length));
    block->size = length - block->cold_size;
    return length > block->cold_size && block->start + block->size <= image->section.end ? NULL : damaged();
}
