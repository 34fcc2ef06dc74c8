#include "image/metadata_rows.h"

#include "base/cleanup.h"

enum { TYPE_FLAGS = 0, TYPE_NAME = 1, TYPE_NAMESPACE = 2, TYPE_FIELDS = 4, TYPE_METHODS = 5 };
enum { TYPE_IS_INTERFACE = 0x20, TYPE_IS_ABSTRACT = 0x80, TYPE_IS_SEALED = 0x100 };
enum {
    METHOD_RVA = 0,
    METHOD_IMPL_FLAGS = 1,
    METHOD_FLAGS = 2,
    METHOD_NAME = 3,
    METHOD_SIGNATURE = 4,
    METHOD_PARAMS = 5
};
enum { PARAM_POSITION = 1, PARAM_NAME = 2, STANDALONE_SIGNATURE = 0 };
enum { MEMBER_REF_PARENT = 0, MEMBER_NAME = 1, MEMBER_SIGNATURE = 2 }; // a Field has the last two as well
enum { TYPE_REF_SCOPE = 0, TYPE_SPEC_SIGNATURE = 0, METHOD_SPEC_METHOD = 0, METHOD_SPEC_ARGUMENTS = 1 };
enum { MODULE_REF_NAME = 0, ASSEMBLY_REF_NAME = 6 };
enum { NESTED_INNER = 0, NESTED_OUTER = 1 };
enum { GENERIC_PARAM_POSITION = 0, GENERIC_PARAM_NAME = 3, ASSEMBLY_NAME = 7, POINTER_TARGET = 0 };
enum { VISIBILITY_MASK = 0x7, FIRST_NESTED_VISIBILITY = 2, IMPL_NO_OPTIMIZATION = 0x40, IS_ABSTRACT = 0x400 };

static struct error *expect_table(uint32_t token, enum metadata_table table)
{
    return token_table(token) == table
               ? NULL
               : error_new(ERROR_BAD_DATA, "token 0x%08x is of the wrong kind", token);
}

struct error *metadata_type(const struct metadata *metadata, uint32_t token, struct type_row *type)
{
    if (token_table(token) != TABLE_TYPE_REF)
        TRY(expect_table(token, TABLE_TYPE_DEF));
    TRY(metadata_string(metadata, token, TYPE_NAMESPACE, &type->name_space));
    return metadata_string(metadata, token, TYPE_NAME, &type->name);
}

struct error *metadata_type_nature(const struct metadata *metadata, uint32_t token, enum type_nature *nature)
{
    uint32_t flags;
    TRY(expect_table(token, TABLE_TYPE_DEF));
    TRY(metadata_cell(metadata, token, TYPE_FLAGS, &flags));
    bool is_abstract = (flags & TYPE_IS_ABSTRACT) && !(flags & TYPE_IS_SEALED);
    *nature = flags & TYPE_IS_INTERFACE ? TYPE_INTERFACE : is_abstract ? TYPE_ABSTRACT : TYPE_PLAIN;
    return NULL;
}

struct error *metadata_enclosing_type(const struct metadata *metadata, uint32_t token, uint32_t *enclosing)
{
    *enclosing = 0;
    uint32_t flags;
    TRY(expect_table(token, TABLE_TYPE_DEF));
    TRY(metadata_cell(metadata, token, TYPE_FLAGS, &flags));
    if ((flags & VISIBILITY_MASK) < FIRST_NESTED_VISIBILITY)
        return NULL;
    // A table that is still being written may be unsorted; then the search takes one row at a time.
    bool sorted = metadata->sorted >> TABLE_NESTED_CLASS & 1;
    uint32_t low = 1;
    uint32_t high = metadata->tables[TABLE_NESTED_CLASS].count;
    while (low <= high) {
        uint32_t row = sorted ? low + (high - low) / 2 : low;
        uint32_t inner;
        TRY(metadata_cell(metadata, make_token(TABLE_NESTED_CLASS, row), NESTED_INNER, &inner));
        if (inner == token_row(token)) {
            TRY(metadata_cell(metadata, make_token(TABLE_NESTED_CLASS, row), NESTED_OUTER, enclosing));
            *enclosing = make_token(TABLE_TYPE_DEF, *enclosing);
            return NULL;
        }
        if (sorted && inner > token_row(token))
            high = row - 1;
        else
            low = row + 1;
    }
    return error_new(ERROR_BAD_DATA, "the metadata does not say what encloses type 0x%08x", token);
}

// A row owns a run of another table's rows, which ends where the next row's run begins. Members that
// were defined out of order are listed through a table of pointers.
struct member_list {
    enum metadata_table owners;
    unsigned column;
    enum metadata_table pointers;
    enum metadata_table members;
};

static const struct member_list type_fields = {TABLE_TYPE_DEF, TYPE_FIELDS, TABLE_FIELD_PTR, TABLE_FIELD};
static const struct member_list type_methods = {TABLE_TYPE_DEF, TYPE_METHODS, TABLE_METHOD_PTR,
                                                TABLE_METHOD_DEF};
static const struct member_list method_parameters = {TABLE_METHOD_DEF, METHOD_PARAMS, TABLE_PARAM_PTR,
                                                     TABLE_PARAM};

static struct error *list_members(const struct metadata *metadata, const struct member_list *list,
                                  uint32_t owner, token_list *members)
{
    bool indirect = metadata->tables[list->pointers].count != 0;
    uint32_t limit = metadata->tables[indirect ? list->pointers : list->members].count + 1;
    uint32_t first;
    uint32_t end = limit;
    TRY(expect_table(owner, list->owners));
    TRY(metadata_cell(metadata, owner, list->column, &first));
    if (token_row(owner) < metadata->tables[list->owners].count)
        TRY(metadata_cell(metadata, owner + 1, list->column, &end));
    for (uint32_t position = first; position < end && position < limit; position++) {
        uint32_t row = position;
        if (indirect)
            TRY(metadata_cell(metadata, make_token(list->pointers, position), POINTER_TARGET, &row));
        TRY(vector_push(members, make_token(list->members, row)));
    }
    return NULL;
}

struct error *metadata_type_methods(const struct metadata *metadata, uint32_t token, token_list *methods)
{
    return list_members(metadata, &type_methods, token, methods);
}

struct error *metadata_type_fields(const struct metadata *metadata, uint32_t token, token_list *fields)
{
    return list_members(metadata, &type_fields, token, fields);
}

struct error *metadata_parameter_name(const struct metadata *metadata, uint32_t method_token,
                                      uint32_t position, const char **name)
{
    *name = NULL;
    CLEANUP(vector_deinit) token_list parameters = {0};
    TRY(list_members(metadata, &method_parameters, method_token, &parameters));
    vector_foreach (parameter, &parameters) {
        uint32_t found;
        TRY(metadata_cell(metadata, *parameter, PARAM_POSITION, &found));
        if (found != position)
            continue;
        const char *text;
        TRY(metadata_string(metadata, *parameter, PARAM_NAME, &text));
        *name = text[0] ? text : NULL;
        break;
    }
    return NULL;
}

struct error *metadata_standalone_signature(const struct metadata *metadata, uint32_t token,
                                            struct span *signature)
{
    TRY(expect_table(token, TABLE_STANDALONE_SIG));
    return metadata_blob(metadata, token, STANDALONE_SIGNATURE, signature);
}

struct error *metadata_method(const struct metadata *metadata, uint32_t token, struct method_row *method)
{
    uint32_t flags;
    TRY(expect_table(token, TABLE_METHOD_DEF));
    TRY(metadata_cell(metadata, token, METHOD_IMPL_FLAGS, &flags));
    TRY(metadata_cell(metadata, token, METHOD_RVA, &method->rva));
    method->no_optimization = flags & IMPL_NO_OPTIMIZATION;
    TRY(metadata_cell(metadata, token, METHOD_FLAGS, &flags));
    method->is_abstract = flags & IS_ABSTRACT;
    TRY(metadata_string(metadata, token, METHOD_NAME, &method->name));
    return metadata_blob(metadata, token, METHOD_SIGNATURE, &method->signature);
}

struct error *metadata_generic_parameter(const struct metadata *metadata, uint32_t token,
                                         struct generic_parameter_row *parameter)
{
    TRY(expect_table(token, TABLE_GENERIC_PARAM));
    TRY(metadata_cell(metadata, token, GENERIC_PARAM_POSITION, &parameter->position));
    return metadata_string(metadata, token, GENERIC_PARAM_NAME, &parameter->name);
}

struct error *metadata_assembly_name(const struct metadata *metadata, const char **name)
{
    return metadata_string(metadata, make_token(TABLE_ASSEMBLY, 1), ASSEMBLY_NAME, name);
}

static struct error *find_position(const struct metadata *metadata, const struct member_list *list,
                                   uint32_t member, uint32_t *position)
{
    uint32_t count = metadata->tables[list->pointers].count;
    *position = count ? 0 : token_row(member);
    for (uint32_t i = 1; i <= count && !*position; i++) {
        uint32_t row;
        TRY(metadata_cell(metadata, make_token(list->pointers, i), POINTER_TARGET, &row));
        if (row == token_row(member))
            *position = i;
    }
    return NULL;
}

// The owner is the last row whose run begins at or before the member.
static struct error *find_owner(const struct metadata *metadata, const struct member_list *list,
                                uint32_t member, uint32_t *owner)
{
    uint32_t position;
    TRY(find_position(metadata, list, member, &position));
    uint32_t low = 0;
    uint32_t high = metadata->tables[list->owners].count;
    while (low < high) {
        uint32_t row = high - (high - low) / 2;
        uint32_t first;
        TRY(metadata_cell(metadata, make_token(list->owners, row), list->column, &first));
        if (first <= position)
            low = row;
        else
            high = row - 1;
    }
    *owner = make_token(list->owners, low);
    return low ? NULL : error_new(ERROR_BAD_DATA, "the metadata does not say which type has 0x%08x", member);
}

// A coded index has its table's place in `tables` in its low bits, and the row above them.
static struct error *read_coded(const struct metadata *metadata, uint32_t token, unsigned column,
                                const enum metadata_table *tables, uint32_t count, uint32_t *result)
{
    uint32_t tags = 2;
    while (tags < count)
        tags *= 2;
    uint32_t coded;
    TRY(metadata_cell(metadata, token, column, &coded));
    if (coded % tags >= count || token_table(coded / tags))
        return error_new(ERROR_BAD_DATA, "the row of token 0x%08x refers to no table", token);
    *result = make_token(tables[coded % tags], coded / tags);
    return NULL;
}

struct error *metadata_member(const struct metadata *metadata, uint32_t token, struct member_row *member)
{
    static const enum metadata_table parents[] = {TABLE_TYPE_DEF, TABLE_TYPE_REF, TABLE_MODULE_REF,
                                                  TABLE_METHOD_DEF, TABLE_TYPE_SPEC};
    bool is_method = token_table(token) == TABLE_METHOD_DEF;
    if (!is_method && token_table(token) != TABLE_FIELD)
        TRY(expect_table(token, TABLE_MEMBER_REF));
    TRY(metadata_string(metadata, token, is_method ? METHOD_NAME : MEMBER_NAME, &member->name));
    TRY(metadata_blob(metadata, token, is_method ? METHOD_SIGNATURE : MEMBER_SIGNATURE, &member->signature));
    if (token_table(token) != TABLE_MEMBER_REF)
        return find_owner(metadata, is_method ? &type_methods : &type_fields, token, &member->owner);
    TRY(read_coded(metadata, token, MEMBER_REF_PARENT, parents, COUNT_OF(parents), &member->owner));
    // A call with variable arguments refers to the method that it extends.
    if (token_table(member->owner) == TABLE_METHOD_DEF)
        return find_owner(metadata, &type_methods, member->owner, &member->owner);
    return NULL;
}

struct error *metadata_type_scope(const struct metadata *metadata, uint32_t token, uint32_t *scope)
{
    static const enum metadata_table scopes[] = {TABLE_MODULE, TABLE_MODULE_REF, TABLE_ASSEMBLY_REF,
                                                 TABLE_TYPE_REF};
    if (token_table(token) != TABLE_TYPE_REF)
        return metadata_enclosing_type(metadata, token, scope);
    return read_coded(metadata, token, TYPE_REF_SCOPE, scopes, COUNT_OF(scopes), scope);
}

struct error *metadata_scope_name(const struct metadata *metadata, uint32_t token, const char **name)
{
    if (token_table(token) == TABLE_MODULE_REF)
        return metadata_string(metadata, token, MODULE_REF_NAME, name);
    TRY(expect_table(token, TABLE_ASSEMBLY_REF));
    return metadata_string(metadata, token, ASSEMBLY_REF_NAME, name);
}

struct error *metadata_type_spec(const struct metadata *metadata, uint32_t token, struct span *signature)
{
    TRY(expect_table(token, TABLE_TYPE_SPEC));
    return metadata_blob(metadata, token, TYPE_SPEC_SIGNATURE, signature);
}

struct error *metadata_method_spec(const struct metadata *metadata, uint32_t token, uint32_t *method,
                                   struct span *arguments)
{
    static const enum metadata_table methods[] = {TABLE_METHOD_DEF, TABLE_MEMBER_REF};
    TRY(expect_table(token, TABLE_METHOD_SPEC));
    TRY(read_coded(metadata, token, METHOD_SPEC_METHOD, methods, COUNT_OF(methods), method));
    return metadata_blob(metadata, token, METHOD_SPEC_ARGUMENTS, arguments);
}

struct error *metadata_user_string(const struct metadata *metadata, uint32_t token, struct span *units)
{
    struct cursor in = {.bytes = metadata->user_strings};
    cursor_seek(&in, token_row(token));
    *units = cursor_bytes(&in, cursor_compressed(&in));
    // A byte of flags ends it.
    units->size -= units->size % sizeof(uint16_t);
    return in.overrun || token_table(token) != USER_STRING_TOKENS
               ? error_new(ERROR_BAD_DATA, "the metadata has no string for token 0x%08x", token)
               : NULL;
}
