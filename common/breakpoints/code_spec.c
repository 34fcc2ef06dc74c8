#include "breakpoints/code_spec.h"

#include "analysis/name_search.h"
#include "analysis/type_name.h"
#include "breakpoints/type_pattern.h"
#include "contracts/ecma_metadata.h"
#include "contracts/loader.h"
#include "contracts/module_pdb.h"
#include "contracts/reader.h"

enum { METHOD_IMPL_FLAGS = 1, IMPL_NO_INLINING = 0x8, IMPL_SYNCHRONIZED = 0x20, IMPL_ASYNC = 0x2000 };

struct search {
    struct runtime *runtime;
    const struct code_spec *spec;
    const struct module *module;
    const char *module_name;
    const struct metadata *metadata;
    code_point_list *points;
};

static struct error *add_point(const struct search *search, struct code_point point)
{
    READER(in, search->runtime);
    struct method_row row;
    uint32_t flags;
    TRY(metadata_method(search->metadata, point.token, &row));
    TRY(metadata_cell(search->metadata, point.token, METHOD_IMPL_FLAGS, &flags));
    bool is_optimized = !reader_has(&in, Global_ModuleAllowsOptimizationFlag) ||
                        (search->module->flags & layout_value(&in, Global_ModuleAllowsOptimizationFlag));
    point.module = search->module->address;
    point.is_runtime_async = flags & IMPL_ASYNC;
    point.is_in_async_variant = point.is_runtime_async || !(flags & IMPL_SYNCHRONIZED);
    point.can_be_inlined = is_optimized && !row.no_optimization && !(flags & IMPL_NO_INLINING);
    return vector_push(search->points, point);
}

// A method's name can have dots too, as in .ctor and System.IDisposable.Dispose. Gives an empty pattern
// unless the name ends with this one.
static struct span type_before(const char *name, const char *method)
{
    size_t length = strlen(name);
    size_t tail = strlen(method) + 1;
    bool fits = length > tail && name[length - tail] == '.' && strcmp(name + length - tail + 1, method) == 0;
    return pattern_of(name, fits ? length - tail : 0);
}

static struct error *add_methods_of(const struct search *search, uint32_t type, bool *has_one_without_il)
{
    CLEANUP(vector_deinit) token_list methods = {0};
    TRY(metadata_type_methods(search->metadata, type, &methods));
    vector_foreach (token, &methods) {
        struct method_row row;
        enum pattern_match match = MATCH_NONE;
        TRY(metadata_method(search->metadata, *token, &row));
        struct span pattern = type_before(search->spec->name, row.name);
        if (pattern.size)
            TRY(type_pattern_match(search->runtime, search->module->address, type, pattern, &match));
        bool has_il = row.rva || (search->module->is_dynamic && !row.is_abstract);
        *has_one_without_il |= match && !has_il;
        if (match && has_il)
            TRY(add_point(search, (struct code_point){.token = *token}));
    }
    return NULL;
}

// Without its module, a type is taken for the one that was meant only by its whole name.
static struct error *explain_missing_method(const struct search *search)
{
    const char *name = search->spec->name;
    const char *dot = strrchr(name, '.');
    dot -= dot != name && dot[-1] == '.';
    struct span pattern = pattern_of(name, (size_t)(dot - name));
    for (uint32_t row = 1; row <= search->metadata->tables[TABLE_TYPE_DEF].count; row++) {
        enum pattern_match match;
        TRY(type_pattern_match(search->runtime, search->module->address, make_token(TABLE_TYPE_DEF, row),
                               pattern, &match));
        if (match == MATCH_WHOLE || (match && search->spec->module))
            return error_new(ERROR_NOT_FOUND,
                             "%.*s in %s declares no method %s. A property is get_NAME or set_NAME, and an "
                             "inherited method goes by its base class",
                             (int)pattern.size, name, search->module_name, dot + 1);
    }
    if (!search->spec->module)
        return NULL;
    return error_new(ERROR_NOT_FOUND, "%s has no type %.*s. Check the name, and leave out generic arguments",
                     search->module_name, (int)pattern.size, name);
}

static struct error *find_methods(const struct search *search)
{
    size_t before = search->points->count;
    bool has_one_without_il = false;
    for (uint32_t row = 1; row <= search->metadata->tables[TABLE_TYPE_DEF].count; row++)
        TRY(add_methods_of(search, make_token(TABLE_TYPE_DEF, row), &has_one_without_il));
    if (search->points->count > before || search->module->is_dynamic)
        return NULL;
    if (!has_one_without_il)
        return explain_missing_method(search);
    return error_new(
        ERROR_NOT_FOUND,
        "%s in %s is abstract or native, so it has no managed code. Name an implementation, or use "
        "the debugger's own breakpoints for native code",
        search->spec->name, search->module_name);
}

static bool is_slash(char character)
{
    return character == '/' || character == '\\';
}

static bool path_ends_with(const char *path, const char *end)
{
    if (strlen(path) < strlen(end))
        return false;
    const char *tail = path + strlen(path) - strlen(end);
    for (size_t i = 0; end[i]; i++) {
        if (tail[i] != end[i] && !(is_slash(tail[i]) && is_slash(end[i])))
            return false;
    }
    return tail == path || is_slash(tail[-1]);
}

// Where a method stands to the line that was asked for.
struct line_survey {
    struct code_point next; // its first statement on the nearest line from there on
    bool has_earlier;
};

static struct error *survey_method(const struct module_pdb *pdb, uint32_t token, uint32_t document,
                                   uint32_t line, struct line_survey *survey)
{
    CLEANUP(vector_deinit) sequence_point_list points = {0};
    *survey = (struct line_survey){0};
    TRY(pdb_sequence_points(&pdb->tables, token, &points));
    vector_foreach (point, &points) {
        if (point->document != document)
            continue;
        if (point->line < line)
            survey->has_earlier = true;
        else if (!survey->next.line || point->line < survey->next.line)
            survey->next = (struct code_point){
                .token = token, .line = point->line, .il_offset = (uint32_t)point->il_offset};
    }
    return NULL;
}

// A line without a statement stands for the next with one, but only inside a method. `*later` is that line.
static struct error *add_line(const struct search *search, const struct module_pdb *pdb, uint32_t document,
                              uint32_t *later)
{
    CLEANUP(vector_deinit) code_point_list nearest = {0};
    bool is_in_method = false;
    for (uint32_t row = 1; row <= search->metadata->tables[TABLE_METHOD_DEF].count; row++) {
        struct line_survey survey;
        TRY(survey_method(pdb, make_token(TABLE_METHOD_DEF, row), document, search->spec->line, &survey));
        if (!survey.next.line)
            continue;
        is_in_method |= survey.has_earlier || survey.next.line == search->spec->line;
        if (nearest.count && survey.next.line < nearest.items->line)
            nearest.count = 0;
        if (!nearest.count || survey.next.line == nearest.items->line)
            TRY(vector_push(&nearest, survey.next));
    }
    vector_foreach (point, &nearest) {
        *later = point->line;
        if (is_in_method)
            TRY(add_point(search, *point));
    }
    return NULL;
}

static struct error *find_lines(const struct search *search)
{
    const struct code_spec *spec = search->spec;
    struct module_pdb *pdb;
    TRY(module_pdb_find(search->runtime, search->module->address, &pdb));
    if (!pdb && spec->module)
        return error_new(ERROR_NOT_FOUND,
                         "%s has no PDB, so it has no lines. Name its folder with setclrpath",
                         search->module_name);
    size_t before = search->points->count;
    bool has_file = false;
    uint32_t later = 0;
    for (uint32_t row = 1; pdb && row <= pdb->tables.tables[TABLE_DOCUMENT].count; row++) {
        const char *path;
        TRY(module_pdb_document(search->runtime, pdb, row, &path));
        if (!path_ends_with(path, spec->name))
            continue;
        has_file = true;
        TRY(add_line(search, pdb, row, &later));
    }
    if (search->points->count > before || (!has_file && !spec->module))
        return NULL;
    if (!has_file)
        return error_new(ERROR_NOT_FOUND, "%s was not built from a file %s. Check the name",
                         search->module_name, spec->name);
    if (later)
        return error_new(ERROR_NOT_FOUND,
                         "%s:%u in %s is outside any method's statements. The next is at line %u", spec->name,
                         spec->line, search->module_name, later);
    return error_new(ERROR_NOT_FOUND, "%s in %s has no statement from line %u on. Choose an earlier one",
                     spec->name, search->module_name, spec->line);
}

struct error *code_spec_find(struct runtime *runtime, const struct code_spec *spec, uint64_t module,
                             code_point_list *points)
{
    struct search search = {.runtime = runtime, .spec = spec, .points = points};
    bool is_meant = true;
    if (spec->module)
        TRY(module_matches(runtime, module, spec->module, &is_meant));
    if (!is_meant)
        return NULL;
    TRY(module_read(runtime, module, &search.module));
    TRY(module_name(runtime, module, &search.module_name));
    TRY(module_metadata(runtime, module, &search.metadata));
    return spec->line ? find_lines(&search) : find_methods(&search);
}

struct error *code_point_name(struct runtime *runtime, const struct code_point *point, struct text *name)
{
    const struct metadata *metadata;
    struct member_row member;
    TRY(module_metadata(runtime, point->module, &metadata));
    TRY(metadata_member(metadata, point->token, &member));
    TRY(type_def_name_append(runtime, point->module, member.owner, name));
    text_printf(name, ".%s", member.name);
    return text_error(name);
}
