#include "commands/method_output.h"

#include "analysis/method_name.h"
#include "contracts/ecma_metadata.h"

#include <inttypes.h>

static const char *const sos_tier_names[TIER_COUNT] = {
    [TIER_UNKNOWN] = "Unknown Tier",
    [TIER_READY_TO_RUN] = "ReadyToRun",
    [TIER_0] = "QuickJitted",
    [TIER_0_INSTRUMENTED] = "QuickJitted + Instrumented",
    [TIER_OSR] = "OptimizedTier1OSR",
    [TIER_1] = "OptimizedTier1",
    [TIER_1_INSTRUMENTED] = "OptimizedTier1 + Instrumented",
    [TIER_OPTIMIZED] = "Optimized",
    [TIER_MIN_OPTS] = "MinOptJitted",
};

struct error *method_view_open(struct runtime *runtime, struct writer *out, uint64_t method_desc,
                               struct method_view *view)
{
    *view = (struct method_view){.runtime = runtime, .out = out, .name = "<unknown>"};
    struct error *error = method_desc_read(runtime, method_desc, &view->method);
    if (error) {
        view->method = (struct method_desc){.address = method_desc};
        return out_tolerate(out, error_context(error, "cannot read a method"));
    }
    view->is_readable = true;
    TRY(out_tolerate(out, method_name(runtime, &view->method, &view->name)));
    return out_tolerate(out, code_versions_list(runtime, &view->method, &view->versions));
}

const struct code_version *method_view_current(const struct method_view *view)
{
    return view->versions ? code_version_current(view->versions) : NULL;
}

const char *method_view_kind(const struct method_view *view, const struct code_block *body)
{
    if (body->section.kind == SECTION_READY_TO_RUN)
        return "readytorun";
    if (body->section.kind == SECTION_INTERPRETER_HEAP)
        return "interpreted";
    if (view->method.method_class == METHOD_DYNAMIC)
        return view->method.is_il_stub ? "il-stub" : "dynamic";
    return "jit";
}

struct error *method_view_tier(const struct method_view *view, const struct code_block *body,
                               const char **name)
{
    enum tier tier = body->section.kind == SECTION_READY_TO_RUN ? TIER_READY_TO_RUN : TIER_UNKNOWN;
    if (!tier && view->versions)
        TRY(out_tolerate(view->out, code_body_tier(view->runtime, &view->method, body->start, &tier)));
    *name = tier_name(tier);
    return NULL;
}

struct error *method_view_put_async_role(const struct method_view *view)
{
    enum async_role role = ASYNC_NONE;
    if (view->is_readable)
        TRY(out_tolerate(view->out, method_async_role(view->runtime, &view->method, &role)));
    if (role)
        out_string(view->out, "async", "Runtime Async", role == ASYNC_BODY ? "body" : "thunk");
    return NULL;
}

struct error *method_view_put_identity(const struct method_view *view)
{
    struct writer *out = view->out;
    const struct method_desc *method = &view->method;
    const char *module = NULL;
    if (view->is_readable)
        TRY(out_tolerate(out, module_name(view->runtime, method->table.module, &module)));
    out_address(out, "method_desc", "MethodDesc", method->address);
    out_string(out, "method", "Method Name", view->name);
    TRY(method_view_put_async_role(view));
    out_address_or_null(out, NULL, "Class", method->table.canonical);
    out_address_or_null(out, "mt", "MethodTable", method->table.address);
    if (view->is_readable)
        out_token(out, "token", "mdToken", method->token);
    else
        out_null(out, "token");
    out_address_or_null(out, "module_address", "Module", method->table.module);
    out_string(out, "module", "Module Name", module);
    return NULL;
}

struct error *method_view_put_versions(const struct method_view *view, uint64_t shown)
{
    struct writer *out = view->out;
    if (!view->versions) {
        out_null(out, "versions");
        return NULL;
    }
    out_bool(out, NULL, "IsJitted", shown || view->versions->count);
    out_address_or_null(out, NULL, "Current CodeAddr", shown);
    if (view->versions->count)
        out_line(out, "Version History:");
    out_begin_array(out, "versions");
    vector_foreach (version, view->versions) {
        enum tier tier;
        TRY(out_tolerate(out, code_version_tier(view->runtime, &view->method, version, &tier)));
        out_begin_object(out, NULL);
        out_address(out, "start", NULL, version->code);
        out_string(out, "tier", NULL, tier_name(tier));
        out_bool(out, "active", NULL, version->is_current);
        out_number(out, "il_version", NULL, version->il_version);
        out_end(out);
        out_line(out, "     CodeAddr:        %016" PRIx64 "  (%s)%s%s", version->code, sos_tier_names[tier],
                 version->il_version ? "  replaced IL" : "", version->is_current ? "  active" : "");
    }
    out_end(out);
    return NULL;
}
