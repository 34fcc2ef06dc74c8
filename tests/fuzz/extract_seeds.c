// extract_seeds DUMP FOLDER: writes the seeds that only a runtime can find, into a folder for each target.
#include "base/hash.h"
#include "contracts/code_functions.h"
#include "contracts/ecma_metadata.h"
#include "contracts/fields.h"
#include "contracts/il_body.h"
#include "contracts/loader.h"
#include "contracts/method_il.h"
#include "contracts/pgo_manager.h"
#include "contracts/reader.h"
#include "contracts/ready_to_run_sections.h"
#include "dump_input.h"
#include "image/debug_info.h"
#include "image/static_profile_table.h"
#include "input.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>

// Most of these have no recorded size, so a seed takes some bytes more than it needs.
enum { MAX_SEED_SIZE = 4096, GC_INFO_SIZE = 160, CLAUSES_SIZE = 128, RECORDS_SIZE = 128, VALUES_SIZE = 1024 };
enum { METHOD_ENTRY_POINTS = 103, INSTANCE_ENTRY_POINTS = 109 };

static struct runtime *runtime;
static const char *folder;
static struct text seed;

static void add(struct span bytes)
{
    if (bytes.size)
        text_append_bytes(&seed, (const char *)bytes.data, bytes.size);
}

static void add_number(size_t value, size_t size)
{
    for (size_t i = 0; i < size; i++)
        text_append_char(&seed, (char)(value >> 8 * i));
}

static void add_part(struct span bytes)
{
    add_number(bytes.size, sizeof(uint16_t));
    add(bytes);
}

static void save(const char *target)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s/%016" PRIx64, folder, target, hash_bytes(0, seed.data, seed.length));
    if (seed.length <= MAX_SEED_SIZE) {
        FILE *file = fopen(path, "we");
        promise(file && fwrite(seed.data, 1, seed.length, file) == seed.length && fclose(file) == 0);
    }
    seed.length = 0;
}

static void save_as(const char *target, char kind, struct span bytes)
{
    add_number((size_t)kind, 1);
    add(bytes);
    save(target);
}

static struct span view(uint64_t address, size_t size)
{
    struct span bytes;
    return accepted(fallback_view_up_to(runtime->files, address, size, &bytes)) ? bytes : (struct span){0};
}

static struct span view_il(uint64_t method_desc)
{
    struct method_desc method;
    struct method_il il;
    struct il_body body;
    if (!accepted(method_desc_read(runtime, method_desc, &method)) ||
        !accepted(method_il_find(runtime, &method, &il)) ||
        !accepted(il_body_read(runtime, il.address, &body)))
        return (struct span){0};
    return view(il.address,
                body.header.size + body.code.size + (body.header.has_sections ? CLAUSES_SIZE : 0));
}

static void save_signatures(const struct code_block *body, size_t number)
{
    struct method_desc method;
    struct span signature;
    const field_list *fields;
    struct member_row row;
    must(method_desc_read(runtime, body->method_desc, &method));
    if (accepted(method_signature(runtime, &method, &signature))) {
        add_number(number, sizeof(uint16_t));
        add(signature);
        save("signature");
    }
    if (accepted(method_table_fields(runtime, method.table.address, &fields)) && fields->count &&
        accepted(field_row(runtime, &fields->items[number % fields->count], &row))) {
        add_number(number, sizeof(uint16_t));
        add(row.signature);
        save("signature");
    }
}

static void save_method_info(const struct code_block *body)
{
    bool is_newer = !layout_has(&runtime->layout, Global_DebugInfoHasFlagByte);
    add((struct span){(uint8_t[]){'G', is_newer, (uint8_t)(body->size / 2), 0}, 4});
    add(view(body->gc_info, GC_INFO_SIZE));
    save("method_info");

    READER(in, runtime);
    struct debug_info_parts parts;
    uint64_t address = read_field(&in, body->header, RealCodeHeader_DebugInfo);
    if (!address || (!is_newer && read_uint(&in, address++, 1)) ||
        !accepted(debug_info_parse_header(view(address, MAX_DEBUG_HEADER_SIZE),
                                          is_newer ? DEBUG_INFO_NET11 : DEBUG_INFO_NET10, &parts)))
        return;
    add((struct span){(uint8_t[]){'D', is_newer}, 2});
    add(view(address, parts.variables.offset + parts.variables.size));
    save("method_info");
}

static void save_unwind_info(const struct code_block *body)
{
    CLEANUP(vector_deinit) code_function_list functions = {0};
    accepted(code_functions_list(runtime, body, &functions));
    vector_foreach (function, &functions) {
        struct span header = view(function->unwind_info, UNWIND_HEADER_SIZE);
        if (header.size < UNWIND_HEADER_SIZE)
            continue;
        add((struct span){(uint8_t[]){'F', 0}, 2});
        add_part(view(function->unwind_info, prolog_size(header.data)));
        add(view(function->start, function->end - function->start));
        save("unwind");
        save_as("unwind", 'I', view(function->start, function->end - function->start));
    }
}

static void save_profiles(void)
{
    CLEANUP(vector_deinit) pgo_header_list headers = {0};
    accepted(pgo_headers_list(runtime, &headers));
    vector_foreach (header, &headers) {
        READER(in, runtime);
        uint64_t schema = field_address(&in, header->address, PgoHeader_Schema);
        add_number('S', 1);
        add_part(view_il(header->method_desc));
        add_part(view(schema, header->schema_size));
        add(view(schema + header->schema_size, VALUES_SIZE));
        save("pgo");
    }
}

static struct span view_part(const struct range_section *image, unsigned part)
{
    struct pe_range range;
    must(ready_to_run_part(runtime, image, (enum image_part)part, &range));
    return view(image->start + range.rva, range.size);
}

static void save_tables(const struct range_section *image)
{
    save_as("ready_to_run", 'A', view_part(image, METHOD_ENTRY_POINTS));
    save_as("ready_to_run", 'H', view_part(image, INSTANCE_ENTRY_POINTS));
    struct span profile = view_part(image, PART_STATIC_PROFILE);
    save_as("ready_to_run", 'P', profile);
    CLEANUP(arena_deinit) struct arena arena = {0};
    CLEANUP(vector_deinit) static_profile_entry_list entries = {0};
    accepted(static_profile_table_parse(profile, &arena, &entries));
    for (size_t i = 0; i < entries.count; i += 1 + entries.count / 16) {
        struct span records = entries.items[i].records;
        save_as("ready_to_run", 'R', (struct span){records.data, MIN(records.size, RECORDS_SIZE)});
    }
    // The first imports of each section.
    enum { SECTION_SIZE = 20, SECTION_SIGNATURES = 12, SIGNATURE_SIZE = 32, IMPORTS = 8 };
    struct span sections = view_part(image, PART_IMPORT_SECTIONS);
    for (size_t at = 0; at + SECTION_SIZE <= sections.size; at += SECTION_SIZE) {
        uint64_t table = decode_uint(sections.data + at + SECTION_SIGNATURES, sizeof(uint32_t), false);
        struct cursor in = {.bytes = view(image->start + table, table ? IMPORTS * sizeof(uint32_t) : 0)};
        for (uint32_t signature; (signature = cursor_u32(&in));)
            save_as("ready_to_run", 'I', view(image->start + signature, SIGNATURE_SIZE));
    }
}

int main(int count, char **arguments)
{
    promise(count == 3);
    folder = arguments[2];
    runtime = dump_open_runtime(dump_open(arguments[1]));
    CLEANUP(vector_deinit) code_block_list bodies = {0};
    dump_list_bodies(runtime, &bodies);
    vector_foreach (body, &bodies) {
        save_as("assembly", 'I', view_il(body->method_desc));
        save_signatures(body, (size_t)(body - bodies.items));
        save_method_info(body);
        save_unwind_info(body);
    }
    save_profiles();
    CLEANUP(vector_deinit) range_section_list sections = {0};
    must(range_sections_list(runtime, &sections));
    vector_foreach (section, &sections) {
        if (section->kind == SECTION_READY_TO_RUN)
            save_tables(section);
        else if (section->kind == SECTION_STUBS)
            save_as("unwind", 'S', view(section->start, GC_INFO_SIZE));
    }
    return 0;
}
