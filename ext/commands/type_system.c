// dumpmd and dumpmt.
#include "analysis/method_slots.h"
#include "analysis/type_name.h"
#include "base/cleanup.h"
#include "commands/address.h"
#include "commands/method_output.h"
#include "contracts/feature_checks.h"
#include "contracts/loader.h"

#include <inttypes.h>

enum { OPTION_METHODS };

static struct error *begin(struct invocation *call, uint64_t *address, struct runtime **runtime)
{
    TRY(address_parse(call->session, call->operands.items[0], address));
    TRY(invocation_runtime(call, runtime));
    return feature_require(*runtime, FEATURE_TYPES);
}

// Consumes `cause`.
static struct error *not_a(const char *what, uint64_t address, const char *advice, struct error *cause)
{
    if (!cause || error_is_fatal(cause))
        return cause;
    CLEANUP(error_cleanup) struct error *owned = cause;
    bool is_unreadable = owned->code == ERROR_UNREADABLE;
    return error_new(ERROR_NOT_FOUND, "0x%" PRIx64 " is not a %s%s%s%s. %s", address, what,
                     is_unreadable ? " that can be read (" : "", is_unreadable ? owned->message : "",
                     is_unreadable ? ")" : "", advice);
}

static struct error *run_dumpmd(struct invocation *call)
{
    uint64_t address;
    struct runtime *runtime;
    TRY(begin(call, &address, &runtime));
    struct method_desc method;
    TRY(not_a("MethodDesc", address, "ip2md gives the one for a code address, name2ee for a name",
              method_desc_verify(runtime, address, &method)));
    if (method.is_vacant) {
        return error_new(ERROR_NOT_FOUND,
                         "0x%" PRIx64
                         " is the MethodDesc of no method now: its dynamic method was collected, or is yet "
                         "to be made. 'codeheaps -methods' lists the live ones",
                         address);
    }
    struct method_view view;
    TRY(method_view_open(runtime, call->out, address, &view));
    TRY(method_view_put_identity(&view));
    out_number(call->out, "slot", "Slot", method.slot);
    uint64_t entry = 0;
    TRY(out_tolerate(call->out, method_entry_point(runtime, &method, &entry)));
    out_address_or_null(call->out, "entry", "Entry Point", entry);
    const struct code_version *current = method_view_current(&view);
    out_address_or_null(call->out, "code", NULL, current ? current->code : 0);
    return method_view_put_versions(&view, current ? current->code : 0);
}

const struct command dumpmd_command = {
    .name = "dumpmd",
    .spelling = "DumpMD",
    .operands = "METHODDESC",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Show a method by its MethodDesc",
    .description =
        "Shows the method's name, type, token and module, and each compiled version\nwith its tier.",
    .examples = {"dumpmd 7f12a4d24e08"},
    .run = run_dumpmd,
};

static struct error *put_slots(struct runtime *runtime, struct writer *out, const struct method_table *table)
{
    static const struct column columns[] = {
        {"entry", "Entry", ADDRESS_WIDTH},
        {"method_desc", "MethodDesc", ADDRESS_WIDTH},
        {"jit", "JIT", 6},
        {"slot", "Slot", 6},
        {"method", "Name", 0},
        {0},
    };
    CLEANUP(vector_deinit) method_slot_list slots = {0};
    TRY(out_tolerate(out, error_context(method_slots_list(runtime, table, &slots), "methods are left out")));
    out_line(out, "--------------------------------------");
    out_line(out, "MethodDesc Table");
    out_begin_table(out, "methods", columns);
    vector_foreach (slot, &slots) {
        struct method_view view;
        TRY(method_view_open(runtime, out, slot->method_desc, &view));
        const struct code_version *current = method_view_current(&view);
        out_begin_row(out);
        out_address(out, "entry", NULL, slot->entry);
        out_address(out, "method_desc", NULL, slot->method_desc);
        out_string(out, "jit", NULL,
                   !view.versions             ? NULL
                   : !current                 ? "NONE"
                   : current->is_ready_to_run ? "PreJIT"
                                              : "JIT");
        out_hex_number(out, "slot", NULL, slot->slot);
        out_string(out, "method", NULL, view.name);
        out_end(out);
        TRY(out_stream(out));
    }
    out_end(out);
    return NULL;
}

static struct error *put_names(struct runtime *runtime, struct writer *out, const struct method_table *table)
{
    CLEANUP(text_deinit) struct text name = {0};
    struct error *error = type_name_append(runtime, table->address, &name);
    out_string(out, "name", "Name", error ? NULL : text_string(&name));
    TRY(out_tolerate(out, error));
    out_token(out, "token", "mdToken", table->token);
    const struct module *module = NULL;
    if (table->module)
        TRY(out_tolerate(out, module_read(runtime, table->module, &module)));
    out_string(out, "file", "File", module && module->path[0] ? module->path : NULL);
    return NULL;
}

static struct error *run_dumpmt(struct invocation *call)
{
    uint64_t address;
    struct runtime *runtime;
    TRY(begin(call, &address, &runtime));
    struct method_table table;
    TRY(not_a("MethodTable", address, "name2ee gives the one for a type's name",
              method_table_read(runtime, address, &table)));
    struct writer *out = call->out;
    out_address(out, "mt", NULL, address);
    out_address_or_null(out, "parent", "Parent", table.parent);
    out_address(out, "canonical", table.canonical != address ? "Canonical" : NULL, table.canonical);
    out_address_or_null(out, "module_address", "Module", table.module);
    TRY(put_names(runtime, out, &table));
    out_hex_number(out, "base_size", "BaseSize", table.base_size);
    out_hex_number(out, "component_size", table.component_size ? "ComponentSize" : NULL,
                   table.component_size);
    out_bool(out, "has_gc_pointers", NULL, table.has_gc_pointers);
    out_string(out, NULL, "Has GC Pointers", table.has_gc_pointers ? "true" : "false");
    out_number(out, "method_count", "Number of Methods", table.method_count);
    out_number(out, "interface_count", "Number of IFaces in IFaceMap", table.interface_count);
    return call->option_values[OPTION_METHODS] ? put_slots(runtime, out, &table) : NULL;
}

const struct command dumpmt_command = {
    .name = "dumpmt",
    .spelling = "DumpMT",
    .operands = "METHODTABLE",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Show a type by its MethodTable",
    .description = "Shows the type's name, parent, module and sizes.",
    .options = {[OPTION_METHODS] = {"md", "also list its methods, inherited virtual ones included"}},
    .examples = {"dumpmt 7f12a4d24f88", "dumpmt -md 7f12a4d24f88"},
    .run = run_dumpmt,
};
