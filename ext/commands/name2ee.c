#include "analysis/name_search.h"
#include "analysis/type_name.h"
#include "base/cleanup.h"
#include "commands/command.h"
#include "commands/method_output.h"
#include "contracts/ecma_metadata.h"
#include "contracts/feature_checks.h"
#include "contracts/loader.h"

struct search {
    struct runtime *runtime;
    struct writer *out;
    const char *module_pattern;
    const char *name;
    size_t modules_matched;
    size_t found;
};

static struct error *put_loaded_method(const struct search *search, uint64_t method_desc)
{
    struct method_view view;
    TRY(method_view_open(search->runtime, search->out, method_desc, &view));
    const struct code_version *current = method_view_current(&view);
    out_string(search->out, "name", "Name", view.name);
    TRY(method_view_put_async_role(&view));
    out_address_or_null(search->out, "code", "JITTED Code Address", current ? current->code : 0);
    if (view.versions && !current)
        out_line(search->out,
                 "Not JITTED yet. For a generic method, find its instantiations with 'codeheaps -methods'.");
    return NULL;
}

// The name from the metadata alone.
static struct error *put_declared_name(const struct search *search, uint64_t module,
                                       const struct name_match *match)
{
    CLEANUP(text_deinit) struct text name = {0};
    TRY(type_def_name_append(search->runtime, module, match->type_token, &name));
    if (match->method_token) {
        const struct metadata *metadata;
        struct method_row row;
        TRY(module_metadata(search->runtime, module, &metadata));
        TRY(metadata_method(metadata, match->method_token, &row));
        text_printf(&name, ".%s", row.name);
    }
    out_string(search->out, "name", "Name", text_string(&name));
    if (match->method_token)
        out_null(search->out, "code");
    return text_error(&name);
}

static struct error *put_match(struct search *search, uint64_t module, const struct name_match *match)
{
    struct writer *out = search->out;
    const char *assembly = NULL;
    TRY(out_tolerate(out, module_name(search->runtime, module, &assembly)));
    if (search->found++)
        out_line(out, "--------------------------------------");
    bool is_method = match->method_token;
    const char *label = is_method ? "MethodDesc" : "MethodTable";
    out_begin_object(out, NULL);
    out_string(out, "kind", NULL, is_method ? "method" : "type");
    out_address(out, "module_address", "Module", module);
    out_string(out, "module", "Assembly", assembly);
    out_token(out, "token", "Token", is_method ? match->method_token : match->type_token);
    out_address_or_null(out, is_method ? "method_desc" : "mt", label, match->address);
    if (!match->address)
        out_string(out, NULL, label, "<not loaded yet>");
    TRY(is_method && match->address ? put_loaded_method(search, match->address)
                                    : put_declared_name(search, module, match));
    out_end(out);
    return out_stream(out);
}

static struct error *search_module(struct search *search, uint64_t module)
{
    bool is_wanted = false;
    TRY(out_tolerate(search->out,
                     module_matches(search->runtime, module, search->module_pattern, &is_wanted)));
    if (!is_wanted)
        return NULL;
    search->modules_matched++;
    CLEANUP(vector_deinit) name_match_list matches = {0};
    TRY(out_tolerate(search->out, name_search(search->runtime, module, search->name, &matches)));
    vector_foreach (match, &matches)
        TRY(put_match(search, module, match));
    return NULL;
}

static struct error *run_name2ee(struct invocation *call)
{
    CLEANUP(free_pointer) char *first = strdup(call->operands.items[0]);
    if (!first)
        return error_no_memory();
    struct search search = {.out = call->out, .module_pattern = "*", .name = first};
    char *separator = strchr(first, '!');
    if (call->operands.count == 2) {
        search.module_pattern = first;
        search.name = call->operands.items[1];
    } else if (separator) {
        *separator = '\0';
        search.module_pattern = first;
        search.name = separator + 1;
    }
    if (!search.module_pattern[0] || !search.name[0])
        return error_new(
            ERROR_USAGE,
            "a module or a name is missing. Write Module!Namespace.Type, or *!Namespace.Type.Method");

    TRY(invocation_runtime(call, &search.runtime));
    TRY(feature_require(search.runtime, FEATURE_TYPES));
    CLEANUP(vector_deinit) address_list modules = {0};
    TRY(out_tolerate(call->out, modules_list(search.runtime, &modules)));
    out_begin_array(call->out, "results");
    vector_foreach (module, &modules)
        TRY(search_module(&search, *module));
    out_end(call->out);
    // With warnings, the name may be in what could not be read.
    if (search.found || !writer_is_complete(call->out))
        return NULL;
    if (!search.modules_matched)
        return error_new(ERROR_NOT_FOUND,
                         "no module named %s is loaded. clrmodules lists them; * searches all",
                         search.module_pattern);
    return error_new(ERROR_NOT_FOUND,
                     "no type or method named %s is defined in %s. Give the namespace too, in the right "
                     "letter case, and write nested types as Outer+Inner",
                     search.name,
                     strcmp(search.module_pattern, "*") == 0 ? "any loaded module" : search.module_pattern);
}

const struct command name2ee_command = {
    .name = "name2ee",
    .spelling = "Name2EE",
    .operands = "[MODULE!]NAME",
    .min_operands = 1,
    .max_operands = 2,
    .summary = "Find a type or a method by name",
    .description = "NAME is Namespace.Type or Namespace.Type.Method; every overload is shown. Write\n"
                   "a nested type as Outer+Inner. A generic type's `1 may be left out. MODULE is a\n"
                   "file or assembly name, or * for all; a space may take the place of the !.",
    .examples = {"name2ee Shop.dll!Shop.Cart.Add", "name2ee *!System.String",
                 "name2ee System.Collections.Generic.List"},
    .run = run_name2ee,
};
