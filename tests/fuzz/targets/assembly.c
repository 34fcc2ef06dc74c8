// An assembly: its PE headers, its metadata with the signatures in it, and its IL. The metadata and a body
// can also come alone, which makes for many more executions.
#include "analysis/il_names.h"
#include "il_input.h"
#include "image/assembly_identity.h"
#include "image/metadata_search.h"
#include "image/pe.h"
#include "image/string_literal.h"
#include "input.h"

// Of each table, so that no input takes long merely by being large.
enum { ROWS_VISITED = 24 };

static void visit_type(const struct metadata *metadata, uint32_t token)
{
    struct type_row type;
    struct span arguments;
    uint32_t other = 0;
    CLEANUP(vector_deinit) token_list members = {0};
    accepted(metadata_type_methods(metadata, token, &members));
    accepted(metadata_type_fields(metadata, token, &members));
    accepted(metadata_type_size(metadata, token, &other));
    struct type_row attribute = {"System.Runtime.CompilerServices", "CompilerGeneratedAttribute"};
    if (accepted(metadata_type_attribute(metadata, token, attribute, &arguments)))
        touch(arguments);
    if (!accepted(metadata_type(metadata, token, &type)) ||
        !accepted(metadata_enclosing_type(metadata, token, &other)))
        return;
    accepted(metadata_find_type(metadata, type, other, &other));
    accepted(metadata_find_forwarder(metadata, type, &other));
}

static void visit_locals(const struct metadata *metadata, uint32_t token, struct text *text)
{
    struct cursor types;
    uint32_t count;
    if (!accepted(il_locals_open(metadata, token, &types, &count)))
        return;
    while (count-- && accepted(il_type_append(metadata, &types, text)))
        text->length = 0;
}

static void visit_row(const struct metadata *metadata, uint32_t token)
{
    CLEANUP(text_deinit) struct text text = {0};
    const char *name;
    struct span value;
    uint32_t number;
    struct method_row method;
    struct generic_parameter_row parameter;
    switch (token_table(token)) {
    case TABLE_TYPE_DEF:
        visit_type(metadata, token);
        accepted(il_type_token_append(metadata, token, NESTING_REFLECTION, &text));
        return;
    case TABLE_METHOD_DEF:
        if (accepted(metadata_method(metadata, token, &method)))
            touch(method.signature);
        if (accepted(metadata_parameter_name(metadata, token, 1, &name)))
            touch_string(name);
        break;
    case TABLE_FIELD:
        if (accepted(metadata_field_constant(metadata, token, &value)))
            touch(value);
        accepted(metadata_field_rva(metadata, token, &number));
        break;
    case TABLE_GENERIC_PARAM:
        if (accepted(metadata_generic_parameter(metadata, token, &parameter)))
            touch_string(parameter.name);
        return;
    case TABLE_STANDALONE_SIG:
        visit_locals(metadata, token, &text);
        break;
    default:
        break;
    }
    accepted(il_token_append(metadata, token, &text));
}

static bool visit_metadata(struct span bytes, struct metadata *metadata)
{
    static const enum metadata_table tables[] = {TABLE_TYPE_REF,   TABLE_TYPE_DEF,      TABLE_FIELD,
                                                 TABLE_METHOD_DEF, TABLE_MEMBER_REF,    TABLE_STANDALONE_SIG,
                                                 TABLE_TYPE_SPEC,  TABLE_GENERIC_PARAM, TABLE_METHOD_SPEC};
    if (!accepted(metadata_parse(bytes, metadata)))
        return false;
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        // The last is one past the end.
        uint32_t end = metadata->tables[tables[i]].count + 1;
        for (uint32_t row = end; row && row + ROWS_VISITED > end; row--)
            visit_row(metadata, make_token(tables[i], token_row(row)));
    }
    visit_row(metadata, (uint32_t)USER_STRING_TOKENS << ROW_BITS | 1);
    CLEANUP(text_deinit) struct text identity = {0};
    const char *name;
    uint32_t assembly;
    accepted(assembly_identity_append(metadata, &identity));
    accepted(metadata_find_forwarder(metadata, (struct type_row){"System", "Object"}, &assembly));
    if (accepted(metadata_assembly_name(metadata, &name)))
        touch_string(name);
    return true;
}

static void visit_body(struct span bytes)
{
    CLEANUP(il_input_deinit) struct il_input il = {0};
    il_input_parse(bytes, &il);
}

// Its data is NULL unless the file has all of it.
static struct span stored(struct span file, const struct pe_image *image, struct pe_range range)
{
    uint64_t offset;
    struct cursor in = {.bytes = file};
    if (!accepted(pe_file_offset(image, range, &offset)))
        return (struct span){0};
    cursor_seek(&in, offset);
    return cursor_bytes(&in, range.size);
}

static void visit_image(struct span file)
{
    struct pe_image image;
    if (!accepted(pe_parse((struct span){file.data, MIN(file.size, PE_HEADERS_SIZE)}, &image)))
        return;
    struct pe_pdb_entries entries = pe_find_pdb_entries(stored(file, &image, image.debug_directory));
    uint8_t id[PDB_ID_SIZE];
    const char *path;
    if (accepted(pe_parse_code_view(stored(file, &image, entries.code_view), entries.stamp, id, &path)))
        touch_string(path);
    struct span header = stored(file, &image, (struct pe_range){image.cli_header.rva, PE_CLI_HEADER_SIZE});
    struct metadata metadata;
    if (!header.data || !visit_metadata(stored(file, &image, pe_metadata_range(header.data)), &metadata))
        return;
    for (uint32_t row = 1; row <= ROWS_VISITED; row++) {
        struct method_row method;
        if (!accepted(metadata_method(&metadata, make_token(TABLE_METHOD_DEF, row), &method)))
            return;
        const uint8_t *body = stored(file, &image, (struct pe_range){method.rva, 1}).data;
        if (body)
            visit_body((struct span){body, (size_t)(file.data + file.size - body)});
    }
}

void fuzz_one_input(struct cursor *input)
{
    struct metadata metadata;
    CLEANUP(text_deinit) struct text text = {0};
    switch (cursor_u8(input)) {
    case 'P':
        return visit_image(input_rest(input));
    case 'M':
        return (void)visit_metadata(input_rest(input), &metadata);
    case 'I':
        return visit_body(input_rest(input));
    default:
        return string_literal_append(&text, input_rest(input));
    }
}
