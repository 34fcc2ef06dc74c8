#include "base/cleanup.h"
#include "commands/address.h"
#include "commands/jit_report.h"
#include "output/trace_reader.h"
#include "tracing/jit_trace.h"

#include <inttypes.h>
#include <strings.h>
#include <time.h>

enum { OPTION_FILTER, OPTION_OUTPUT, OPTION_ROWS, OPTION_SORT, OPTION_FOREGROUND, OPTION_COUNT };
enum { DEFAULT_ROWS = 10 };

static struct error *put_partial_records(struct writer *out, const struct trace_summary *summary)
{
    if (!summary->partial_records)
        return NULL;
    return out_tolerate(out, error_new(ERROR_BAD_DATA,
                                       "%" PRIu64 " records lack a name or frames; their 'problem' says why",
                                       summary->partial_records));
}

static struct error *put_gaps(struct writer *out, const struct jit_trace *trace)
{
    if (trace->loss)
        TRY(out_tolerate(out,
                         error_new(ERROR_BAD_DATA, "the trace is incomplete: %s", trace->loss->message)));
    return put_partial_records(out, &trace->summary);
}

static struct error *put_status(struct writer *out, const struct jit_trace *trace)
{
    static const char *const states[] = {
        [TRACE_WAITING] = "waiting", [TRACE_RUNNING] = "running", [TRACE_ENDED] = "ended"};
    out_string(out, "state", "Trace", states[trace->state]);
    out_string(out, "file", "File", trace->file.path);
    out_string(out, "format", "Format", trace->file.format->name);
    out_number(out, "records", "Records", trace->summary.records);
    out_number(out, "filtered", trace->filters.all.count ? "Filtered Out" : NULL, trace->summary.filtered);
    if (trace->state == TRACE_WAITING)
        out_line(out, "It begins when a process loads the .NET runtime.");
    if (trace->write_failure)
        TRY(out_tolerate(out, error_new(ERROR_SYSTEM, "%s", trace->write_failure->message)));
    return put_gaps(out, trace);
}

static struct error *require_trace(const struct invocation *call)
{
    TRY(hooks_require(call->session, "tracing"));
    return call->session->jit_trace
               ? NULL
               : error_new(ERROR_NOT_FOUND, "there is no trace. Begin one with 'jittrace start'");
}

static struct error *start(struct invocation *call)
{
    TRY(hooks_require(call->session, "tracing"));
    const struct jit_trace *last = call->session->jit_trace;
    if (last && last->state != TRACE_ENDED)
        return error_new(ERROR_USAGE, "a trace is going to %s already. End it with 'jittrace stop'",
                         last->file.path);
    char dated[64];
    struct tm now;
    strftime(dated, sizeof dated, "jittrace-%Y%m%d-%H%M%S.jsonl", localtime_r(&(time_t){time(NULL)}, &now));
    const char *path = call->option_values[OPTION_OUTPUT];
    if (!path && access(dated, F_OK) == 0)
        return error_new(ERROR_USAGE, "%s exists already. Name a file with -o", dated);
    TRY(jit_trace_start(call->session, path ? path : dated, call->repeated.items, call->repeated.count));
    return put_status(call->out, call->session->jit_trace);
}

static struct error *status(struct invocation *call)
{
    TRY(require_trace(call));
    return put_status(call->out, call->session->jit_trace);
}

static struct error *stop(struct invocation *call)
{
    TRY(require_trace(call));
    jit_trace_stop(call->session);
    return put_status(call->out, call->session->jit_trace);
}

static struct error *parse_choice(const struct invocation *call, struct report_choice *choice)
{
    static const char *const measures[MEASURES] = {
        [MEASURE_COUNT] = "count", [MEASURE_TIME] = "time", [MEASURE_BYTES] = "bytes"};
    const char *order = call->option_values[OPTION_SORT];
    *choice = (struct report_choice){0, DEFAULT_ROWS, call->option_values[OPTION_FOREGROUND]};
    while (strcasecmp(order ? order : "time", measures[choice->order]) != 0) {
        if (++choice->order == MEASURES)
            return error_new(ERROR_USAGE, "-sort takes time, count or bytes, not '%s'", order);
    }
    const char *rows = call->option_values[OPTION_ROWS];
    return rows ? number_parse(rows, "a number of rows", &choice->rows) : NULL;
}

static struct error *report_file(struct invocation *call, const char *path,
                                 const struct report_choice *choice)
{
    const struct host *host = &call->session->host;
    CLEANUP(trace_summary_deinit) struct trace_summary summary = {0};
    struct error *gap;
    TRY(trace_read_summary(path, host->interrupted, host->context, &summary, &gap));
    TRY(out_tolerate(call->out, gap));
    TRY(put_partial_records(call->out, &summary));
    return jit_report_put(call->out, &summary, choice);
}

static struct error *report(struct invocation *call)
{
    struct report_choice choice;
    TRY(parse_choice(call, &choice));
    if (call->operands.count > 1)
        return report_file(call, call->operands.items[1], &choice);
    const struct jit_trace *trace = call->session->jit_trace;
    if (!trace)
        return error_new(ERROR_NOT_FOUND,
                         "there is no trace. Name a file, or begin one in gdb or lldb with 'jittrace start'");
    TRY(put_gaps(call->out, trace));
    return jit_report_put(call->out, &trace->summary, &choice);
}

static const struct action {
    const char *name;
    struct error *(*run)(struct invocation *call);
    unsigned options;
    bool takes_file;
} actions[] = {
    {"start", start, 1 << OPTION_FILTER | 1 << OPTION_OUTPUT},
    {"stop", stop},
    {"status", status},
    {"report", report, 1 << OPTION_ROWS | 1 << OPTION_SORT | 1 << OPTION_FOREGROUND, true},
};

static struct error *run_jittrace(struct invocation *call)
{
    const struct action *action = actions;
    while (strcasecmp(call->operands.items[0], action->name) != 0) {
        if (++action == actions + COUNT_OF(actions))
            return error_new(ERROR_USAGE, "jittrace takes start, stop, status or report, not '%s'",
                             call->operands.items[0]);
    }
    for (unsigned i = 0; i < OPTION_COUNT; i++) {
        if (call->option_values[i] && !(action->options >> i & 1))
            return error_new(ERROR_USAGE, "'jittrace %s' has no option -%s. See 'clr help jittrace'",
                             action->name, call->command->options[i].name);
    }
    if (call->operands.count > 1 && !action->takes_file)
        return error_new(ERROR_USAGE, "unexpected argument %s. A file to write follows 'start -o'",
                         call->operands.items[1]);
    return action->run(call);
}

const struct command jittrace_command = {
    .name = "jittrace",
    .spelling = "JitTrace",
    .operands = "start|stop|status|report [FILE]",
    .min_operands = 1,
    .max_operands = 2,
    .summary = "Record each JIT compilation with the stack that caused it",
    .description = "'start' works in gdb and lldb, before run or after attach, and the process does\n"
                   "not stop for it. The trace ends with 'stop' or with its process. 'report' ranks\n"
                   "what the last trace or a FILE in JSON Lines holds; the CLI has that too.",
    .options =
        {
            [OPTION_FILTER] = {"filter", "start: only methods whose full names begin so; repeatable",
                               .value_name = "PREFIX", .repeats = true},
            [OPTION_OUTPUT] = {"o", "start: JSON Lines, or .xml or .folded; else jittrace-TIME.jsonl",
                               .value_name = "FILE"},
            [OPTION_ROWS] = {"limit", "report: this many rows of each table (10 by default)",
                             .value_name = "N"},
            [OPTION_SORT] = {"sort", "report: by time, which is the default, count or bytes",
                             .value_name = "MEASURE"},
            [OPTION_FOREGROUND] = {"foreground", "report: without background recompilations"},
        },
    .examples = {"jittrace start -filter Shop. -o start.jsonl", "jittrace stop",
                 "jittrace report -foreground", "jittrace report start.jsonl -sort count"},
    .run = run_jittrace,
};
