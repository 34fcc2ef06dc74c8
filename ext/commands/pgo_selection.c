#include "commands/pgo_selection.h"

#include "analysis/method_name.h"
#include "analysis/name_search.h"
#include "base/cleanup.h"
#include "base/hash.h"
#include "commands/address.h"
#include "commands/method_operand.h"
#include "commands/pgo_input.h"
#include "contracts/feature_checks.h"
#include "contracts/loader.h"
#include "image/metadata.h"
#include "pgo/merge.h"
#include "pgo/target_profile.h"

struct search {
    struct runtime *runtime;
    struct writer *out;
    struct map definitions;  // by definition_key
    const char *name;        // without its module
    struct method_view view; // of the method at an address
    struct text instance;
};

static void search_deinit(struct search *search)
{
    map_deinit(&search->definitions);
    text_deinit(&search->instance);
}

static uint64_t definition_key(uint64_t module, uint32_t token)
{
    return hash_number(hash_number(0, module), token);
}

// A dynamic method has no token, and is told by its name or address afterwards.
static bool wants(void *context, uint64_t module, uint32_t token)
{
    const struct search *search = context;
    return !token_row(token) || map_get(&search->definitions, definition_key(module, token));
}

static struct error *tolerate(void *context, struct error *error)
{
    return out_tolerate(((struct search *)context)->out, error);
}

static struct error *search_module(struct search *search, uint64_t module, const char *pattern)
{
    CLEANUP(vector_deinit) name_match_list matches = {0};
    bool is_wanted;
    TRY(module_matches(search->runtime, module, pattern, &is_wanted));
    if (is_wanted)
        TRY(name_search(search->runtime, module, search->name, &matches));
    vector_foreach (match, &matches) {
        if (match->method_token)
            TRY(map_put(&search->definitions, definition_key(module, match->method_token), search));
    }
    return NULL;
}

static struct error *find_by_name(struct search *search, const char *word)
{
    const char *separator = strchr(word, '!');
    CLEANUP(free_pointer) char *pattern = separator ? strndup(word, (size_t)(separator - word)) : strdup("*");
    CLEANUP(vector_deinit) address_list modules = {0};
    if (!pattern)
        return error_no_memory();
    search->name = separator ? separator + 1 : word;
    TRY(out_tolerate(search->out, modules_list(search->runtime, &modules)));
    vector_foreach (module, &modules)
        TRY(out_tolerate(search->out, search_module(search, *module, pattern)));
    return NULL;
}

static struct error *find_by_address(struct search *search, uint64_t address)
{
    struct code_block body;
    const struct method_desc *method = &search->view.method;
    TRY(method_operand_open(search->runtime, search->out, address, &search->view, &body));
    TRY(error_unless_fatal(method_bare_name_append(search->runtime, method, &search->instance)));
    return map_put(&search->definitions, definition_key(method->table.module, method->token), search);
}

static bool is_exactly(struct search *search, const struct pgo_method *method)
{
    if (!token_row(method->token))
        return search->name ? pgo_name_matches(method->name, search->name)
                            : method->method_desc == search->view.method.address;
    return search->name || strcmp(method->instance, text_string(&search->instance)) == 0;
}

// A generic definition has no code, nor has an instantiation whose code is shared. They stand for the others.
static struct error *narrow(struct search *search, struct pgo_profile *profile)
{
    bool has_exact = false;
    vector_foreach (method, &profile->methods)
        has_exact |= is_exactly(search, method);
    size_t kept = 0;
    vector_foreach (method, &profile->methods) {
        if (is_exactly(search, method) || (!has_exact && token_row(method->token)))
            profile->methods.items[kept++] = *method;
    }
    profile->methods.count = kept;
    return kept && !has_exact
               ? out_notice(search->out, "that very instantiation has no profile, so these are "
                                         "the method's others. Reference types share that of System.__Canon")
               : NULL;
}

static struct error *explain_absence(const struct search *search, const struct pgo_selection *selection)
{
    if (!search->definitions.count)
        return error_new(
            ERROR_NOT_FOUND,
            "no method named %s is defined in a loaded module. Write [Module!]Namespace.Type.Method, "
            "in the right letter case, and nested types as Outer+Inner",
            selection->method);
    const char *name = search->name ? search->name : search->view.name;
    if (!selection->with_dynamic)
        return error_new(ERROR_NOT_FOUND,
                         "%s has no static profile. 'dumppgo -source static' lists those that do", name);
    return error_new(ERROR_NOT_FOUND,
                     "%s has no %sprofile. The runtime instruments a method only once it is hot, only if it "
                     "has a branch or a site, and only with tiered compilation and TieredPGO on",
                     name, selection->with_static ? "" : "dynamic ");
}

struct error *pgo_select_from_target(struct invocation *call, const struct pgo_selection *selection,
                                     struct pgo_profile *profile, struct runtime **runtime)
{
    const char *word = selection->method;
    bool is_name = word && word[0] != '$' && strpbrk(word, ".!");
    uint64_t address = 0;
    if (word && !is_name)
        TRY(error_context(address_parse(call->session, word, &address),
                          "METHOD is Namespace.Type.Method or an address"));
    TRY(invocation_runtime(call, runtime));
    TRY(feature_require(*runtime, FEATURE_TYPES));
    CLEANUP(search_deinit) struct search search = {.runtime = *runtime, .out = call->out};
    if (word)
        TRY(is_name ? find_by_name(&search, word) : find_by_address(&search, address));
    struct pgo_query query = {*runtime, profile, selection->for_file, word ? wants : NULL, tolerate, &search};
    if (selection->with_dynamic)
        TRY(error_context(
            dynamic_profiles_add(&query),
            "cannot find the dynamic profile, which a mini dump lacks and '-source static' does not need"));
    if (selection->with_static)
        TRY(static_profiles_add(&query));
    if (!word)
        return NULL;
    TRY(narrow(&search, profile));
    // With warnings, the method may be in what could not be read.
    return profile->methods.count || !writer_is_complete(call->out) ? NULL
                                                                    : explain_absence(&search, selection);
}

static struct error *merge_files(struct invocation *call, struct pgo_profile *profile)
{
    CLEANUP(vector_deinit) VECTOR(struct merged_file) files = {0};
    vector_foreach (path, &call->operands) {
        TRY(pgo_input_add(&call->session->host, *path, profile));
        TRY(vector_push(&files, (struct merged_file){profile->methods.count}));
    }
    TRY(profile_merge(profile, files.items, files.count));
    for (size_t i = 0; i < files.count; i++) {
        if (files.items[i].left_out)
            TRY(out_tolerate(
                call->out,
                error_new(ERROR_BAD_DATA,
                          "%s counts %zu of its methods in other places than hotter profiles do, as "
                          "another runtime or JIT setting does. Those are left out",
                          call->operands.items[i], files.items[i].left_out)));
    }
    return NULL;
}

struct error *pgo_select_from_files(struct invocation *call, const char *method, struct pgo_profile *profile)
{
    if (method && strchr(method, '!'))
        return error_new(ERROR_USAGE, "a profile's file names no modules. Write Namespace.Type.Method alone");
    TRY(merge_files(call, profile));
    if (!method)
        return NULL;
    size_t kept = 0;
    vector_foreach (each, &profile->methods) {
        if (pgo_name_matches(each->name, method))
            profile->methods.items[kept++] = *each;
    }
    profile->methods.count = kept;
    return kept ? NULL
                : error_new(ERROR_NOT_FOUND,
                            "no file has a method named %s. Without -method, dumppgo lists them", method);
}
