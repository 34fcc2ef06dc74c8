#include "analysis/il_names.h"

#include "analysis/parameter_list.h"
#include "analysis/type_name.h"
#include "base/cleanup.h"
#include "image/string_literal.h"

enum { CONVENTION_MASK = 0xf, CONVENTION_FIELD = 0x6, CONVENTION_LOCALS = 0x7, CONVENTION_ARGUMENTS = 0xa };
enum { CONVENTION_GENERIC = 0x10, CONVENTION_HAS_THIS = 0x20, MAX_RANK = 32 };

struct printer {
    const struct metadata *metadata;
    struct text *text;
    char nesting;
};

static struct error *print_type(const struct printer *printer, struct cursor *in, unsigned depth);

static struct error *damaged(void)
{
    return error_new(ERROR_BAD_DATA, "a signature is damaged");
}

static const char *primitive_name(unsigned element)
{
    static const char *const names[] = {
        [ELEMENT_VOID] = "void",
        [ELEMENT_BOOLEAN] = "bool",
        [ELEMENT_CHAR] = "char",
        [ELEMENT_I1] = "int8",
        [ELEMENT_U1] = "uint8",
        [ELEMENT_I2] = "int16",
        [ELEMENT_U2] = "uint16",
        [ELEMENT_I4] = "int32",
        [ELEMENT_U4] = "uint32",
        [ELEMENT_I8] = "int64",
        [ELEMENT_U8] = "uint64",
        [ELEMENT_R4] = "float32",
        [ELEMENT_R8] = "float64",
        [ELEMENT_STRING] = "string",
        [ELEMENT_TYPED_BY_REF] = "typedref",
        [ELEMENT_NATIVE_INT] = "native int",
        [ELEMENT_NATIVE_UINT] = "native uint",
        [ELEMENT_OBJECT] = "object",
    };
    return element < COUNT_OF(names) ? names[element] : NULL;
}

static struct error *print_scope(const struct printer *printer, uint32_t token)
{
    const char *name;
    TRY(metadata_scope_name(printer->metadata, token, &name));
    text_printf(printer->text, "[%s%s]", token_table(token) == TABLE_MODULE_REF ? ".module " : "", name);
    return NULL;
}

// As in SOS, only a type inside a signature has its assembly before it.
static struct error *print_type_token(const struct printer *printer, uint32_t token, bool with_scope,
                                      unsigned depth)
{
    TRY(name_check_limits(printer->text, depth));
    if (token_table(token) == TABLE_TYPE_SPEC) {
        struct cursor in = {0};
        TRY(metadata_type_spec(printer->metadata, token, &in.bytes));
        return print_type(printer, &in, depth + 1);
    }
    struct type_row row;
    uint32_t scope;
    TRY(metadata_type(printer->metadata, token, &row));
    TRY(metadata_type_scope(printer->metadata, token, &scope));
    if (token_table(scope) == token_table(token)) {
        TRY(print_type_token(printer, scope, with_scope, depth + 1));
        text_append_char(printer->text, printer->nesting);
    } else if (with_scope && token_table(scope) != TABLE_MODULE) {
        TRY(print_scope(printer, scope));
    }
    text_printf(printer->text, "%s%s%s", row.name_space, row.name_space[0] ? "." : "", row.name);
    return NULL;
}

static struct error *print_coded_type(const struct printer *printer, uint32_t coded, unsigned depth)
{
    static const enum metadata_table tables[] = {TABLE_TYPE_DEF, TABLE_TYPE_REF, TABLE_TYPE_SPEC,
                                                 TABLE_MODULE};
    uint32_t row = coded / COUNT_OF(tables);
    if (!row || token_table(row))
        return damaged();
    return print_type_token(printer, make_token(tables[coded % COUNT_OF(tables)], row), true, depth);
}

static struct error *print_types(const struct printer *printer, struct cursor *in, uint32_t count,
                                 const char brackets[2], unsigned depth)
{
    text_append_char(printer->text, brackets[0]);
    for (uint32_t i = 0; i < count; i++) {
        text_append(printer->text, i ? "," : "");
        TRY(print_type(printer, in, depth + 1));
    }
    text_append_char(printer->text, brackets[1]);
    return in->overrun ? damaged() : NULL;
}

// Reads a method's signature up to its parameters. A member's name tells how it is called, so as in SOS
// the convention is for signatures without one.
static struct error *print_result(const struct printer *printer, struct cursor *in, bool with_convention,
                                  uint32_t *parameter_count, unsigned depth)
{
    static const char *const conventions[CONVENTION_MASK + 1] = {
        "",        "unmanaged cdecl ",   "unmanaged stdcall ", "unmanaged thiscall ", "unmanaged fastcall ",
        "vararg ", [0x9] = "unmanaged ",
    };
    uint8_t flags = cursor_u8(in);
    const char *convention = conventions[flags & CONVENTION_MASK];
    if (!convention)
        return damaged();
    if (with_convention)
        text_printf(printer->text, "%s%s", flags & CONVENTION_HAS_THIS ? "instance " : "", convention);
    if (flags & CONVENTION_GENERIC)
        cursor_compressed(in);
    *parameter_count = cursor_compressed(in);
    return print_type(printer, in, depth + 1);
}

static struct error *print_call(const struct printer *printer, struct cursor *in, const char *name,
                                unsigned depth)
{
    uint32_t count = 0;
    TRY(print_result(printer, in, true, &count, depth));
    text_append(printer->text, name);
    return print_types(printer, in, count, "()", depth);
}

// The sizes and lower bounds are left out: they are no part of the type at run time.
static struct error *print_array_shape(const struct printer *printer, struct cursor *in)
{
    uint32_t rank = cursor_compressed(in);
    for (int list = 0; list < 2; list++) {
        for (uint32_t left = cursor_compressed(in); left && !in->overrun; left--)
            cursor_compressed(in);
    }
    if (!rank || rank > MAX_RANK)
        return damaged();
    text_append(printer->text, rank == 1 ? "[..." : "[");
    for (uint32_t i = 1; i < rank; i++)
        text_append_char(printer->text, ',');
    text_append_char(printer->text, ']');
    return NULL;
}

static struct error *print_modified(const struct printer *printer, struct cursor *in, const char *keyword,
                                    unsigned depth)
{
    uint32_t modifier = cursor_compressed(in);
    TRY(print_type(printer, in, depth + 1));
    text_printf(printer->text, " %s(", keyword);
    TRY(print_coded_type(printer, modifier, depth + 1));
    text_append_char(printer->text, ')');
    return NULL;
}

static struct error *print_suffixed(const struct printer *printer, struct cursor *in, const char *suffix,
                                    unsigned depth)
{
    TRY(print_type(printer, in, depth + 1));
    text_append(printer->text, suffix);
    return NULL;
}

static struct error *print_element(const struct printer *printer, struct cursor *in, unsigned depth)
{
    uint8_t element = cursor_u8(in);
    switch (element) {
    case ELEMENT_CLASS:
    case ELEMENT_VALUE_TYPE:
        text_append(printer->text, element == ELEMENT_CLASS ? "class " : "valuetype ");
        return print_coded_type(printer, cursor_compressed(in), depth + 1);
    case ELEMENT_POINTER:
        return print_suffixed(printer, in, "*", depth);
    case ELEMENT_BY_REF:
        return print_suffixed(printer, in, "&", depth);
    case ELEMENT_VECTOR:
        return print_suffixed(printer, in, "[]", depth);
    case ELEMENT_PINNED:
        return print_suffixed(printer, in, " pinned", depth);
    case ELEMENT_ARRAY:
        TRY(print_type(printer, in, depth + 1));
        return print_array_shape(printer, in);
    case ELEMENT_TYPE_VARIABLE:
    case ELEMENT_METHOD_VARIABLE:
        text_printf(printer->text, "%s%u", element == ELEMENT_TYPE_VARIABLE ? "!" : "!!",
                    cursor_compressed(in));
        return NULL;
    case ELEMENT_GENERIC_INSTANCE:
        TRY(print_type(printer, in, depth + 1));
        return print_types(printer, in, cursor_compressed(in), "<>", depth);
    case ELEMENT_FUNCTION_POINTER:
        text_append(printer->text, "method ");
        return print_call(printer, in, " *", depth);
    case ELEMENT_REQUIRED_MODIFIER:
        return print_modified(printer, in, "modreq", depth);
    case ELEMENT_OPTIONAL_MODIFIER:
        return print_modified(printer, in, "modopt", depth);
    case ELEMENT_SENTINEL:
        text_append(printer->text, "...,");
        return print_type(printer, in, depth + 1);
    default:
        if (!primitive_name(element))
            return damaged();
        text_append(printer->text, primitive_name(element));
        return NULL;
    }
}

static struct error *print_type(const struct printer *printer, struct cursor *in, unsigned depth)
{
    TRY(name_check_limits(printer->text, depth));
    TRY(print_element(printer, in, depth));
    return in->overrun ? damaged() : text_error(printer->text);
}

// `arguments` is the signature of a generic method's instantiation, or NULL.
static struct error *print_member(const struct printer *printer, uint32_t token, struct cursor *arguments)
{
    struct member_row member;
    TRY(metadata_member(printer->metadata, token, &member));
    struct cursor in = {.bytes = member.signature};
    bool is_field = member.signature.size && member.signature.data[0] == CONVENTION_FIELD;
    uint32_t count = 0;
    cursor_skip(&in, is_field);
    TRY(is_field ? print_type(printer, &in, 0) : print_result(printer, &in, false, &count, 0));
    text_append_char(printer->text, ' ');
    TRY(token_table(member.owner) == TABLE_MODULE_REF ? print_scope(printer, member.owner)
                                                      : print_type_token(printer, member.owner, false, 0));
    text_printf(printer->text, "::%s", member.name);
    if (arguments)
        TRY(cursor_u8(arguments) == CONVENTION_ARGUMENTS
                ? print_types(printer, arguments, cursor_compressed(arguments), "<>", 0)
                : damaged());
    return is_field ? NULL : print_types(printer, &in, count, "()", 0);
}

static struct error *print_token(const struct printer *printer, uint32_t token)
{
    struct cursor in = {0};
    switch (token_table(token)) {
    case TABLE_TYPE_DEF:
    case TABLE_TYPE_REF:
    case TABLE_TYPE_SPEC:
        return print_type_token(printer, token, false, 0);
    case TABLE_METHOD_SPEC:
        TRY(metadata_method_spec(printer->metadata, token, &token, &in.bytes));
        return print_member(printer, token, &in);
    case TABLE_STANDALONE_SIG:
        TRY(metadata_standalone_signature(printer->metadata, token, &in.bytes));
        return print_call(printer, &in, "", 0);
    case USER_STRING_TOKENS:
        TRY(metadata_user_string(printer->metadata, token, &in.bytes));
        string_literal_append(printer->text, in.bytes);
        return NULL;
    default:
        return print_member(printer, token, NULL);
    }
}

struct error *il_token_append(const struct metadata *metadata, uint32_t token, struct text *text)
{
    TRY(print_token(&(struct printer){metadata, text, NESTING_IL}, token));
    return text_error(text);
}

struct error *il_type_token_append(const struct metadata *metadata, uint32_t token, enum nesting_mark mark,
                                   struct text *text)
{
    TRY(print_type_token(&(struct printer){metadata, text, (char)mark}, token, false, 0));
    return text_error(text);
}

struct error *il_type_append(const struct metadata *metadata, struct cursor *in, struct text *text)
{
    return print_type(&(struct printer){metadata, text, NESTING_IL}, in, 0);
}

struct error *il_locals_open(const struct metadata *metadata, uint32_t token, struct cursor *types,
                             uint32_t *count)
{
    *types = (struct cursor){0};
    TRY(metadata_standalone_signature(metadata, token, &types->bytes));
    bool is_locals = cursor_u8(types) == CONVENTION_LOCALS;
    *count = cursor_compressed(types);
    return is_locals && !types->overrun && *count <= UINT16_MAX ? NULL : damaged();
}
