#include "analysis/il_names.h"
#include "analysis/type_name.h"
#include "base/cleanup.h"
#include "commands/address.h"
#include "commands/method_operand.h"
#include "contracts/ecma_metadata.h"
#include "contracts/handlers.h"

#include <inttypes.h>

static struct error *append_caught_type(const struct method_view *view, const struct exception_clause *clause,
                                        struct text *name)
{
    if (clause->type_handle)
        return type_name_append(view->runtime, clause->type_handle, name);
    if (clause->flags & CLAUSE_CATCHES_SYSTEM_EXCEPTION) {
        text_append(name, "System.Exception");
        return text_error(name);
    }
    if (view->method.method_class == METHOD_DYNAMIC)
        return error_new(ERROR_UNSUPPORTED,
                         "the runtime does not publish what a dynamic method's tokens mean");
    const struct metadata *metadata;
    TRY(module_metadata(view->runtime, view->method.table.module, &metadata));
    return il_type_token_append(metadata, clause->type_token, NESTING_REFLECTION, name);
}

static void put_range(struct writer *out, const char *key, const char *label, const struct code_block *body,
                      struct code_range range)
{
    uint64_t start = code_block_address(body, range.start);
    // A range that ends with the hot part does not end at the start of the cold one.
    uint64_t end = range.end > range.start ? code_block_address(body, range.end - 1) + 1 : start;
    out_begin_object(out, key);
    out_address(out, "start", NULL, start);
    out_address(out, "end", NULL, end);
    out_number(out, "start_offset", NULL, range.start);
    out_number(out, "end_offset", NULL, range.end);
    out_end(out);
    out_line(out, "%-8s [%016" PRIx64 ", %016" PRIx64 "] [%x, %x]", label, start, end, range.start,
             range.end);
}

static void put_filter(struct writer *out, const struct code_block *body, uint32_t offset)
{
    uint64_t start = code_block_address(body, offset);
    out_begin_object(out, "filter");
    out_address(out, "start", NULL, start);
    out_number(out, "start_offset", NULL, offset);
    out_end(out);
    out_line(out, "Filter: [%016" PRIx64 "] [%x]", start, offset);
}

static struct error *put_clause(const struct method_view *view, const struct code_block *body, size_t index,
                                const struct exception_clause *clause)
{
    static const char *const sos_kinds[] = {[CLAUSE_CATCH] = "TYPED",
                                            [CLAUSE_FILTER] = "FILTER",
                                            [CLAUSE_FINALLY] = "FINALLY",
                                            [CLAUSE_FAULT] = "FAULT"};
    struct writer *out = view->out;
    out_blank_line(out);
    out_begin_object(out, NULL);
    out_string(out, "kind", NULL, clause_kind_name(clause->kind));
    if (clause->kind == CLAUSE_CATCH) {
        CLEANUP(text_deinit) struct text name = {0};
        struct error *error = append_caught_type(view, clause, &name);
        out_string(out, "type", NULL, error ? NULL : text_string(&name));
        bool catches_all = strcmp(text_string(&name), "System.Object") == 0;
        out_line(out, "EHHandler %zu: %s catch(%s)", index, sos_kinds[clause->kind],
                 error         ? "<unknown>"
                 : catches_all ? "..."
                               : text_string(&name));
        TRY(out_tolerate(out, error_context(error, "cannot name a caught type")));
    } else {
        out_line(out, "EHHandler %zu: %s", index, sos_kinds[clause->kind]);
    }
    put_range(out, "try", "Clause:", body, clause->guarded);
    put_range(out, "handler", "Handler:", body, clause->handler);
    if (clause->kind == CLAUSE_FILTER)
        put_filter(out, body, clause->filter_start);
    out_end(out);
    return out_stream(out);
}

static struct error *find_current_body(const struct method_view *view, struct code_block *body)
{
    const code_version_list *versions;
    TRY(error_context(code_versions_list(view->runtime, &view->method, &versions),
                      "cannot find the code of %s, so give an address in it", view->name));
    const struct code_version *current = code_version_current(versions);
    if (current)
        TRY(code_block_find(view->runtime, current->code, body));
    if (body->kind == BLOCK_METHOD)
        return NULL;
    if (versions->count)
        return error_new(ERROR_NOT_FOUND,
                         "%s is yet to be compiled again. Give the address of a body that dumpmd lists",
                         view->name);
    return error_new(ERROR_NOT_FOUND,
                     "%s has no compiled code of its own: it has not run, was inlined, or shares another "
                     "instantiation's. Give a code address, or use dumpil for the clauses of its IL",
                     view->name);
}

static struct error *run_ehinfo(struct invocation *call)
{
    uint64_t address;
    struct runtime *runtime;
    TRY(address_parse(call->session, call->operands.items[0], &address));
    TRY(invocation_runtime(call, &runtime));
    struct writer *out = call->out;
    struct method_view view;
    struct code_block body;
    TRY(method_operand_open(runtime, out, address, &view, &body));
    if (body.kind != BLOCK_METHOD)
        TRY(find_current_body(&view, &body));

    CLEANUP(vector_deinit) clause_list clauses = {0};
    struct error *error = handlers_list(runtime, &body, &clauses);
    if (error && !clauses.count)
        return error_context(error, "cannot read the exception clauses of %s", view.name);
    TRY(out_tolerate(out, error_context(error, "exception clauses are left out")));

    const char *tier;
    TRY(method_view_tier(&view, &body, &tier));
    TRY(method_view_put_identity(&view));
    out_address(out, "start", NULL, body.start);
    out_string(out, "kind", NULL, method_view_kind(&view, &body));
    out_string(out, "tier", NULL, tier);
    TRY(method_view_put_versions(&view, body.start));
    out_begin_array(out, "clauses");
    for (size_t i = 0; i < clauses.count; i++)
        TRY(put_clause(&view, &body, i, &clauses.items[i]));
    out_end(out);
    if (!clauses.count) {
        out_blank_line(out);
        out_line(out, "This code has no exception clauses.");
    }
    return NULL;
}

const struct command ehinfo_command = {
    .name = "ehinfo",
    .spelling = "EHInfo",
    .operands = "ADDR",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Show the exception handlers of compiled code",
    .description = "ADDR is an address in a compiled body, or a MethodDesc for the body that new\n"
                   "calls reach. Shows each clause's protected range, handler and caught type.",
    .examples = {"ehinfo 7f12a4d24e08", "ehinfo $pc"},
    .run = run_ehinfo,
};
