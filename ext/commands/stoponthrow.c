#include "base/cleanup.h"
#include "breakpoints/method_pattern.h"
#include "commands/breakpoint_output.h"

static struct error *run_stoponthrow(struct invocation *call)
{
    bool is_done;
    TRY(breakpoint_command_manage(call, true, &is_done));
    if (is_done)
        return NULL;
    const char *type = call->operands.count ? call->operands.items[0] : NULL;
    CLEANUP(text_deinit) struct text bare = {0};
    if (call->operands.count > 1 ||
        (type && (!*type || !name_append_bare(type, &bare) || name_has_arguments(type))))
        return error_new(ERROR_USAGE, "give one type, without generic arguments, or none for any exception");
    CLEANUP(text_deinit) struct text label = {0};
    text_printf(&label, "throw of %s", type ? type : "any exception");
    TRY(text_error(&label));
    struct breakpoint wanted = {.is_throw = true, .spec.name = type, .label = text_string(&label)};
    return breakpoint_command_add(call, &wanted);
}

const struct command stoponthrow_command = {
    .name = "stoponthrow",
    .spelling = "StopOnThrow",
    .operands = "[TYPE|NUMBER...]",
    .max_operands = ANY_NUMBER,
    .summary = "Stop when a managed exception is thrown, in gdb or lldb",
    .description = "Stops before any handler has run, for TYPE and the types that derive from it, or\n"
                   "for all. Rethrows count, as do the exceptions of null references and divisions.\n"
                   "'pe' shows the exception. These breakpoints share their numbers with bpmd's.",
    .options = {[OPTION_COUNT_ONLY] = {"count", "count the throws, and do not stop"},
                [OPTION_LIST] = {"list", "show these breakpoints or all for throws"},
                [OPTION_CLEAR] = {"clear", "remove these breakpoints or all for throws"}},
    .examples = {"stoponthrow", "stoponthrow System.IO.IOException", "stoponthrow -clear"},
    .run = run_stoponthrow,
};
