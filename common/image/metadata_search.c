#include "image/metadata_search.h"

enum { EXPORTED_NAME = 2, EXPORTED_NAMESPACE = 3, EXPORTED_IMPLEMENTATION = 4 };
enum { ATTRIBUTE_PARENT = 0, ATTRIBUTE_CONSTRUCTOR = 1, ATTRIBUTE_VALUE = 2, ATTRIBUTE_PROLOGUE_SIZE = 2 };
enum {
    LAYOUT_SIZE = 1,
    LAYOUT_PARENT = 2,
    CONSTANT_PARENT = 1,
    CONSTANT_VALUE = 2,
    RVA_VALUE = 0,
    RVA_FIELD = 1
};

// The widths of the coded indexes' tags, and the tags that matter here.
enum { IMPLEMENTATION_BITS = 2, IMPLEMENTATION_ASSEMBLY = 1 };
enum { HAS_ATTRIBUTE_BITS = 5, HAS_ATTRIBUTE_TYPE = 3, HAS_CONSTANT_BITS = 2 };
enum { CONSTRUCTOR_BITS = 3, CONSTRUCTOR_DEFINED = 2 };

static bool is_same_name(struct type_row a, struct type_row b)
{
    return strcmp(a.name, b.name) == 0 && strcmp(a.name_space, b.name_space) == 0;
}

// Moves `*token` on to the next row of its table that has `key` in `column`, or to zero. Begin with row zero.
static struct error *next_row(const struct metadata *metadata, unsigned column, uint32_t key, uint32_t *token)
{
    enum metadata_table table = token_table(*token);
    bool is_sorted = metadata->sorted >> table & 1;
    uint32_t row = token_row(*token) + 1;
    uint32_t cell;
    for (uint32_t end = metadata->tables[table].count + 1; is_sorted && row < end;) {
        uint32_t middle = row + (end - row) / 2;
        TRY(metadata_cell(metadata, make_token(table, middle), column, &cell));
        if (cell < key)
            row = middle + 1;
        else
            end = middle;
    }
    for (; row <= metadata->tables[table].count; row++) {
        *token = make_token(table, row);
        TRY(metadata_cell(metadata, *token, column, &cell));
        if (cell == key)
            return NULL;
        if (is_sorted)
            break;
    }
    *token = 0;
    return NULL;
}

struct error *metadata_find_type(const struct metadata *metadata, struct type_row name, uint32_t enclosing,
                                 uint32_t *token)
{
    for (uint32_t row = 1; row <= metadata->tables[TABLE_TYPE_DEF].count; row++) {
        struct type_row type;
        uint32_t outer;
        *token = make_token(TABLE_TYPE_DEF, row);
        TRY(metadata_type(metadata, *token, &type));
        if (!is_same_name(type, name))
            continue;
        TRY(metadata_enclosing_type(metadata, *token, &outer));
        if (outer == enclosing)
            return NULL;
    }
    *token = 0;
    return NULL;
}

struct error *metadata_find_forwarder(const struct metadata *metadata, struct type_row name,
                                      uint32_t *assembly)
{
    *assembly = 0;
    for (uint32_t row = 1; row <= metadata->tables[TABLE_EXPORTED_TYPE].count && !*assembly; row++) {
        uint32_t token = make_token(TABLE_EXPORTED_TYPE, row);
        struct type_row type;
        uint32_t place;
        TRY(metadata_string(metadata, token, EXPORTED_NAME, &type.name));
        TRY(metadata_string(metadata, token, EXPORTED_NAMESPACE, &type.name_space));
        TRY(metadata_cell(metadata, token, EXPORTED_IMPLEMENTATION, &place));
        if (is_same_name(type, name) && place % (1U << IMPLEMENTATION_BITS) == IMPLEMENTATION_ASSEMBLY)
            *assembly = make_token(TABLE_ASSEMBLY_REF, token_row(place >> IMPLEMENTATION_BITS));
    }
    return NULL;
}

static struct error *attribute_is(const struct metadata *metadata, uint32_t attribute, struct type_row name,
                                  bool *is_it)
{
    uint32_t coded;
    struct member_row constructor;
    struct type_row type;
    TRY(metadata_cell(metadata, attribute, ATTRIBUTE_CONSTRUCTOR, &coded));
    enum metadata_table table =
        coded % (1U << CONSTRUCTOR_BITS) == CONSTRUCTOR_DEFINED ? TABLE_METHOD_DEF : TABLE_MEMBER_REF;
    TRY(metadata_member(metadata, make_token(table, token_row(coded >> CONSTRUCTOR_BITS)), &constructor));
    *is_it = false;
    if (token_table(constructor.owner) == TABLE_TYPE_SPEC) // a generic attribute
        return NULL;
    TRY(metadata_type(metadata, constructor.owner, &type));
    *is_it = is_same_name(type, name);
    return NULL;
}

struct error *metadata_type_attribute(const struct metadata *metadata, uint32_t token, struct type_row name,
                                      struct span *arguments)
{
    *arguments = (struct span){0};
    uint32_t row = make_token(TABLE_CUSTOM_ATTRIBUTE, 0);
    for (bool is_found = false; !is_found;) {
        TRY(next_row(metadata, ATTRIBUTE_PARENT, token_row(token) << HAS_ATTRIBUTE_BITS | HAS_ATTRIBUTE_TYPE,
                     &row));
        if (!row)
            return NULL;
        TRY(attribute_is(metadata, row, name, &is_found));
    }
    TRY(metadata_blob(metadata, row, ATTRIBUTE_VALUE, arguments));
    if (arguments->size >= ATTRIBUTE_PROLOGUE_SIZE)
        *arguments = (struct span){arguments->data + ATTRIBUTE_PROLOGUE_SIZE,
                                   arguments->size - ATTRIBUTE_PROLOGUE_SIZE};
    return NULL;
}

struct error *metadata_type_size(const struct metadata *metadata, uint32_t token, uint32_t *size)
{
    *size = 0;
    uint32_t row = make_token(TABLE_CLASS_LAYOUT, 0);
    TRY(next_row(metadata, LAYOUT_PARENT, token_row(token), &row));
    return row ? metadata_cell(metadata, row, LAYOUT_SIZE, size) : NULL;
}

struct error *metadata_field_constant(const struct metadata *metadata, uint32_t token, struct span *value)
{
    *value = (struct span){0};
    uint32_t row = make_token(TABLE_CONSTANT, 0);
    TRY(next_row(metadata, CONSTANT_PARENT, token_row(token) << HAS_CONSTANT_BITS, &row));
    return row ? metadata_blob(metadata, row, CONSTANT_VALUE, value) : NULL;
}

struct error *metadata_field_rva(const struct metadata *metadata, uint32_t token, uint32_t *rva)
{
    *rva = 0;
    uint32_t row = make_token(TABLE_FIELD_RVA, 0);
    TRY(next_row(metadata, RVA_FIELD, token_row(token), &row));
    return row ? metadata_cell(metadata, row, RVA_VALUE, rva) : NULL;
}
