#include "image/native_signature.h"

#include "image/metadata.h"

enum { MAX_DEPTH = 64, MAX_TYPES = 4096, MAX_RANK = 32, ELEMENT_IN_MODULE = 0x3f };
enum { IMPORT_TYPE = 0x10, IMPORT_METHOD = 0x11, IMPORT_IN_MODULE = 0x80 };
enum {
    METHOD_HAS_ARGUMENTS = 0x4,
    METHOD_BY_SLOT = 0x8,
    METHOD_BY_MEMBER_REF = 0x10,
    METHOD_IS_CONSTRAINED = 0x20,
    METHOD_HAS_OWNER = 0x40,
    METHOD_IN_MODULE = 0x80,
};

struct parser {
    struct cursor *in;
    struct arena *arena;
    uint32_t outer_module; // each generic argument starts again from this
    uint32_t type_count;
};

static struct error *parse_type(struct parser *parser, uint32_t module, unsigned depth,
                                struct native_type *type);

static struct error *damaged(void)
{
    return error_new(ERROR_BAD_DATA, "a signature in a ReadyToRun image is damaged, or of an unknown form");
}

static struct error *parse_types(struct parser *parser, uint32_t count, uint32_t module, unsigned depth,
                                 struct native_type **types)
{
    if (!count || count > MAX_TYPES - parser->type_count)
        return damaged();
    parser->type_count += count;
    *types = arena_alloc(parser->arena, count * sizeof **types);
    if (!*types)
        return error_no_memory();
    for (uint32_t i = 0; i < count; i++)
        TRY(parse_type(parser, module, depth + 1, *types + i));
    return NULL;
}

static struct error *parse_arguments(struct parser *parser, unsigned depth, struct native_types *arguments)
{
    arguments->count = cursor_compressed(parser->in);
    return parse_types(parser, arguments->count, parser->outer_module, depth, &arguments->items);
}

static struct error *parse_shape(struct cursor *in, uint32_t *rank)
{
    *rank = cursor_compressed(in);
    // Sizes, then lower bounds.
    for (int list = 0; list < 2; list++) {
        for (uint32_t left = cursor_compressed(in); left && !in->overrun; left--)
            cursor_compressed(in);
    }
    return *rank && *rank <= MAX_RANK ? NULL : damaged();
}

static struct error *parse_type(struct parser *parser, uint32_t module, unsigned depth,
                                struct native_type *type)
{
    struct cursor *in = parser->in;
    *type = (struct native_type){.element = cursor_u8(in), .module = module};
    if (in->overrun || depth > MAX_DEPTH)
        return damaged();
    switch (type->element) {
    case ELEMENT_IN_MODULE:
        return parse_type(parser, cursor_compressed(in), depth + 1, type);
    case ELEMENT_CLASS:
    case ELEMENT_VALUE_TYPE: {
        uint32_t coded = cursor_compressed(in);
        type->token = make_token(coded & 1 ? TABLE_TYPE_REF : TABLE_TYPE_DEF, token_row(coded >> 2));
        return coded & 2 || !token_row(type->token) ? damaged() : NULL;
    }
    case ELEMENT_GENERIC_INSTANCE:
        TRY(parse_type(parser, module, depth + 1, type));
        return type->token ? parse_arguments(parser, depth, &type->arguments) : damaged();
    case ELEMENT_POINTER:
    case ELEMENT_BY_REF:
    case ELEMENT_VECTOR:
        type->rank = type->element == ELEMENT_VECTOR;
        return parse_types(parser, 1, module, depth, &type->inner);
    case ELEMENT_ARRAY:
        TRY(parse_types(parser, 1, module, depth, &type->inner));
        return parse_shape(in, &type->rank);
    case ELEMENT_FUNCTION_POINTER:
        cursor_u8(in);
        type->arguments.count = cursor_compressed(in) + 1;
        return parse_types(parser, type->arguments.count, module, depth, &type->arguments.items);
    case ELEMENT_TYPED_BY_REF:
    case ELEMENT_NATIVE_INT:
    case ELEMENT_NATIVE_UINT:
    case ELEMENT_OBJECT:
    case ELEMENT_CANON:
        return NULL;
    default:
        return type->element >= ELEMENT_VOID && type->element <= ELEMENT_STRING ? NULL : damaged();
    }
}

static struct error *parse_method(struct parser *parser, struct native_method *method)
{
    struct cursor *in = parser->in;
    uint32_t flags = cursor_compressed(in);
    if (flags & (METHOD_BY_SLOT | METHOD_IS_CONSTRAINED))
        return damaged();
    *method = (struct native_method){.module = parser->outer_module};
    if (flags & METHOD_IN_MODULE)
        method->module = cursor_compressed(in);
    if (flags & METHOD_HAS_OWNER)
        TRY(parse_types(parser, 1, method->module, 0, &method->owner));
    uint32_t row = token_row(cursor_compressed(in));
    method->token = make_token(flags & METHOD_BY_MEMBER_REF ? TABLE_MEMBER_REF : TABLE_METHOD_DEF, row);
    if (flags & METHOD_HAS_ARGUMENTS)
        TRY(parse_arguments(parser, 0, &method->arguments));
    return in->overrun || !row ? damaged() : NULL;
}

struct error *native_method_parse(struct cursor *in, struct arena *arena, struct native_method *method)
{
    return parse_method(&(struct parser){.in = in, .arena = arena}, method);
}

struct error *native_import_parse(struct span signature, struct arena *arena, struct native_method *import)
{
    struct cursor in = {.bytes = signature};
    struct parser parser = {.in = &in, .arena = arena};
    unsigned kind = cursor_u8(&in);
    if (kind & IMPORT_IN_MODULE)
        parser.outer_module = cursor_compressed(&in);
    kind &= ~(unsigned)IMPORT_IN_MODULE;
    if (kind != IMPORT_TYPE)
        return kind == IMPORT_METHOD ? parse_method(&parser, import) : damaged();
    *import = (struct native_method){0};
    TRY(parse_types(&parser, 1, parser.outer_module, 0, &import->owner));
    return in.overrun ? damaged() : NULL;
}
