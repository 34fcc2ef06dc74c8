#include "image/metadata_rows.h"

#include "base/cleanup.h"

enum { TYPE_FLAGS = 0, TYPE_NAME = 1, TYPE_NAMESPACE = 2, TYPE_METHODS = 5 };
enum { METHOD_RVA = 0, METHOD_IMPL_FLAGS = 1, METHOD_NAME = 3, METHOD_SIGNATURE = 4, METHOD_PARAMS = 5 };
enum { PARAM_POSITION = 1, PARAM_NAME = 2, STANDALONE_SIGNATURE = 0 };
enum { NESTED_INNER = 0, NESTED_OUTER = 1 };
enum { GENERIC_PARAM_POSITION = 0, GENERIC_PARAM_NAME = 3, ASSEMBLY_NAME = 7, POINTER_TARGET = 0 };
enum { VISIBILITY_MASK = 0x7, FIRST_NESTED_VISIBILITY = 2, IMPL_NO_OPTIMIZATION = 0x40 };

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
