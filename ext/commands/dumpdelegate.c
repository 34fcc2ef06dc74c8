#include "analysis/method_name.h"
#include "base/cleanup.h"
#include "commands/object_operand.h"
#include "heap/delegate.h"

#include <inttypes.h>

static struct error *name_method(struct runtime *runtime, uint64_t address, const char **name)
{
    struct method_desc method;
    TRY(method_desc_read(runtime, address, &method));
    return method_name(runtime, &method, name);
}

static struct error *put_call(struct runtime *runtime, struct writer *out, uint64_t single)
{
    static const char *const kinds[] = {
        [DELEGATE_INSTANCE] = "instance",
        [DELEGATE_STATIC] = "static",
        [DELEGATE_OPEN_INSTANCE] = "open-instance",
        [DELEGATE_CLOSED_STATIC] = "closed-static",
        [DELEGATE_NATIVE] = "native",
    };
    struct delegate_call call;
    const char *name = NULL;
    TRY(out_tolerate(out, delegate_call_read(runtime, single, &call)));
    if (call.method_desc)
        TRY(out_tolerate(out, name_method(runtime, call.method_desc, &name)));
    out_begin_object(out, NULL);
    out_address_or_null(out, "delegate", NULL, single);
    out_string(out, "kind", NULL, kinds[call.kind]);
    out_address_or_null(out, "target", NULL, call.target);
    out_address_or_null(out, "entry", NULL, call.entry);
    out_address_or_null(out, "method_desc", NULL, call.method_desc);
    out_string(out, "method", NULL, name);
    out_end(out);
    if (call.kind == DELEGATE_NATIVE)
        out_line(out, "%016x %016x <native code at %016" PRIx64 ">", 0, 0, call.entry);
    else
        out_line(out, "%016" PRIx64 " %016" PRIx64 " %s", call.target, call.method_desc,
                 name ? name : "<unknown>");
    return out_stream(out);
}

static struct error *run_dumpdelegate(struct invocation *call)
{
    struct object_operand operand;
    CLEANUP(vector_deinit) address_list singles = {0};
    TRY(object_operand_read(call, &operand));
    struct error *error = error_context(delegate_list(operand.runtime, &operand.value, &singles),
                                        "cannot read %s", call->operands.items[0]);
    TRY(singles.count ? out_tolerate(call->out, error) : error);
    out_address(call->out, "address", NULL, operand.value.object);
    out_string(call->out, "type", NULL, operand.value.type->name);
    out_heading(call->out, "%-16s %-16s Name", "Target", "Method");
    out_begin_array(call->out, "calls");
    vector_foreach (single, &singles)
        TRY(put_call(operand.runtime, call->out, *single));
    out_end(call->out);
    return NULL;
}

const struct command dumpdelegate_command = {
    .name = "dumpdelegate",
    .spelling = "DumpDelegate",
    .operands = "OBJECT",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "List the methods that a delegate calls",
    .description = "Shows each target and MethodDesc, in the order of the calls. OBJECT is as for\n"
                   "dumpobj, so an event's name lists its handlers.",
    .examples = {"dumpdelegate 7f12a4c01040", "dumpdelegate Shop.Cache.Changed"},
    .run = run_dumpdelegate,
};
