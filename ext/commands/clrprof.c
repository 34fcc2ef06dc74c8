#include "base/cleanup.h"
#include "base/clock.h"
#include "base/replacement_file.h"
#include "commands/address.h"
#include "commands/profile_output.h"
#include "output/profile_formats.h"
#include "profiling/profile_run.h"

#include <inttypes.h>
#include <strings.h>

enum {
    OPTION_SECONDS,
    OPTION_HZ,
    OPTION_WALL,
    OPTION_EVENT,
    OPTION_OUTPUT,
    OPTION_JITTER,
    OPTION_SEED,
    OPTION_BUFFER,
    OPTION_PAUSED,
    OPTION_LIMIT,
    OPTION_SORT
};
enum {
    DEFAULT_SECONDS = 10,
    MAX_SECONDS = 7 * 24 * 3600,
    DEFAULT_HZ = 99,
    MAX_HZ = 5000,
    DEFAULT_JITTER = 50,
    MAX_JITTER = 75
};
enum {
    DEFAULT_BUFFER_KIB = 16 << 10,
    MAX_BUFFER_KIB = 1 << 20,
    DEFAULT_ROWS = 20,
    TOLERATED_CUT_PERCENT = 1
};

struct choices {
    struct profile_request request;
    uint64_t hz;
    uint64_t jitter;
    uint64_t seed;
    uint64_t rows;
    enum profile_order order;
    const char *path;
    const struct profile_format *format;
};

// Leaves `*number` alone if the option is absent.
static struct error *parse_bounded(const struct invocation *call, unsigned option, uint64_t least,
                                   uint64_t most, uint64_t *number)
{
    const char *word = call->option_values[option];
    if (word)
        TRY(number_parse(word, "a whole number", number));
    if (*number >= least && *number <= most)
        return NULL;
    return error_new(ERROR_USAGE, "-%s takes a number from %" PRIu64 " to %" PRIu64 ", not %s",
                     call->command->options[option].name, least, most, word);
}

// By hand, since a debugger's locale may have a comma for the point.
static struct error *parse_seconds(const char *word, uint64_t *nanoseconds)
{
    const char *next = word;
    uint64_t seconds = 0;
    for (; *next >= '0' && *next <= '9' && seconds <= MAX_SECONDS; next++)
        seconds = seconds * 10 + (uint64_t)(*next - '0');
    *nanoseconds = seconds * SECOND;
    next += *next == '.';
    for (uint64_t unit = SECOND / 10; seconds <= MAX_SECONDS && *next >= '0' && *next <= '9';
         next++, unit /= 10)
        *nanoseconds += unit * (uint64_t)(*next - '0');
    if (!*next && *nanoseconds >= MILLISECOND && *nanoseconds <= MAX_SECONDS * SECOND)
        return NULL;
    return error_new(ERROR_USAGE, "-seconds takes a number from 0.001 to %d, not %s", MAX_SECONDS, word);
}

static struct error *parse_sampling(const struct invocation *call, struct choices *choices)
{
    const char *const *values = call->option_values;
    struct profile_request *request = &choices->request;
    if (values[OPTION_WALL] && values[OPTION_EVENT])
        return error_new(ERROR_USAGE, "-wall samples by the clock, so it takes no -event");
    TRY(event_kind_find(values[OPTION_EVENT] ? values[OPTION_EVENT] : "cpu-clock", &request->plan.event));
    uint64_t buffer = DEFAULT_BUFFER_KIB;
    TRY(parse_bounded(call, OPTION_HZ, 1, MAX_HZ, &choices->hz));
    TRY(parse_bounded(call, OPTION_JITTER, 0, MAX_JITTER, &choices->jitter));
    TRY(parse_bounded(call, OPTION_SEED, 0, UINT32_MAX, &choices->seed));
    TRY(parse_bounded(call, OPTION_BUFFER, 1, MAX_BUFFER_KIB, &buffer));
    uint64_t mean = request->plan.event->per_second / choices->hz;
    request->plan.period = (struct period){mean, mean * choices->jitter / 100, choices->seed};
    request->plan.method = values[OPTION_WALL] ? SAMPLE_ALL_THREADS : SAMPLE_BY_EVENT;
    request->plan.buffer_size = buffer << 10;
    request->may_fall_back = !values[OPTION_EVENT];
    request->begins_paused = values[OPTION_PAUSED];
    request->nanoseconds = DEFAULT_SECONDS * SECOND;
    return values[OPTION_SECONDS] ? parse_seconds(values[OPTION_SECONDS], &request->nanoseconds) : NULL;
}

static struct error *parse_output(const struct invocation *call, struct choices *choices)
{
    const char *order = call->option_values[OPTION_SORT];
    if (order && strcasecmp(order, "self") != 0 && strcasecmp(order, "total") != 0)
        return error_new(ERROR_USAGE, "-sort takes self or total, not '%s'", order);
    choices->order = order && strcasecmp(order, "total") == 0 ? BY_TOTAL : BY_SELF;
    TRY(parse_bounded(call, OPTION_LIMIT, 0, UINT64_MAX, &choices->rows));
    choices->path = call->option_values[OPTION_OUTPUT];
    if (!choices->path)
        return NULL;
    TRY(profile_format_for(choices->path, &choices->format));
    return replacement_file_check(choices->path);
}

static struct error *write_file(const struct choices *choices, const struct profile *profile)
{
    CLEANUP(text_deinit) struct text bytes = {0};
    TRY(choices->format->write(profile, &bytes));
    return replacement_file_write(choices->path,
                                  (struct span){(const uint8_t *)text_string(&bytes), bytes.length});
}

// More than a tenth is missing, and more than chance would explain.
static struct error *check_coverage(const struct sampling_result *result)
{
    const struct profile *profile = &result->profile;
    uint64_t expected = result->cpu_ns / profile->period;
    uint64_t missing = expected - MIN(expected, profile->samples + profile->dropped);
    if (missing * 10 <= expected || missing * missing <= 16 * expected)
        return NULL;
    return error_new(
        ERROR_NOT_FOUND,
        "%" PRIu64
        "%% of the process's CPU time has no samples. Its threads may be too short-lived; raise -hz",
        missing * 100 / expected);
}

static struct error *put_gaps(struct writer *out, struct profile_outcome *outcome)
{
    const struct profile *profile = &outcome->result.profile;
    const struct sample_quality *quality = &outcome->result.quality;
    CLEANUP(text_deinit) struct text fallback = {0};
    if (outcome->fallback_reason)
        text_printf(&fallback, "%s. So %s sampled through ptrace", outcome->fallback_reason->message,
                    outcome->method == SAMPLE_ALL_THREADS ? "all threads, waiting ones too, were"
                                                          : "the threads that ran or waited for a CPU were");
    if (fallback.length)
        TRY(out_notice(out, text_string(&fallback)));
    if (outcome->method == SAMPLE_BY_EVENT && !outcome->result.sees_kernel)
        TRY(out_notice(out, "time in the kernel is left out. That needs CAP_PERFMON, or "
                            "kernel.perf_event_paranoid at 1 or less"));
    TRY(out_tolerate(out, error_context(TAKE(outcome->result.failure), "sampling ended early")));
    if (profile->dropped)
        TRY(out_tolerate(out, error_new(ERROR_SYSTEM,
                                        "%" PRIu64 " of %" PRIu64
                                        " samples were dropped. Lower -hz, or raise -buffer",
                                        profile->dropped, profile->dropped + profile->samples)));
    if (outcome->method == SAMPLE_BY_EVENT && profile->is_time)
        TRY(out_tolerate(out, check_coverage(&outcome->result)));
    // A few are to be expected, and one alone says nothing.
    uint64_t flawed = MAX(quality->cut, quality->unnamed);
    if (flawed < 2 || flawed * 100 <= profile->samples * TOLERATED_CUT_PERCENT)
        return NULL;
    return out_tolerate(out, error_new(ERROR_UNREADABLE,
                                       "%" PRIu64 " stacks are cut and %" PRIu64
                                       " have an unnamed method, so the totals of their callers are too low",
                                       quality->cut, quality->unnamed));
}

static void put_heading(struct writer *out, const struct choices *choices,
                        const struct profile_outcome *outcome)
{
    static const char *const endings[] = {[RUN_TIMED_OUT] = "time",
                                          [RUN_INTERRUPTED] = "interrupt",
                                          [RUN_STOPPED] = "stop",
                                          [RUN_EXITED] = "exit"};
    const struct profile *profile = &outcome->result.profile;
    uint64_t milliseconds = profile->duration_ns / MILLISECOND;
    out_line(out,
             "%" PRIu64 " samples of %s in %" PRIu64 ".%02" PRIu64 " s, %" PRIu64 " dropped, %" PRIu64
             " cut (seed %" PRIu64 ")",
             profile->samples, profile->event, milliseconds / 1000, milliseconds % 1000 / 10,
             profile->dropped, outcome->result.quality.cut, choices->seed);
    if (outcome->ending == RUN_EXITED || outcome->ending == RUN_STOPPED)
        out_line(out, "The process %s before the time was up.",
                 outcome->ending == RUN_EXITED ? "exited" : "stopped");
    out_number(out, "pid", NULL, profile->pid);
    out_string(out, "event", NULL, profile->event);
    out_number(out, "period", NULL, profile->period);
    out_number(out, "jitter", NULL, choices->jitter);
    out_number(out, "seed", NULL, choices->seed);
    out_number(out, "duration_ns", NULL, profile->duration_ns);
    out_string(out, "ended_by", NULL, endings[outcome->ending]);
    out_bool(out, "kernel", NULL, outcome->result.sees_kernel);
    out_number(out, "samples", NULL, profile->samples);
    out_number(out, "dropped", NULL, profile->dropped);
    out_number(out, "cut", NULL, outcome->result.quality.cut);
    out_number(out, "unnamed", NULL, outcome->result.quality.unnamed);
}

static struct error *run_clrprof(struct invocation *call)
{
    struct choices choices = {
        .hz = DEFAULT_HZ, .jitter = DEFAULT_JITTER, .seed = (uint32_t)monotonic_now(), .rows = DEFAULT_ROWS};
    TRY(parse_sampling(call, &choices));
    TRY(parse_output(call, &choices));
    CLEANUP(profile_outcome_deinit) struct profile_outcome outcome = {0};
    TRY(profile_run(call->session, &choices.request, &outcome));
    // The table is still worth having if the disk is full.
    CLEANUP(error_cleanup)
    struct error *unwritten = choices.path ? write_file(&choices, &outcome.result.profile) : NULL;
    put_heading(call->out, &choices, &outcome);
    out_string(call->out, "file", NULL, unwritten ? NULL : choices.path);
    if (choices.path && !unwritten)
        out_line(call->out, "Wrote %s", choices.path);
    TRY(profile_put_top(call->out, &outcome.result.profile, choices.order, choices.rows));
    TRY(put_gaps(call->out, &outcome));
    return TAKE(unwritten);
}

const struct command clrprof_command = {
    .name = "clrprof",
    .spelling = "ClrProf",
    .summary = "Sample where a running process spends its time",
    .description = "Each stack has kernel, native and managed frames. The process needs no restart.\n"
                   "In a debugger it is continued meanwhile. Ctrl-C ends sampling and keeps the\n"
                   "result. The clrlens program pauses at SIGUSR1 or Ctrl-Z, and resumes at SIGUSR2.",
    .options =
        {
            [OPTION_SECONDS] = {"seconds", "for this long (10 by default)", .value_name = "N"},
            [OPTION_HZ] = {"hz", "this many samples a second of each thread (99 by default)",
                           .value_name = "N"},
            [OPTION_WALL] = {"wall", "all threads, waiting ones too, through ptrace"},
            [OPTION_EVENT] = {"event", "cpu-clock (the default), cycles, page-faults and others",
                              .value_name = "E"},
            [OPTION_OUTPUT] = {"o", "also write .folded, .pb.gz, .speedscope.json or .svg",
                               .value_name = "FILE"},
            [OPTION_JITTER] = {"jitter", "vary the period by up to this much (50 by default)",
                               .value_name = "PERCENT"},
            [OPTION_SEED] = {"seed", "of that variation", .value_name = "N"},
            [OPTION_BUFFER] = {"buffer", "for samples that wait to be unwound (16384 by default)",
                               .value_name = "KIB"},
            [OPTION_PAUSED] = {"paused", "begin at SIGUSR2"},
            [OPTION_LIMIT] = {"limit", "this many functions (20 by default)", .value_name = "N"},
            [OPTION_SORT] = {"sort", "by self, which is the default, or total", .value_name = "MEASURE"},
        },
    .examples = {"clrprof", "clrprof -seconds 30 -o cpu.svg", "clrprof -wall -sort total"},
    .run = run_clrprof,
};
