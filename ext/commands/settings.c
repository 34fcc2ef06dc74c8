// The settings of what clrlens does unasked in a debugger.
#include "base/cleanup.h"
#include "commands/command.h"
#include "stop_events.h"

#include <strings.h>

// Leaves `is_off` alone without an operand.
static struct error *parse_switch(const struct invocation *call, bool *is_off)
{
    const char *word = call->operands.count ? call->operands.items[0] : NULL;
    if (word && strcasecmp(word, "on") != 0 && strcasecmp(word, "off") != 0)
        return error_new(ERROR_USAGE, "'%s' is neither on nor off. Usage: %s [on|off]", word,
                         call->command->name);
    if (!call->session->host.load_symbols)
        return error_new(ERROR_UNSUPPORTED,
                         "%s is a setting of gdb and lldb. Open one with 'clrlens gdb' or 'clrlens lldb'",
                         call->command->name);
    if (word)
        *is_off = strcasecmp(word, "off") == 0;
    return NULL;
}

// A setting can be made before there is anything to apply it to.
static struct error *update_if_possible(struct invocation *call)
{
    struct error *omission = NULL;
    CLEANUP(error_cleanup) struct error *error = session_require_symbols(call->session, &omission);
    TRY(out_tolerate(call->out, omission));
    bool is_early = error && (error->code == ERROR_NO_TARGET || error->code == ERROR_NO_RUNTIME ||
                              error->code == ERROR_NOT_READY);
    return is_early ? NULL : TAKE(error);
}

static struct error *run_clrsymbols(struct invocation *call)
{
    struct symbol_keeper *keeper = &call->session->symbols;
    TRY(parse_switch(call, &keeper->is_off));
    TRY(keeper->is_off ? symbol_keeper_unload(keeper, &call->session->host) : update_if_possible(call));
    size_t symbols = 0;
    vector_foreach (file, &keeper->files)
        symbols += file->symbol_count;
    out_bool(call->out, "on", "Managed Symbols", !keeper->is_off);
    out_number(call->out, "symbols", "Symbols Loaded", symbols);
    out_number(call->out, "loads", "Files Written", keeper->loads);
    return NULL;
}

const struct command clrsymbols_command = {
    .name = "clrsymbols",
    .operands = "[on|off]",
    .max_operands = 1,
    .summary = "Turn the debugger's symbols for managed code on or off",
    .description = "While they are on, as they are at first, the debugger's own commands name\n"
                   "managed methods, show their lines and unwind through them. They are updated at\n"
                   "each stop. This command updates them too, for scripts that use no other.",
    .examples = {"clrsymbols", "clrsymbols off"},
    .run = run_clrsymbols,
};

static struct error *run_clrsignals(struct invocation *call)
{
    TRY(parse_switch(call, &call->session->stops_at_all_signals));
    out_bool(call->out, "on", "Passing Signals", !call->session->stops_at_all_signals);
    return NULL;
}

const struct command clrsignals_command = {
    .name = "clrsignals",
    .operands = "[on|off]",
    .max_operands = 1,
    .summary = "Pass the runtime's own signals on without stopping, or not",
    .description = "While this is on, as it is at first, the debugger does not stop for SIGPIPE, nor\n"
                   "for a SIGSEGV or SIGFPE that becomes an exception which managed code can catch.\n"
                   "It stops for every other fault. The GC's signal is passed on in any case.",
    .examples = {"clrsignals", "clrsignals off"},
    .run = run_clrsignals,
};
