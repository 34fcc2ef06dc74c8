#include "contracts/method_debug_info.h"

#include "contracts/code_functions.h"
#include "contracts/feature_checks.h"
#include "contracts/reader.h"
#include "contracts/ready_to_run_sections.h"
#include "image/native_array.h"

enum { HAS_PATCHPOINTS = 0x1, HAS_RICH_INFO = 0x2, MAX_PART_SIZE = 1 << 26 };

static enum debug_info_format format_of(const struct runtime *runtime)
{
    return layout_has(&runtime->layout, Global_DebugInfoHasFlagByte) ? DEBUG_INFO_NET10 : DEBUG_INFO_NET11;
}

// .NET 10 has the data without publishing the contract.
struct error *debug_info_check(struct runtime *runtime)
{
    const char *version = descriptor_contract_version(runtime->descriptor, "DebugInfo");
    if (format_of(runtime) == DEBUG_INFO_NET10 ? !version : version && strcmp(version, "c1") == 0)
        return NULL;
    return error_new(ERROR_UNSUPPORTED,
                     "this runtime's debug info is of an unknown version. Get a newer clrlens");
}

static struct error *find_compiled(struct runtime *runtime, const struct code_block *body, uint64_t *address)
{
    READER(in, runtime);
    *address = read_field(&in, body->header, RealCodeHeader_DebugInfo);
    if (!*address || format_of(runtime) != DEBUG_INFO_NET10)
        return reader_finish(&in);
    uint64_t flags = read_uint(&in, (*address)++, 1);
    if (flags & ~(uint64_t)(HAS_PATCHPOINTS | HAS_RICH_INFO))
        return error_new(ERROR_BAD_DATA, "a method's debug info has unknown flags");
    if (flags & HAS_PATCHPOINTS)
        *address += layout_value(&in, SizeOf_PatchpointInfo) +
                    read_field(&in, *address, PatchpointInfo_LocalCount) * sizeof(uint32_t);
    if (flags & HAS_RICH_INFO)
        *address += sizeof(uint32_t) + read_uint(&in, *address, sizeof(uint32_t));
    return reader_finish(&in);
}

struct image_debug_info {
    uint64_t address;
    struct span bytes;
};

static struct error *view_of_image(struct runtime *runtime, const struct range_section *image,
                                   const struct image_debug_info **result)
{
    *result = map_get(&runtime->caches[CACHE_DEBUG_INFO_PARTS], image->address);
    if (*result)
        return NULL;
    struct pe_range range;
    TRY(ready_to_run_part(runtime, image, PART_DEBUG_INFO, &range));
    struct image_debug_info info = {image->start + range.rva};
    TRY(fallback_view(runtime->files, info.address, range.size, &info.bytes));
    return runtime_remember(runtime, CACHE_DEBUG_INFO_PARTS, image->address, &info, sizeof info, result);
}

static struct error *find_precompiled(struct runtime *runtime, const struct code_block *body,
                                      uint64_t *address)
{
    const struct image_debug_info *info;
    struct code_function main;
    TRY(view_of_image(runtime, &body->section, &info));
    TRY(code_function_at(runtime, body, body->start, &main));
    struct cursor in = {.bytes = info->bytes};
    if (info->bytes.size && native_array_seek(&in, main.index)) {
        // Methods with the same info share it.
        size_t element = in.position;
        uint32_t back = native_unsigned(&in);
        *address = info->address + (back ? element - back : in.position);
    }
    return in.overrun ? error_new(ERROR_BAD_DATA, "a ReadyToRun image's debug info is damaged") : NULL;
}

static struct error *view_part(struct runtime *runtime, const struct code_block *body, bool wants_bounds,
                               struct span *bytes)
{
    *bytes = (struct span){0};
    TRY(feature_require(runtime, FEATURE_DEBUG_INFO));
    uint64_t address = 0;
    if (body->section.kind != SECTION_INTERPRETER_HEAP)
        TRY(body->header ? find_compiled(runtime, body, &address)
                         : find_precompiled(runtime, body, &address));
    if (!address)
        return NULL;
    struct span header;
    struct debug_info_parts parts;
    TRY(fallback_view_up_to(runtime->files, address, MAX_DEBUG_HEADER_SIZE, &header));
    TRY(debug_info_parse_header(header, format_of(runtime), &parts));
    struct debug_info_part part = wants_bounds ? parts.bounds : parts.variables;
    return fallback_view(runtime->files, address + part.offset, MIN(part.size, MAX_PART_SIZE), bytes);
}

struct error *body_il_bounds(struct runtime *runtime, const struct code_block *body, il_bound_list *bounds)
{
    struct span bytes;
    TRY(view_part(runtime, body, true, &bytes));
    TRY(debug_info_parse_bounds(bytes, format_of(runtime), bounds));
    if (bounds->count &&
        bounds->items[bounds->count - 1].native_offset > (uint64_t)body->size + body->cold_size)
        return error_new(ERROR_BAD_DATA, "a method's IL map reaches past its code");
    return NULL;
}

struct error *body_variable_homes(struct runtime *runtime, const struct code_block *body,
                                  variable_home_list *homes)
{
    struct span bytes;
    TRY(view_part(runtime, body, false, &bytes));
    return debug_info_parse_variables(runtime->cpu, bytes, format_of(runtime), homes);
}
