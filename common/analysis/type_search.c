#include "analysis/type_search.h"

#include "analysis/display_name.h"
#include "analysis/name_search.h"
#include "analysis/type_name.h"
#include "base/cleanup.h"
#include "base/first_error.h"
#include "contracts/ecma_metadata.h"
#include "contracts/loaded_types.h"
#include "contracts/loader.h"

#include <inttypes.h>

enum { MAX_LISTED = 8 };
enum match { MATCH_NONE, MATCH_DEFINITION, MATCH_WITHOUT_ARGUMENTS, MATCH_WHOLE };

// Moves both past a keyword and the type that it stands for.
static bool skip_keyword(const char **name, const char **wanted)
{
    static const char *const keywords[][2] = {
        {"bool", "System.Boolean"},    {"char", "System.Char"},     {"sbyte", "System.SByte"},
        {"byte", "System.Byte"},       {"short", "System.Int16"},   {"ushort", "System.UInt16"},
        {"int", "System.Int32"},       {"uint", "System.UInt32"},   {"long", "System.Int64"},
        {"ulong", "System.UInt64"},    {"float", "System.Single"},  {"double", "System.Double"},
        {"decimal", "System.Decimal"}, {"string", "System.String"}, {"object", "System.Object"},
    };
    for (size_t i = 0; i < COUNT_OF(keywords); i++) {
        size_t short_length = strlen(keywords[i][0]);
        size_t long_length = strlen(keywords[i][1]);
        if (strncmp(*wanted, keywords[i][0], short_length) == 0 &&
            strncmp(*name, keywords[i][1], long_length) == 0) {
            *wanted += short_length;
            *name += long_length;
            return true;
        }
    }
    return false;
}

static const char *skip_arguments(const char *name)
{
    unsigned depth = 0;
    do {
        depth += (*name == '<') - (*name == '>');
        name++;
    } while (*name && depth);
    return name;
}

static enum match compare(const char *name, const char *wanted)
{
    enum match match = MATCH_WHOLE;
    for (const char *start = name;;) {
        name += strspn(name, " ");
        wanted += strspn(wanted, " ");
        if (!*name)
            return *wanted ? MATCH_NONE : match;
        if (*name == *wanted || (*name == '+' && (*wanted == '.' || *wanted == '/'))) {
            name++;
            wanted++;
        } else if (*name == '<' && name > start && name[-1] != '+' && name[-1] != '.') {
            name = skip_arguments(name);
            wanted += *wanted == '`' ? 1 + strspn(wanted + 1, "0123456789") : 0;
            match = MATCH_WITHOUT_ARGUMENTS;
        } else if (!skip_keyword(&name, &wanted)) {
            return MATCH_NONE;
        }
    }
}

// Most types are ruled out by their own short name, before a whole one is made.
static struct error *could_match(struct runtime *runtime, const struct type *type, const char *wanted,
                                 bool *could)
{
    *could = false;
    if (type->inner || token_table(type->token) != TABLE_TYPE_DEF || !token_row(type->token))
        return NULL;
    const struct metadata *metadata;
    struct type_row row;
    TRY(module_metadata(runtime, type->module, &metadata));
    TRY(metadata_type(metadata, type->token, &row));
    *could = memmem(wanted, strlen(wanted), row.name, strcspn(row.name, "`")) != NULL;
    return NULL;
}

static struct error *rate(struct runtime *runtime, uint64_t handle, const char *module, const char *wanted,
                          enum match *match)
{
    *match = MATCH_NONE;
    struct type type;
    bool could;
    TRY(type_read(runtime, handle, &type));
    TRY(could_match(runtime, &type, wanted, &could));
    if (could)
        TRY(module_matches(runtime, type.module, module, &could));
    if (!could)
        return NULL;
    const char *name;
    struct method_table table;
    CLEANUP(text_deinit) struct text reflected = {0};
    TRY(type_display_name(runtime, handle, &name));
    TRY(type_name_append(runtime, handle, &reflected));
    TRY(method_table_read(runtime, handle, &table));
    bool is_reflected =
        !type.is_generic_definition && compare(text_string(&reflected), wanted) == MATCH_WHOLE;
    *match = is_reflected ? MATCH_WHOLE : compare(name, wanted);
    if (*match == MATCH_WITHOUT_ARGUMENTS && (table.is_open || strstr(name, "System.__Canon")))
        *match = type.is_generic_definition ? MATCH_DEFINITION : MATCH_NONE;
    return NULL;
}

struct error *types_named(struct runtime *runtime, const char *name, address_list *handles)
{
    const char *mark = strchr(name, '!');
    CLEANUP(text_deinit) struct text module = {0};
    text_append_bytes(&module, mark ? name : "*", mark ? (size_t)(mark - name) : 1);
    TRY(text_error(&module));
    CLEANUP(vector_deinit) address_list loaded = {0};
    CLEANUP(error_cleanup) struct error *first = NULL;
    TRY(first_error_keep(&first, loaded_types_list(runtime, &loaded)));
    size_t before = handles->count;
    enum match best = MATCH_DEFINITION;
    vector_foreach (handle, &loaded) {
        enum match match;
        TRY(first_error_keep(&first,
                             rate(runtime, *handle, text_string(&module), mark ? mark + 1 : name, &match)));
        if (match > best)
            handles->count = before;
        best = MAX(best, match);
        if (match == best)
            TRY(vector_push(handles, *handle));
    }
    // What could not be read matters only if it may be what was asked for.
    return handles->count > before ? NULL : TAKE(first);
}

struct error *type_find(struct runtime *runtime, const char *name, const struct exact_type **type)
{
    CLEANUP(vector_deinit) address_list handles = {0};
    CLEANUP(error_cleanup) struct error *error = types_named(runtime, name, &handles);
    if (error && error_is_fatal(error))
        return TAKE(error);
    if (!handles.count)
        return error_new(ERROR_NOT_FOUND, "no loaded type is named %s%s%s", name,
                         error ? ", of those that can be read: " : "", error ? error->message : "");
    if (handles.count == 1)
        return exact_type_of(runtime, handles.items[0], type);
    CLEANUP(text_deinit) struct text list = {0};
    for (size_t i = 0; i < MIN(handles.count, MAX_LISTED); i++) {
        TRY(exact_type_of(runtime, handles.items[i], type));
        text_printf(&list, "%s%s (0x%" PRIx64 ")", i ? ", " : "", (*type)->name, handles.items[i]);
    }
    return error_new(
        ERROR_USAGE,
        "%zu loaded types are named %s: %s%s. Give the whole name, or give dumpclass a MethodTable",
        handles.count, name, text_string(&list), handles.count > MAX_LISTED ? ", ..." : "");
}
