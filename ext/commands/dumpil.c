#include "base/cleanup.h"
#include "commands/address.h"
#include "commands/il_output.h"
#include "commands/method_operand.h"
#include "contracts/ecma_metadata.h"
#include "contracts/feature_checks.h"
#include "contracts/loader.h"
#include "contracts/method_il.h"

#include <inttypes.h>

enum { OPTION_RAW };

// `module` is zero if it is not known.
static struct error *put_listing(struct runtime *runtime, struct writer *out, const struct il_body *body,
                                 uint64_t module)
{
    const struct metadata *metadata = NULL;
    struct error *error = module ? module_metadata(runtime, module, &metadata) : NULL;
    if (error)
        metadata = NULL;
    TRY(out_tolerate(out, error));
    return il_put_listing(runtime, out, body, metadata);
}

static struct error *find_module_holding(struct runtime *runtime, struct writer *out, uint64_t address,
                                         uint64_t *found)
{
    // The listing needs no module, so it works on a runtime whose modules cannot be read.
    const struct error *is_off;
    TRY(feature_status(runtime, FEATURE_MODULES, &is_off));
    if (is_off)
        return NULL;
    CLEANUP(vector_deinit) address_list modules = {0};
    TRY(out_tolerate(out, modules_list(runtime, &modules)));
    vector_foreach (each, &modules) {
        const struct module *module = NULL;
        TRY(out_tolerate(out, module_read(runtime, *each, &module)));
        if (module && module->base && address - module->base < module->size)
            *found = *each;
    }
    return NULL;
}

static struct error *dump_raw(struct runtime *runtime, struct writer *out, uint64_t address)
{
    struct il_body body;
    TRY(error_context(il_body_read(runtime, address, &body),
                      "-i takes the address that dumpil shows as ilAddr, and 0x%" PRIx64 " has no IL",
                      address));
    uint64_t module = 0;
    TRY(find_module_holding(runtime, out, address, &module));
    out_address_or_null(out, "module_address", "Module", module);
    return put_listing(runtime, out, &body, module);
}

static struct error *warn_unless_certain(const struct method_view *view, const struct code_block *code,
                                         const struct method_il *il)
{
    if (il->may_be_stale)
        return out_tolerate(view->out,
                            error_new(ERROR_UNSUPPORTED,
                                      "this is the IL in the image, which hot reload may have replaced. "
                                      "This runtime does not publish whether it has; .NET 11 does"));
    if (code->kind != BLOCK_METHOD || !view->versions)
        return NULL;
    // An edit that makes no new version takes the old code off the list.
    const struct code_version *version = code_version_at(view->versions, code->start);
    if (version ? version->il_version == il->version : il->source != IL_REPLACED)
        return NULL;
    return out_tolerate(view->out, error_new(ERROR_UNSUPPORTED,
                                             "this is the method's current IL, but the code at 0x%" PRIx64
                                             " was compiled from another version",
                                             code->start));
}

static struct error *dump_method(struct runtime *runtime, struct writer *out, uint64_t address)
{
    static const char *const sources[] = {
        [IL_FROM_IMAGE] = "image", [IL_EMITTED] = "emitted", [IL_REPLACED] = "replaced"};
    struct method_view view;
    struct code_block code;
    TRY(method_operand_open(runtime, out, address, &view, &code));
    struct method_il il;
    struct il_body body;
    struct error *error = method_il_find(runtime, &view.method, &il);
    if (!error)
        error = il_body_read(runtime, il.address, &body);
    if (error)
        return error_context(error, "cannot disassemble %s", view.name);
    TRY(warn_unless_certain(&view, &code, &il));
    TRY(method_view_put_identity(&view));
    out_string(out, "source", "IL Source", sources[il.source]);
    return put_listing(runtime, out, &body, view.method.table.module);
}

static struct error *run_dumpil(struct invocation *call)
{
    uint64_t address;
    struct runtime *runtime;
    TRY(address_parse(call->session, call->operands.items[0], &address));
    TRY(invocation_runtime(call, &runtime));
    return (call->option_values[OPTION_RAW] ? dump_raw : dump_method)(runtime, call->out, address);
}

const struct command dumpil_command = {
    .name = "dumpil",
    .spelling = "DumpIL",
    .operands = "ADDR",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Disassemble a method's IL",
    .description = "ADDR is a MethodDesc, or an address in a method's code. Shows the locals, the\n"
                   "instructions with their tokens resolved, and the exception blocks.",
    .options = {[OPTION_RAW] = {"i", "ADDR is that of an IL header"}},
    .examples = {"dumpil 7f12a4d24e08", "dumpil $pc", "dumpil -i 7f12a5102050"},
    .run = run_dumpil,
};
