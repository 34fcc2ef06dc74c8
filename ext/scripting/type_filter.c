#include "scripting/type_filter.h"

#include "analysis/display_name.h"
#include "analysis/type_search.h"
#include "base/chain.h"
#include "base/cleanup.h"
#include "contracts/ecma_metadata.h"

static struct error *find_definitions(struct type_filter *filter)
{
    CLEANUP(vector_deinit) address_list handles = {0};
    TRY(types_named(filter->runtime, filter->name, &handles));
    vector_foreach (handle, &handles) {
        const char *name;
        struct type type;
        TRY(type_display_name(filter->runtime, *handle, &name));
        TRY(type_read(filter->runtime, *handle, &type));
        if (type.is_generic_definition && strcmp(name, filter->name) == 0)
            TRY(vector_push(&filter->definitions, type));
    }
    return NULL;
}

struct error *type_filter_prepare(struct type_filter *filter)
{
    bool may_be_generic = strchr(filter->name, '<') && filter->name[strlen(filter->name) - 1] != ']';
    filter->doubt = may_be_generic ? find_definitions(filter) : NULL;
    return filter->doubt && error_is_fatal(filter->doubt) ? TAKE(filter->doubt) : NULL;
}

void type_filter_deinit(struct type_filter *filter)
{
    free(filter->name);
    vector_deinit(&filter->definitions);
    error_destroy(filter->doubt);
}

static struct error *has_name(const struct type_filter *filter, uint64_t method_table, bool *has)
{
    const char *name;
    TRY(type_display_name(filter->runtime, method_table, &name));
    *has = strcmp(name, filter->name) == 0;
    vector_foreach (definition, &filter->definitions) {
        struct type type;
        TRY(type_read(filter->runtime, method_table, &type));
        *has |= !type.inner && type.module == definition->module && type.token == definition->token;
    }
    return NULL;
}

struct error *type_filter_takes(const struct type_filter *filter, uint64_t method_table, bool *takes)
{
    struct chain chain = {.name = "a type's list of base classes"};
    while (method_table) {
        struct method_table table;
        TRY(chain_step(&chain, method_table));
        TRY(has_name(filter, method_table, takes));
        if (*takes || !filter->takes_derived)
            break;
        TRY(method_table_read(filter->runtime, method_table, &table));
        method_table = table.parent;
    }
    return NULL;
}

// Leaves out each [], [,] or [*] at the end, and the stars of the pointers that such an array holds.
static size_t element_name_length(const char *name)
{
    size_t length = strlen(name);
    while (length && name[length - 1] == ']') {
        const char *open = memrchr(name, '[', length);
        if (!open || (open[1 + strspn(open + 1, ",")] != ']' && strncmp(open, "[*]", strlen("[*]")) != 0) ||
            strchr(open, ']') != name + length - 1)
            break;
        for (length = (size_t)(open - name); length && name[length - 1] == '*';)
            length--;
    }
    return length ? length : strlen(name);
}

// `name` is the type's own. It differs from the filter's if that is an array's.
static struct error *check_has_objects(const struct type_filter *filter, uint64_t handle, const char *name)
{
    bool is_element = strcmp(name, filter->name) != 0;
    struct type type;
    struct method_table table;
    const struct metadata *metadata;
    enum type_nature nature;
    TRY(type_read(filter->runtime, handle, &type));
    TRY(method_table_read(filter->runtime, handle, &table));
    TRY(module_metadata(filter->runtime, type.module, &metadata));
    TRY(metadata_type_nature(metadata, type.token, &nature));
    if (nature == TYPE_INTERFACE && !is_element)
        return error_new(ERROR_USAGE,
                         "%s is an interface, and objects are found only by their classes. Name a class "
                         "that implements it: 'dumpheap -stat' lists those that have objects",
                         name);
    if ((table.is_open && (is_element || !type.is_generic_definition)) || strstr(name, "System.__Canon"))
        return error_new(ERROR_USAGE,
                         "no object can have the type %s, whose arguments stand for others. Give the actual "
                         "ones, as 'dumpheap -stat' does",
                         filter->name);
    if (nature == TYPE_ABSTRACT && !is_element && !filter->takes_derived)
        return error_new(ERROR_USAGE, "%s is abstract. Add derived=True for the objects of its subclasses",
                         name);
    return NULL;
}

// An array's name is judged by its elements'.
struct error *type_filter_check_name(const struct type_filter *filter)
{
    CLEANUP(free_pointer) char *stem = strndup(filter->name, element_name_length(filter->name));
    CLEANUP(vector_deinit) address_list handles = {0};
    TRY(stem ? types_named(filter->runtime, stem, &handles) : error_no_memory());
    const char *similar = NULL;
    CLEANUP(error_cleanup) struct error *objection = NULL;
    vector_foreach (handle, &handles) {
        TRY(type_display_name(filter->runtime, *handle, &similar));
        if (strcmp(similar, stem) != 0)
            continue;
        error_destroy(objection);
        objection = check_has_objects(filter, *handle, stem);
        if (!objection || error_is_fatal(objection))
            return TAKE(objection);
    }
    if (objection)
        return TAKE(objection);
    if (similar)
        return error_new(ERROR_NOT_FOUND, "no loaded type is named %s. Write its name in full, as in %s",
                         stem, similar);
    return error_new(ERROR_NOT_FOUND, "no loaded type is named %s. 'dumpheap -stat' lists the names", stem);
}
