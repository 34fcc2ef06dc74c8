#include "analysis/parameter_list.h"

#include "analysis/type_name.h"
#include "base/cleanup.h"
#include "contracts/ecma_metadata.h"

enum { CONVENTION_MASK = 0xf, CONVENTION_VARARG = 0x5, CONVENTION_GENERIC = 0x10, MAX_RANK = 32 };

struct printer {
    struct runtime *runtime;
    const struct signature_scope *scope;
    struct cursor in;
    struct text *text;
};

static struct error *print_type(struct printer *printer, unsigned depth);
static struct error *print_handle(struct printer *printer, uint64_t handle, unsigned depth);

static struct error *damaged(void)
{
    return error_new(ERROR_BAD_DATA, "a method's signature is damaged");
}

static const char *primitive_name(unsigned element)
{
    // SOS gives these two their namespace.
    if (element == ELEMENT_STRING || element == ELEMENT_OBJECT)
        return element == ELEMENT_STRING ? "System.String" : "System.Object";
    return element_type_name(element);
}

// Unlike the reflection form, this leaves out enclosing types.
static struct error *print_token(struct printer *printer, uint64_t module, uint32_t token)
{
    const struct metadata *metadata;
    struct type_row row;
    TRY(module_metadata(printer->runtime, module, &metadata));
    TRY(metadata_type(metadata, token, &row));
    text_append(printer->text, row.name_space);
    if (row.name_space[0])
        text_append_char(printer->text, '.');
    text_append(printer->text, row.name);
    return NULL;
}

static void print_suffix(struct printer *printer, unsigned element, uint32_t rank)
{
    if (element == ELEMENT_POINTER || element == ELEMENT_BY_REF) {
        text_append(printer->text, element == ELEMENT_POINTER ? "*" : " ByRef");
    } else if (element == ELEMENT_ARRAY || element == ELEMENT_VECTOR) {
        text_append_char(printer->text, '[');
        for (uint32_t i = 1; i < MIN(rank, MAX_RANK); i++)
            text_append_char(printer->text, ',');
        text_append_char(printer->text, ']');
    }
}

static struct error *print_handles(struct printer *printer, struct type_list list, uint32_t first,
                                   uint32_t end, const char *separator, unsigned depth)
{
    for (uint32_t i = first; i < end; i++) {
        uint64_t handle;
        TRY(type_list_get(printer->runtime, list, i, &handle));
        text_append(printer->text, i > first ? separator : "");
        TRY(print_handle(printer, handle, depth + 1));
    }
    return NULL;
}

static struct error *print_handle(struct printer *printer, uint64_t handle, unsigned depth)
{
    TRY(name_check_limits(printer->text, depth));
    struct type type;
    TRY(type_read(printer->runtime, handle, &type));
    if (primitive_name(type.element)) {
        text_append(printer->text, primitive_name(type.element));
    } else if (type.inner) {
        TRY(print_handle(printer, type.inner, depth + 1));
        print_suffix(printer, type.element, type.rank);
    } else if (type.element == ELEMENT_TYPE_VARIABLE || type.element == ELEMENT_METHOD_VARIABLE) {
        const struct metadata *metadata;
        struct generic_parameter_row row;
        TRY(module_metadata(printer->runtime, type.module, &metadata));
        TRY(metadata_generic_parameter(metadata, type.token, &row));
        text_printf(printer->text, "%s%u", type.element == ELEMENT_TYPE_VARIABLE ? "!" : "!!", row.position);
    } else if (type.element == ELEMENT_FUNCTION_POINTER) {
        TRY(print_handles(printer, type.arguments, 0, 1, "", depth));
        text_append(printer->text, " (");
        TRY(print_handles(printer, type.arguments, 1, type.arguments.count, ", ", depth));
        text_append_char(printer->text, ')');
    } else {
        TRY(print_token(printer, type.module, type.token));
        text_append(printer->text, type.arguments.count ? "<" : "");
        TRY(print_handles(printer, type.arguments, 0, type.arguments.count, ",", depth));
        text_append(printer->text, type.arguments.count ? ">" : "");
    }
    return NULL;
}

// A handle inside a signature stands for a token, so a generic type's arguments come separately.
static struct error *print_embedded_handle(struct printer *printer, unsigned depth)
{
    uint64_t handle = cursor_pointer(&printer->in);
    if (printer->in.overrun)
        return damaged();
    struct type type;
    TRY(type_read(printer->runtime, handle, &type));
    if (type.inner && type.element == ELEMENT_VALUE_TYPE)
        TRY(type_read(printer->runtime, type.inner, &type));
    if (type.inner || token_table(type.token) != TABLE_TYPE_DEF)
        return print_handle(printer, handle, depth);
    return print_token(printer, type.module, type.token);
}

static struct error *print_variable(struct printer *printer, struct type_list arguments, const char *prefix,
                                    unsigned depth)
{
    uint32_t index = cursor_compressed(&printer->in);
    if (index < arguments.count)
        return print_handles(printer, arguments, index, index + 1, "", depth);
    text_printf(printer->text, "%s%u", prefix, index);
    return NULL;
}

static struct error *print_types(struct printer *printer, uint32_t count, const char *separator,
                                 unsigned depth)
{
    for (uint32_t i = 0; i < count; i++) {
        text_append(printer->text, i ? separator : "");
        TRY(print_type(printer, depth + 1));
    }
    return NULL;
}

static struct error *print_method(struct printer *printer, bool with_result, unsigned depth)
{
    uint8_t convention = cursor_u8(&printer->in);
    if (convention & CONVENTION_GENERIC)
        cursor_compressed(&printer->in);
    uint32_t count = cursor_compressed(&printer->in);
    size_t before_result = printer->text->length;
    TRY(print_type(printer, depth + 1));
    if (!with_result)
        printer->text->length = before_result;
    text_append(printer->text, with_result ? " (" : "(");
    TRY(print_types(printer, count, ", ", depth));
    if ((convention & CONVENTION_MASK) == CONVENTION_VARARG)
        text_append(printer->text, count ? ", ..." : "...");
    text_append_char(printer->text, ')');
    return NULL;
}

uint32_t signature_array_rank(struct cursor *in)
{
    uint32_t rank = cursor_compressed(in);
    // Then come two counted lists: sizes and lower bounds.
    for (int list = 0; list < 2; list++) {
        for (uint32_t left = cursor_compressed(in); left && !in->overrun; left--)
            cursor_compressed(in);
    }
    return rank;
}

uint32_t signature_type_token(struct cursor *in)
{
    static const enum metadata_table tables[] = {TABLE_TYPE_DEF, TABLE_TYPE_REF, TABLE_TYPE_SPEC,
                                                 TABLE_MODULE};
    uint32_t coded = cursor_compressed(in);
    return make_token(tables[coded % COUNT_OF(tables)], token_row(coded / COUNT_OF(tables)));
}

static struct error *print_type(struct printer *printer, unsigned depth)
{
    TRY(name_check_limits(printer->text, depth));
    struct cursor *in = &printer->in;
    uint8_t element = cursor_u8(in);
    switch (element) {
    case ELEMENT_CLASS:
    case ELEMENT_VALUE_TYPE:
        return print_token(printer, printer->scope->module, signature_type_token(in));
    case ELEMENT_HANDLE:
        return print_embedded_handle(printer, depth);
    case ELEMENT_POINTER:
    case ELEMENT_BY_REF:
    case ELEMENT_VECTOR:
    case ELEMENT_ARRAY:
        TRY(print_type(printer, depth + 1));
        print_suffix(printer, element, element == ELEMENT_ARRAY ? signature_array_rank(in) : 1);
        return NULL;
    case ELEMENT_TYPE_VARIABLE:
        if (printer->scope->element_type)
            return cursor_compressed(in) ? damaged()
                                         : print_handle(printer, printer->scope->element_type, depth);
        return print_variable(printer, printer->scope->type_arguments, "!", depth);
    case ELEMENT_METHOD_VARIABLE:
        return print_variable(printer, printer->scope->method_arguments, "!!", depth);
    case ELEMENT_GENERIC_INSTANCE:
        TRY(print_type(printer, depth + 1));
        text_append_char(printer->text, '<');
        TRY(print_types(printer, cursor_compressed(in), ",", depth));
        text_append_char(printer->text, '>');
        return NULL;
    case ELEMENT_FUNCTION_POINTER:
        return print_method(printer, true, depth);
    case ELEMENT_REQUIRED_MODIFIER:
    case ELEMENT_OPTIONAL_MODIFIER:
        cursor_compressed(in);
        return print_type(printer, depth + 1);
    case ELEMENT_HANDLE_MODIFIER:
        cursor_skip(in, 1 + in->model.pointer_size);
        return print_type(printer, depth + 1);
    case ELEMENT_SENTINEL:
    case ELEMENT_PINNED:
        return print_type(printer, depth + 1);
    default:
        if (!primitive_name(element))
            return damaged();
        text_append(printer->text, primitive_name(element));
        return NULL;
    }
}

struct error *parameter_list_append(struct runtime *runtime, const struct signature_scope *scope,
                                    struct span signature, struct text *text)
{
    struct printer printer = {runtime, scope, {.bytes = signature, .model = runtime->model}, text};
    TRY(print_method(&printer, false, 0));
    return printer.in.overrun ? damaged() : text_error(text);
}

struct error *signature_type_append(struct runtime *runtime, const struct signature_scope *scope,
                                    struct cursor *in, struct text *text)
{
    struct printer printer = {runtime, scope, *in, text};
    printer.in.model = runtime->model;
    TRY(print_type(&printer, 0));
    if (printer.in.overrun)
        return damaged();
    in->position = printer.in.position;
    return text_error(text);
}
