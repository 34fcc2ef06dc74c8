#include "base/cleanup.h"
#include "commands/command.h"
#include "contracts/ecma_metadata.h"
#include "contracts/feature_checks.h"
#include "contracts/loader.h"

#include <inttypes.h>
#include <regex.h>

enum { OPTION_VERBOSE, OPTION_NAME };

static void put_details(struct writer *out, const struct module *module, const char *name,
                        const char *assembly)
{
    out_begin_object(out, NULL);
    out_string(out, "name", "Name", name);
    out_string(out, "path", "Path", module->path[0] ? module->path : NULL);
    out_string(out, "assembly", "Assembly Name", assembly);
    out_address(out, "address", "Module", module->address);
    out_address(out, "assembly_address", "Assembly", module->assembly);
    out_address_or_null(out, "base", "ImageBase", module->base);
    out_number(out, "size", "Size", module->size);
    out_bool(out, "dynamic", "IsDynamic", module->is_dynamic);
    out_bool(out, "collectible", "IsCollectible", module->is_collectible);
    out_bool(out, "ready_to_run", "IsReadyToRun", module->is_ready_to_run);
    out_end(out);
    out_blank_line(out);
}

static struct error *put_module(struct invocation *call, struct runtime *runtime, uint64_t address,
                                const regex_t *filter)
{
    struct writer *out = call->out;
    const struct module *module;
    const char *name = NULL;
    struct error *error = module_read(runtime, address, &module);
    if (error)
        return out_tolerate(out, error_context(error, "a module is left out"));
    TRY(out_tolerate(out, module_name(runtime, address, &name)));
    if (filter && regexec(filter, name ? name : "", 0, NULL, 0) != 0)
        return NULL;
    if (out->json || call->option_values[OPTION_VERBOSE]) {
        const char *assembly = NULL;
        TRY(out_tolerate(out, module_assembly_name(runtime, address, &assembly)));
        put_details(out, module, name, assembly);
    } else {
        const char *origin = module->is_dynamic ? " (Dynamic)" : module->path[0] ? "" : " (in memory)";
        out_line(out, "%016" PRIx64 " %08" PRIx32 " %s%s", module->base, module->size,
                 module->path[0] ? module->path
                 : name          ? name
                                 : "?",
                 origin);
    }
    return out_stream(out);
}

static struct error *list_modules(struct invocation *call, const regex_t *filter)
{
    struct runtime *runtime;
    TRY(invocation_runtime(call, &runtime));
    TRY(feature_require(runtime, FEATURE_MODULES));
    CLEANUP(vector_deinit) address_list modules = {0};
    TRY(out_tolerate(call->out, modules_list(runtime, &modules)));
    out_begin_array(call->out, "modules");
    vector_foreach (module, &modules)
        TRY(put_module(call, runtime, *module, filter));
    out_end(call->out);
    return NULL;
}

static struct error *run_clrmodules(struct invocation *call)
{
    const char *pattern = call->option_values[OPTION_NAME];
    if (!pattern)
        return list_modules(call, NULL);
    CLEANUP(regfree) regex_t filter = {0};
    int failure = regcomp(&filter, pattern, REG_EXTENDED | REG_ICASE | REG_NOSUB);
    if (!failure)
        return list_modules(call, &filter);
    char reason[128];
    regerror(failure, &filter, reason, sizeof reason);
    return error_new(ERROR_USAGE, "'%s' is not a regular expression: %s. Write one such as ^System\\.Net",
                     pattern, reason);
}

const struct command clrmodules_command = {
    .name = "clrmodules",
    .spelling = "ClrModules",
    .summary = "List the loaded managed modules",
    .description = "Shows each module's image base, image size (in hexadecimal) and path.",
    .options =
        {
            [OPTION_VERBOSE] = {"verbose", "also show its addresses and properties", .alias = "v"},
            [OPTION_NAME] = {"name", "only modules whose name matches", .alias = "n", .value_name = "REGEX"},
        },
    .examples = {"clrmodules", "clrmodules -v -n Shop"},
    .run = run_clrmodules,
};
