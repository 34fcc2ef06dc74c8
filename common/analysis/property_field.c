#include "analysis/property_field.h"

#include "base/cleanup.h"
#include "contracts/ecma_metadata.h"
#include "contracts/module_image.h"
#include "image/il_header.h"

enum { OP_NOP = 0x00, OP_LOAD_THIS = 0x02, OP_LOAD_FIELD = 0x7b, OP_LOAD_STATIC = 0x7e };
enum { MAX_GETTER_SIZE = 16, MAX_LISTED = 24 };

static bool skip(struct cursor *in, const char *code, size_t size)
{
    bool is_there =
        in->bytes.size - in->position >= size && memcmp(in->bytes.data + in->position, code, size) == 0;
    cursor_skip(in, is_there ? size : 0);
    return is_there;
}

// The token of the field that the code loads and returns, or zero if it does anything else.
static uint32_t returned_field(struct span code)
{
    static const char volatile_prefix[] = {(char)0xfe, 0x13};
    // Unoptimised code passes the result through a local: stloc.0, br.s to the next, ldloc.0.
    static const char detour[] = {0x0a, 0x2b, 0x00, 0x06};
    static const char ret[] = {0x2a};
    struct cursor in = {.bytes = code};
    skip(&in, (char[]){OP_NOP}, 1);
    bool has_this = skip(&in, (char[]){OP_LOAD_THIS}, 1);
    skip(&in, volatile_prefix, sizeof volatile_prefix);
    bool loads = cursor_u8(&in) == (has_this ? OP_LOAD_FIELD : OP_LOAD_STATIC);
    uint32_t token = cursor_u32(&in);
    if (!loads || in.overrun)
        return 0;
    skip(&in, detour, sizeof detour);
    return skip(&in, ret, sizeof ret) ? token : 0;
}

static struct error *read_getter(struct runtime *runtime, uint64_t module_address, uint32_t rva,
                                 uint32_t *token)
{
    *token = 0;
    const struct module *module;
    struct span bytes;
    struct il_header header;
    TRY(module_read(runtime, module_address, &module));
    if (!rva || module->is_dynamic)
        return NULL;
    TRY(module_image_view(runtime, module, (struct pe_range){rva, 1}, &bytes));
    TRY(module_image_view(runtime, module, (struct pe_range){rva, (uint32_t)il_header_size(bytes.data[0])},
                          &bytes));
    TRY(il_header_parse(bytes, &header));
    if (!header.code_size || header.code_size > MAX_GETTER_SIZE)
        return NULL;
    TRY(module_image_view(runtime, module, (struct pe_range){rva + header.size, header.code_size}, &bytes));
    *token = returned_field(bytes);
    return NULL;
}

// A generic type's code names its own fields through a TypeSpec, which could also be another instantiation.
static struct error *is_same_field(struct runtime *runtime, const struct exact_type *owner, uint32_t token,
                                   const struct member *member, bool *is_same)
{
    *is_same = member->field->module == owner->module && member->field->token == token;
    if (token_table(token) != TABLE_MEMBER_REF)
        return NULL;
    const struct metadata *metadata;
    struct member_row row;
    TRY(module_metadata(runtime, owner->module, &metadata));
    TRY(metadata_member(metadata, token, &row));
    if (strcmp(row.name, member->name) != 0)
        return NULL;
    CLEANUP(text_deinit) struct text named = {0};
    TRY(exact_token_name_append(runtime, owner, row.owner, &named));
    *is_same = strcmp(text_string(&named), member->owner->name) == 0;
    return text_error(&named);
}

static struct error *find_by_getter(struct runtime *runtime, const struct type_members *members,
                                    const struct exact_type *owner, const char *name,
                                    const struct member **found)
{
    static const char prefix[] = "get_";
    const struct metadata *metadata;
    CLEANUP(vector_deinit) token_list methods = {0};
    if (!token_row(owner->token))
        return NULL;
    TRY(module_metadata(runtime, owner->module, &metadata));
    TRY(metadata_type_methods(metadata, owner->token, &methods));
    vector_foreach (method, &methods) {
        struct method_row row;
        uint32_t token;
        TRY(metadata_method(metadata, *method, &row));
        if (strncmp(row.name, prefix, strlen(prefix)) != 0 || strcmp(row.name + strlen(prefix), name) != 0)
            continue;
        TRY(read_getter(runtime, owner->module, row.rva, &token));
        vector_foreach (member, &members->all) {
            bool is_same;
            TRY(is_same_field(runtime, owner, token, member, &is_same));
            *found = is_same ? member : *found;
        }
        return *found ? NULL
                      : error_new(ERROR_NOT_FOUND, "%s.%s is computed by code, which clrlens never runs",
                                  owner->name, name);
    }
    return NULL;
}

static struct error *find_in_class(struct runtime *runtime, const struct type_members *members,
                                   const struct exact_type *owner, const char *name,
                                   const struct member **found)
{
    CLEANUP(text_deinit) struct text source_name = {0};
    vector_foreach (member, &members->all) {
        source_name.length = 0;
        member_source_name_append(member->name, &source_name);
        if (member->owner == owner &&
            (strcmp(member->name, name) == 0 || (!*found && strcmp(text_string(&source_name), name) == 0)))
            *found = member;
    }
    return *found ? NULL : find_by_getter(runtime, members, owner, name, found);
}

static struct error *with_list_of_fields(const struct type_members *members, struct error *cause)
{
    CLEANUP(error_cleanup) struct error *error = cause;
    if (error->code != ERROR_NOT_FOUND || !members->all.count)
        return TAKE(error);
    CLEANUP(text_deinit) struct text list = {0};
    for (size_t i = 0; i < MIN(members->all.count, MAX_LISTED); i++) {
        text_append(&list, i ? ", " : "");
        member_source_name_append(members->all.items[i].name, &list);
    }
    return error_new(ERROR_NOT_FOUND, "%s. Its fields are %s%s", error->message, text_string(&list),
                     members->all.count > MAX_LISTED ? ", ..." : "");
}

struct error *member_by_source_name(struct runtime *runtime, const struct exact_type *type, const char *name,
                                    const struct member **member)
{
    const struct type_members *members;
    *member = NULL;
    TRY(type_members(runtime, type, &members)); // which has found the base classes free of cycles
    const char *type_name = type->name;
    for (const struct exact_type *owner = type; owner && !*member;) {
        struct error *error = find_in_class(runtime, members, owner, name, member);
        if (error)
            return with_list_of_fields(members, error);
        TRY(exact_type_parent(runtime, owner, &owner));
    }
    return *member ? NULL
                   : with_list_of_fields(
                         members,
                         error_new(ERROR_NOT_FOUND, "%s has no field or property named %s", type_name, name));
}
