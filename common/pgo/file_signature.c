// The runtime's oldest notation for signatures: instance int32  (class System.String,unsigned int8&)
#include "pgo/file_names.h"

#include "analysis/parameter_list.h"
#include "analysis/type_name.h"
#include "base/cleanup.h"
#include "contracts/ecma_metadata.h"

enum { CONVENTION_MASK = 0xf, CONVENTION_GENERIC = 0x10, CONVENTION_INSTANCE = 0x20, MAX_RANK = 32 };

struct printer {
    struct runtime *runtime;
    uint64_t module;
    struct cursor in;
    struct text *text;
    bool is_awaited;
};

static struct error *print_type(struct printer *printer, unsigned depth);

static struct error *damaged(void)
{
    return error_new(ERROR_BAD_DATA, "a method's signature is damaged");
}

static struct error *print_token(struct printer *printer, const char *before, const char *after)
{
    const struct metadata *metadata;
    struct type_row row;
    TRY(module_metadata(printer->runtime, printer->module, &metadata));
    TRY(metadata_type(metadata, signature_type_token(&printer->in), &row));
    text_printf(printer->text, "%s%s%s%s%s", before, row.name_space, row.name_space[0] ? "." : "", row.name,
                after);
    return NULL;
}

static struct error *print_list(struct printer *printer, uint32_t count, const char brackets[2],
                                unsigned depth)
{
    text_append_char(printer->text, brackets[0]);
    for (uint32_t i = 0; i < count; i++) {
        text_append(printer->text, i ? "," : "");
        TRY(print_type(printer, depth + 1));
    }
    text_append_char(printer->text, brackets[1]);
    return NULL;
}

// With runtime async, the form of a method that is awaited returns what its declared task holds.
static struct error *print_awaited(struct printer *printer)
{
    struct cursor *in = &printer->in;
    bool has_result = cursor_u8(in) == ELEMENT_GENERIC_INSTANCE;
    cursor_skip(in, has_result);
    signature_type_token(in);
    if (has_result)
        return cursor_compressed(in) == 1 ? print_type(printer, 1) : damaged();
    text_append(printer->text, "void");
    return NULL;
}

static struct error *print_method(struct printer *printer, const char *gap, unsigned depth)
{
    static const char *const conventions[CONVENTION_MASK + 1] = {
        NULL,     "unmanaged cdecl ", "unmanaged stdcall ", "unmanaged thiscall ", "unmanaged fastcall ",
        "vararg "};
    uint8_t flags = cursor_u8(&printer->in);
    const char *convention = conventions[flags & CONVENTION_MASK];
    text_printf(printer->text, "%s%s%s", flags & CONVENTION_INSTANCE ? "instance " : "",
                flags & CONVENTION_GENERIC ? "generic " : "", convention ? convention : "");
    if (flags & CONVENTION_GENERIC)
        cursor_compressed(&printer->in);
    uint32_t count = cursor_compressed(&printer->in);
    TRY(printer->is_awaited && !depth ? print_awaited(printer) : print_type(printer, depth + 1));
    text_append(printer->text, gap);
    return print_list(printer, count, "()", depth);
}

static struct error *print_around(struct printer *printer, uint8_t element, unsigned depth)
{
    TRY(print_type(printer, depth + 1));
    struct type shape = {.element = element == ELEMENT_ARRAY ? ELEMENT_VECTOR : element,
                         .rank = element == ELEMENT_ARRAY ? signature_array_rank(&printer->in) : 1};
    if (shape.rank > MAX_RANK)
        return damaged();
    type_suffix_append(&shape, printer->text);
    return NULL;
}

static struct error *print_type(struct printer *printer, unsigned depth)
{
    static const char *const simple_names[] = {
        [ELEMENT_VOID] = "void",
        [ELEMENT_BOOLEAN] = "bool",
        [ELEMENT_CHAR] = "wchar",
        [ELEMENT_I1] = "int8",
        [ELEMENT_U1] = "unsigned int8",
        [ELEMENT_I2] = "int16",
        [ELEMENT_U2] = "unsigned int16",
        [ELEMENT_I4] = "int32",
        [ELEMENT_U4] = "unsigned int32",
        [ELEMENT_I8] = "int64",
        [ELEMENT_U8] = "unsigned int64",
        [ELEMENT_R4] = "float32",
        [ELEMENT_R8] = "float64",
        [ELEMENT_STRING] = "class System.String",
        [ELEMENT_TYPED_BY_REF] = "refany",
        [ELEMENT_NATIVE_INT] = "int",
        [ELEMENT_NATIVE_UINT] = "unsigned int",
        [ELEMENT_OBJECT] = "class System.Object",
    };
    TRY(name_check_limits(printer->text, depth));
    struct cursor *in = &printer->in;
    uint8_t element = cursor_u8(in);
    switch (element) {
    case ELEMENT_CLASS:
    case ELEMENT_VALUE_TYPE:
        return print_token(printer, element == ELEMENT_CLASS ? "class " : "value class ", "");
    case ELEMENT_REQUIRED_MODIFIER:
    case ELEMENT_OPTIONAL_MODIFIER:
        TRY(print_token(printer,
                        element == ELEMENT_REQUIRED_MODIFIER ? "required_modifier " : "optional_modifier ",
                        " "));
        return print_type(printer, depth + 1);
    case ELEMENT_HANDLE:
        text_append(printer->text, "class ");
        return type_name_append(printer->runtime, cursor_pointer(in), printer->text);
    case ELEMENT_POINTER:
    case ELEMENT_BY_REF:
    case ELEMENT_VECTOR:
    case ELEMENT_ARRAY:
        return print_around(printer, element, depth);
    case ELEMENT_TYPE_VARIABLE:
    case ELEMENT_METHOD_VARIABLE:
        text_printf(printer->text, "%s%u", element == ELEMENT_TYPE_VARIABLE ? "!" : "!!",
                    cursor_compressed(in));
        return NULL;
    case ELEMENT_GENERIC_INSTANCE:
        TRY(print_type(printer, depth + 1));
        return print_list(printer, cursor_compressed(in), "<>", depth);
    case ELEMENT_FUNCTION_POINTER:
        text_append(printer->text, "fnptr ");
        return print_method(printer, "", depth);
    default:
        if (element >= COUNT_OF(simple_names) || !simple_names[element])
            return damaged();
        text_append(printer->text, simple_names[element]);
        return NULL;
    }
}

// Of a method that is declared async, the awaited one has the code. Of any other, it is the thunk.
static struct error *find_whether_awaited(struct runtime *runtime, const struct method_desc *method,
                                          bool *is_awaited)
{
    enum { COLUMN_IMPLEMENTATION_FLAGS = 1, IS_DECLARED_ASYNC = 0x2000 };
    enum async_role role;
    TRY(method_async_role(runtime, method, &role));
    *is_awaited = role == ASYNC_BODY;
    if (role != ASYNC_THUNK)
        return NULL;
    const struct metadata *metadata;
    uint32_t flags;
    TRY(module_metadata(runtime, method->table.module, &metadata));
    TRY(metadata_cell(metadata, method->token, COLUMN_IMPLEMENTATION_FLAGS, &flags));
    *is_awaited = !(flags & IS_DECLARED_ASYNC);
    return NULL;
}

struct error *file_signature_append(struct runtime *runtime, const struct method_desc *method,
                                    struct text *text)
{
    struct printer printer = {runtime, method->table.module, {.model = runtime->model}, text};
    TRY(find_whether_awaited(runtime, method, &printer.is_awaited));
    TRY(method_signature(runtime, method, &printer.in.bytes));
    TRY(print_method(&printer, "  ", 0));
    return printer.in.overrun ? damaged() : NULL;
}
