#include "analysis/exact_type.h"

#include "analysis/display_name.h"
#include "analysis/parameter_list.h"
#include "analysis/type_name.h"
#include "analysis/type_reference.h"
#include "base/chain.h"
#include "base/cleanup.h"
#include "contracts/ecma_metadata.h"
#include "contracts/loaded_types.h"
#include "contracts/loader.h"

enum { MAX_DEPTH = 200, MAX_RANK = 32, FIELD_SIGNATURE = 0x6 };

// Types that signatures name by a code are cached under it, since no handle is as small.
enum { SHARED_REFERENCE = ELEMENT_HANDLE };

static const char *coded_name(uint64_t code)
{
    return code == SHARED_REFERENCE ? "__Canon" : element_type_name((unsigned)code);
}

static struct error *damaged(void)
{
    return error_new(ERROR_BAD_DATA, "a field's signature is damaged");
}

static struct error *keep_text(struct runtime *runtime, struct text *text, const char **kept)
{
    *kept = arena_string(&runtime->arena, text_string(text));
    return *kept ? text_error(text) : error_no_memory();
}

static struct error *keep_type(struct runtime *runtime, const struct exact_type *type,
                               const struct exact_type **kept)
{
    *kept = arena_copy(&runtime->arena, type, sizeof *type);
    return *kept ? NULL : error_no_memory();
}

static enum element_type storage_of(enum element_type element)
{
    return element == ELEMENT_ARRAY || element == ELEMENT_VECTOR ? ELEMENT_CLASS : element;
}

static struct error *name_definition(struct runtime *runtime, struct exact_type *type)
{
    static const char framework[] = "System.";
    const char *assembly;
    CLEANUP(text_deinit) struct text name = {0};
    if (type->inner || token_table(type->token) != TABLE_TYPE_DEF || !token_row(type->token))
        return NULL;
    TRY(module_assembly_name(runtime, type->module, &assembly));
    if (strncmp(assembly, framework, strlen(framework)) != 0)
        return NULL;
    TRY(type_def_name_append(runtime, type->module, type->token, &name));
    return keep_text(runtime, &name, &type->definition);
}

// `method_table` may be that of any instantiation.
static struct error *read_storage(struct runtime *runtime, uint64_t method_table, struct exact_type *type)
{
    if (type->element != ELEMENT_VALUE_TYPE || !method_table)
        return NULL;
    TRY(method_table_storage(runtime, method_table, &type->storage));
    // A few of the runtime's own handles are stored as integers too, but no enum of C# is as wide as a
    // pointer.
    type->is_enum = type->storage >= ELEMENT_BOOLEAN && type->storage <= ELEMENT_U8;
    return NULL;
}

static struct error *name_loaded(struct runtime *runtime, struct exact_type *type)
{
    CLEANUP(error_cleanup) struct error *error = type_display_name(runtime, type->handle, &type->name);
    if (!error)
        error = name_definition(runtime, type);
    if (!error || error_is_fatal(error))
        return TAKE(error);
    struct error damage = {error->code, arena_string(&runtime->arena, error->message)};
    type->damage = arena_copy(&runtime->arena, &damage, sizeof damage);
    return damage.message && type->damage ? NULL : error_no_memory();
}

static struct error *make_room_for_arguments(struct runtime *runtime, struct exact_type *type, uint32_t count)
{
    type->argument_count = count;
    type->arguments = count ? arena_alloc(&runtime->arena, count * sizeof *type->arguments) : NULL;
    return type->arguments || !count ? NULL : error_no_memory();
}

static struct error *read_loaded(struct runtime *runtime, uint64_t handle, unsigned depth,
                                 const struct exact_type **result)
{
    *result = handle <= SHARED_REFERENCE ? NULL : map_get(&runtime->caches[CACHE_EXACT_TYPES], handle);
    if (*result)
        return NULL;
    if (depth > MAX_DEPTH)
        return error_new(ERROR_BAD_DATA, "a type is nested over %d deep", MAX_DEPTH);
    struct type raw;
    TRY(type_read(runtime, handle, &raw));
    struct exact_type type = {.element = raw.element,
                              .storage = storage_of(raw.element),
                              .handle = handle,
                              .layout = token_table(raw.token) == TABLE_TYPE_DEF ? handle : 0,
                              .module = raw.module,
                              .token = raw.token,
                              .definition = "",
                              .rank = raw.rank};
    if (raw.inner)
        TRY(read_loaded(runtime, raw.inner, depth + 1, &type.inner));
    TRY(make_room_for_arguments(runtime, &type, raw.arguments.count));
    for (uint32_t i = 0; i < type.argument_count; i++) {
        uint64_t argument;
        TRY(type_list_get(runtime, raw.arguments, i, &argument));
        TRY(read_loaded(runtime, argument, depth + 1, &type.arguments[i]));
    }
    TRY(read_storage(runtime, type.layout, &type));
    TRY(name_loaded(runtime, &type));
    return runtime_remember(runtime, CACHE_EXACT_TYPES, handle, &type, sizeof type, result);
}

struct error *exact_type_of(struct runtime *runtime, uint64_t handle, const struct exact_type **type)
{
    return read_loaded(runtime, handle, 0, type);
}

static struct error *keep_unloaded(struct runtime *runtime, struct exact_type *type,
                                   const struct exact_type **result)
{
    CLEANUP(vector_deinit) VECTOR(const char *) names = {0};
    CLEANUP(text_deinit) struct text name = {0};
    for (uint32_t i = 0; i < type->argument_count; i++)
        TRY(vector_push(&names, type->arguments[i]->name));
    TRY(token_display_name_append(runtime, type->module, type->token, names.items, type->argument_count,
                                  &name));
    TRY(name_check_limits(&name, 0));
    TRY(keep_text(runtime, &name, &type->name));
    TRY(name_definition(runtime, type));
    return keep_type(runtime, type, result);
}

static struct error *find_coded(struct runtime *runtime, unsigned code, const struct exact_type **result)
{
    struct map *cache = &runtime->caches[CACHE_EXACT_TYPES];
    *result = map_get(cache, code);
    if (*result)
        return NULL;
    struct type_token found;
    uint64_t handle;
    TRY(system_type_find(runtime, coded_name(code), &found, &handle));
    struct exact_type unloaded = {
        .element = code, .storage = code, .module = found.module, .token = found.token, .definition = ""};
    TRY(handle ? exact_type_of(runtime, handle, result) : keep_unloaded(runtime, &unloaded, result));
    return map_put(cache, code, (void *)*result);
}

// What stands for an argument in the instantiation whose code and layout are shared.
static struct error *shared_form(struct runtime *runtime, const struct exact_type *type, uint64_t *handle)
{
    if (type->storage == ELEMENT_CLASS)
        TRY(find_coded(runtime, SHARED_REFERENCE, &type));
    struct method_table table = {.canonical = type->handle};
    if (type->layout)
        TRY(method_table_read(runtime, type->layout, &table));
    *handle = table.canonical;
    return NULL;
}

static struct error *find_instantiation(struct runtime *runtime, const struct exact_type *type,
                                        bool is_shared, uint64_t *handle)
{
    *handle = 0;
    CLEANUP(vector_deinit) address_list arguments = {0};
    for (uint32_t i = 0; i < type->argument_count; i++) {
        uint64_t argument = type->arguments[i]->handle;
        if (is_shared)
            TRY(shared_form(runtime, type->arguments[i], &argument));
        if (!argument)
            return NULL;
        TRY(vector_push(&arguments, argument));
    }
    return loaded_instantiation(runtime, type->module, type->token, arguments.items, type->argument_count,
                                handle);
}

struct parser {
    struct runtime *runtime;
    const struct exact_type *owner;
    struct cursor in;
};

static struct error *parse_type(struct parser *parser, unsigned depth, const struct exact_type **result);

static struct error *parse_named(struct parser *parser, enum element_type element, bool is_generic,
                                 unsigned depth, const struct exact_type **result)
{
    struct runtime *runtime = parser->runtime;
    struct type_token named = {parser->owner->module, signature_type_token(&parser->in)};
    uint32_t count = is_generic ? cursor_compressed(&parser->in) : 0;
    if (parser->in.overrun || count > parser->in.bytes.size ||
        (element != ELEMENT_CLASS && element != ELEMENT_VALUE_TYPE))
        return damaged();
    TRY(type_reference_follow(runtime, &named));
    struct exact_type type = {.element = element,
                              .storage = element,
                              .module = named.module,
                              .token = named.token,
                              .definition = ""};
    TRY(make_room_for_arguments(runtime, &type, count));
    for (uint32_t i = 0; i < count; i++)
        TRY(parse_type(parser, depth + 1, &type.arguments[i]));
    uint64_t definition = 0;
    if (token_table(type.token) == TABLE_TYPE_DEF)
        TRY(module_look_up(runtime, type.module, Module_TypeDefToMethodTableMap, type.token, &definition));
    uint64_t handle = definition;
    if (definition && count)
        TRY(find_instantiation(runtime, &type, false, &handle));
    if (handle)
        return exact_type_of(runtime, handle, result);
    if (definition && element == ELEMENT_VALUE_TYPE)
        TRY(find_instantiation(runtime, &type, true, &type.layout));
    TRY(read_storage(runtime, definition, &type));
    return keep_unloaded(runtime, &type, result);
}

static struct error *parse_around(struct parser *parser, enum element_type element, unsigned depth,
                                  const struct exact_type **result)
{
    struct runtime *runtime = parser->runtime;
    struct exact_type type = {.element = element, .storage = storage_of(element), .definition = ""};
    TRY(parse_type(parser, depth + 1, &type.inner));
    type.rank = element == ELEMENT_ARRAY ? signature_array_rank(&parser->in) : element == ELEMENT_VECTOR;
    if (!type.inner || type.rank > MAX_RANK)
        return damaged();
    if (type.inner->handle)
        TRY(loaded_type_around(runtime, element, type.rank, type.inner->handle, &type.handle));
    if (type.handle)
        return exact_type_of(runtime, type.handle, result);
    CLEANUP(text_deinit) struct text name = {0};
    text_append(&name, type.inner->name);
    type_suffix_append(&(struct type){.element = element, .rank = type.rank}, &name);
    TRY(keep_text(runtime, &name, &type.name));
    return keep_type(runtime, &type, result);
}

static struct error *parse_function_pointer(struct parser *parser, const struct exact_type **result)
{
    struct exact_type type = {
        .element = ELEMENT_FUNCTION_POINTER, .storage = ELEMENT_FUNCTION_POINTER, .definition = ""};
    CLEANUP(text_deinit) struct text name = {0};
    parser->in.position--;
    TRY(signature_type_append(parser->runtime, &(struct signature_scope){parser->owner->module}, &parser->in,
                              &name));
    TRY(keep_text(parser->runtime, &name, &type.name));
    return keep_type(parser->runtime, &type, result);
}

static struct error *parse_type(struct parser *parser, unsigned depth, const struct exact_type **result)
{
    uint8_t element = cursor_u8(&parser->in);
    if (depth > MAX_DEPTH)
        return damaged();
    switch (element) {
    case ELEMENT_CLASS:
    case ELEMENT_VALUE_TYPE:
        return parse_named(parser, element, false, depth, result);
    case ELEMENT_GENERIC_INSTANCE:
        return parse_named(parser, cursor_u8(&parser->in), true, depth, result);
    case ELEMENT_POINTER:
    case ELEMENT_BY_REF:
    case ELEMENT_VECTOR:
    case ELEMENT_ARRAY:
        return parse_around(parser, element, depth, result);
    case ELEMENT_FUNCTION_POINTER:
        return parse_function_pointer(parser, result);
    case ELEMENT_TYPE_VARIABLE: {
        uint32_t index = cursor_compressed(&parser->in);
        if (index >= parser->owner->argument_count)
            return damaged();
        *result = parser->owner->arguments[index];
        return NULL;
    }
    case ELEMENT_REQUIRED_MODIFIER:
    case ELEMENT_OPTIONAL_MODIFIER:
        cursor_compressed(&parser->in);
        return parse_type(parser, depth + 1, result);
    default:
        return element < SHARED_REFERENCE && coded_name(element)
                   ? find_coded(parser->runtime, element, result)
                   : damaged();
    }
}

struct error *exact_type_of_field(struct runtime *runtime, const struct exact_type *owner,
                                  struct span signature, const struct exact_type **type)
{
    struct parser parser = {runtime, owner, {.bytes = signature}};
    if (cursor_u8(&parser.in) != FIELD_SIGNATURE)
        return damaged();
    TRY(parse_type(&parser, 0, type));
    return parser.in.overrun ? damaged() : NULL;
}

struct error *exact_token_name_append(struct runtime *runtime, const struct exact_type *owner, uint32_t token,
                                      struct text *name)
{
    if (token_table(token) != TABLE_TYPE_SPEC)
        return token_display_name_append(runtime, owner->module, token, NULL, 0, name);
    const struct metadata *metadata;
    const struct exact_type *type = owner;
    struct parser parser = {runtime, owner};
    TRY(module_metadata(runtime, owner->module, &metadata));
    TRY(metadata_type_spec(metadata, token, &parser.in.bytes));
    TRY(parse_type(&parser, 0, &type));
    text_append(name, type->name);
    return NULL;
}

struct error *exact_type_parent(struct runtime *runtime, const struct exact_type *type,
                                const struct exact_type **parent)
{
    *parent = NULL;
    struct method_table table = {0};
    if (type->layout)
        TRY(method_table_read(runtime, type->layout, &table));
    return table.parent ? exact_type_of(runtime, table.parent, parent) : NULL;
}

struct error *exact_type_ancestor(struct runtime *runtime, const struct exact_type *type,
                                  const char *definition, const struct exact_type **ancestor)
{
    struct chain chain = {.name = "a type's list of base classes"};
    for (*ancestor = type; *ancestor && !exact_type_is(*ancestor, definition);) {
        TRY(chain_step(&chain, (*ancestor)->layout));
        TRY(exact_type_parent(runtime, *ancestor, ancestor));
    }
    return NULL;
}
