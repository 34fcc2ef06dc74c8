#include "breakpoints/code_spec.h"

#include "analysis/name_search.h"
#include "analysis/type_name.h"
#include "breakpoints/method_pattern.h"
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
    const char *bare_name; // of a method
    code_point_list *points;
    struct text *near_misses;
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

// A method that has the very name hides the others, which often only call it.
static struct error *add_methods_of(const struct search *search, uint32_t type, bool *has_one_without_il)
{
    CLEANUP(vector_deinit) token_list methods = {0};
    TRY(metadata_type_methods(search->metadata, type, &methods));
    size_t before = search->points->count;
    enum method_match best = METHOD_MATCH_IN_SOURCE;
    vector_foreach (token, &methods) {
        struct method_row row;
        enum method_match match;
        TRY(metadata_method(search->metadata, *token, &row));
        TRY(method_pattern_match(search->runtime, search->module->address, type, row.name, search->bare_name,
                                 &match));
        if (match < best)
            continue;
        if (!row.rva && (!search->module->is_dynamic || row.is_abstract)) {
            *has_one_without_il = true;
            continue;
        }
        if (match > best)
            search->points->count = before;
        best = match;
        TRY(add_point(search, (struct code_point){.token = *token}));
    }
    return NULL;
}

static struct error *note_near_miss(const struct search *search, uint32_t type, const char *method)
{
    struct text *words = search->near_misses;
    text_append(words, words->length ? "; " : "");
    TRY(type_def_name_append(search->runtime, search->module->address, type, words));
    text_printf(words, " in %s declares no method %s", search->module_name, method);
    return text_error(words);
}

// Without its module, a type is taken for the one that was meant only by its whole name.
static struct error *explain_missing_method(const struct search *search)
{
    const char *name = search->bare_name;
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
        if (match)
            TRY(note_near_miss(search, make_token(TABLE_TYPE_DEF, row), dot + 1));
    }
    if (!search->spec->module)
        return NULL;
    return error_new(ERROR_NOT_FOUND, "%s has no type %.*s. Check the name", search->module_name,
                     (int)pattern.size, name);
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
    uint32_t earlier;       // the nearest line before it with a statement, or zero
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
            survey->earlier = MAX(survey->earlier, point->line);
        else if (!survey->next.line || point->line < survey->next.line)
            survey->next = (struct code_point){
                .token = token, .line = point->line, .il_offset = (uint32_t)point->il_offset};
    }
    return NULL;
}

// A constructor has the lines of field initializers too, so whole methods can lie between its own. A line is
// in one only if the statements on both sides are. Lambdas and local functions have no say in that.
struct neighbours {
    uint32_t earlier;
    uint32_t next;
};

static void draw_nearer(struct neighbours *neighbours, const struct line_survey *survey)
{
    neighbours->earlier = MAX(neighbours->earlier, survey->earlier);
    if (survey->next.line)
        neighbours->next = MIN(neighbours->next, survey->next.line);
}

// A line without a statement stands for the next with one, but only inside a method. `*later` is that line.
static struct error *add_line(const struct search *search, const struct module_pdb *pdb, uint32_t document,
                              uint32_t *later)
{
    CLEANUP(vector_deinit) code_point_list nearest = {0};
    bool is_in_method = false;
    struct neighbours constructors = {.next = UINT32_MAX};
    struct neighbours methods = {.next = UINT32_MAX};
    for (uint32_t row = 1; row <= search->metadata->tables[TABLE_METHOD_DEF].count; row++) {
        struct line_survey survey;
        TRY(survey_method(pdb, make_token(TABLE_METHOD_DEF, row), document, search->spec->line, &survey));
        if (!survey.next.line && !survey.earlier)
            continue;
        struct method_row method;
        TRY(metadata_method(search->metadata, make_token(TABLE_METHOD_DEF, row), &method));
        bool is_constructor = method.name[0] == '.';
        bool is_around = survey.earlier && survey.next.line;
        if (method.name[0] != '<')
            draw_nearer(is_constructor && is_around ? &constructors : &methods, &survey);
        if (!survey.next.line)
            continue;
        is_in_method |= (is_around && !is_constructor) || survey.next.line == search->spec->line;
        if (nearest.count && survey.next.line < nearest.items->line)
            nearest.count = 0;
        if (!nearest.count || survey.next.line == nearest.items->line)
            TRY(vector_push(&nearest, survey.next));
    }
    is_in_method |=
        constructors.earlier && constructors.earlier >= methods.earlier && constructors.next <= methods.next;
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
                             code_point_list *points, struct text *near_misses)
{
    struct search search = {.runtime = runtime, .spec = spec, .points = points, .near_misses = near_misses};
    bool is_meant = true;
    if (spec->module)
        TRY(module_matches(runtime, module, spec->module, &is_meant));
    if (!is_meant)
        return NULL;
    TRY(module_read(runtime, module, &search.module));
    TRY(module_name(runtime, module, &search.module_name));
    TRY(module_metadata(runtime, module, &search.metadata));
    if (spec->line)
        return find_lines(&search);
    CLEANUP(text_deinit) struct text bare = {0};
    name_append_bare(spec->name, &bare);
    TRY(text_error(&bare));
    search.bare_name = text_string(&bare);
    return find_methods(&search);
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

struct error *code_point_source(struct runtime *runtime, const struct code_point *point, struct text *words)
{
    struct module_pdb *pdb;
    CLEANUP(vector_deinit) sequence_point_list statements = {0};
    TRY(module_pdb_find(runtime, point->module, &pdb));
    if (pdb)
        TRY(pdb_sequence_points(&pdb->tables, point->token, &statements));
    vector_foreach (statement, &statements) {
        if (!statement->line || statement->il_offset < point->il_offset)
            continue;
        const char *path;
        TRY(module_pdb_document(runtime, pdb, statement->document, &path));
        if (*path)
            text_printf(words, " at %s:%u", path, statement->line);
        break;
    }
    return text_error(words);
}
