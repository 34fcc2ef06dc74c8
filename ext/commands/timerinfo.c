#include "base/cleanup.h"
#include "commands/heap_output.h"
#include "hang/async_site.h"
#include "hang/timers.h"

#include <inttypes.h>

enum { OPTION_STAT };

struct row {
    struct timer timer;
    const char *state_type; // "" for none, as is the method
    const char *method;
    size_t count; // of the rows that are like it
};

typedef VECTOR(struct row) row_list;

static int compare_numbers(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

static int compare_kinds(const struct row *a, const struct row *b)
{
    int order = compare_numbers(a->timer.period, b->timer.period);
    order = order ? order : compare_numbers(a->timer.due, b->timer.due);
    order = order ? order : strcmp(a->method, b->method);
    return order ? order : strcmp(a->state_type, b->state_type);
}

static int compare_rows(const void *first, const void *second)
{
    const struct row *a = first;
    const struct row *b = second;
    int order = compare_numbers(a->count, b->count);
    order = order ? order : compare_kinds(a, b);
    return order ? order : compare_numbers(a->timer.address, b->timer.address);
}

static void sort_rows(row_list *rows)
{
    if (rows->count)
        qsort(rows->items, rows->count, sizeof *rows->items, compare_rows);
}

static struct error *add_row(struct task_reader *reader, struct writer *out, const struct timer *timer,
                             row_list *rows)
{
    struct value state;
    struct async_site *site = NULL;
    TRY(out_tolerate(out, value_of_object(reader->runtime, timer->state, &state)));
    if (timer->callback)
        TRY(out_tolerate(out, work_item_site(reader, timer->callback, &site)));
    return vector_push(rows, (struct row){*timer, state.type ? state.type->name : "",
                                          site && site->method ? site->method : ""});
}

// What a timer and a line of the statistics share. Gives the times for the text.
static void put_kind(struct writer *out, const struct row *row, struct text *times)
{
    times->length = 0;
    text_printf(times, "@%8u ms every ", row->timer.due);
    out_number(out, "due_ms", NULL, row->timer.due);
    if (row->timer.period == TIMER_NEVER) {
        out_null(out, "period_ms");
        text_append(times, "  ------ ms");
    } else {
        out_number(out, "period_ms", NULL, row->timer.period);
        text_printf(times, "%8u ms", row->timer.period);
    }
    out_string(out, "state_type", NULL, row->state_type[0] ? row->state_type : NULL);
    out_string(out, "method", NULL, row->method[0] ? row->method : NULL);
}

static struct error *put_timers(struct writer *out, const row_list *rows)
{
    CLEANUP(text_deinit) struct text times = {0};
    out_begin_array(out, "timers");
    vector_foreach (row, rows) {
        out_begin_object(out, NULL);
        out_address(out, "address", NULL, row->timer.address);
        out_signed(out, "start_tick", NULL, row->timer.start);
        out_address_or_null(out, "callback", NULL, row->timer.callback);
        out_address_or_null(out, "state", NULL, row->timer.state);
        put_kind(out, row, &times);
        out_end(out);
        out_line(out, "(%c) 0x%016" PRIX64 " %s |  %016" PRIX64 " (%s) -> %s",
                 row->timer.is_short ? 'S' : 'L', row->timer.address, text_string(&times), row->timer.state,
                 row->state_type, row->method);
        TRY(out_stream(out));
    }
    out_end(out);
    out_blank_line(out);
    return text_error(&times);
}

// Uses up the rows.
static struct error *put_statistics(struct writer *out, row_list *rows)
{
    CLEANUP(text_deinit) struct text times = {0};
    out_number(out, "count", NULL, rows->count);
    out_line(out, "   %zu timers", rows->count);
    out_line(out, "-----------------------------------------------");
    size_t kinds = 0;
    vector_foreach (row, rows) {
        if (!kinds || compare_kinds(row, &rows->items[kinds - 1]) != 0)
            rows->items[kinds++] = *row;
        rows->items[kinds - 1].count++;
    }
    rows->count = kinds;
    sort_rows(rows);
    out_begin_array(out, "statistics");
    vector_foreach (row, rows) {
        out_begin_object(out, NULL);
        out_number(out, "count", NULL, row->count);
        put_kind(out, row, &times);
        out_end(out);
        out_line(out, "%4zu | %s | (%s) -> %s", row->count, text_string(&times), row->state_type,
                 row->method);
        TRY(out_stream(out));
    }
    out_end(out);
    return text_error(&times);
}

static struct error *run_timerinfo(struct invocation *call)
{
    CLEANUP(task_reader_deinit) struct task_reader reader = {0};
    CLEANUP(vector_deinit) timer_list timers = {0};
    CLEANUP(vector_deinit) row_list rows = {0};
    TRY(heap_runtime_open(call, &reader.runtime));
    struct error *error = error_context(timers_list(reader.runtime, &timers), "cannot list the timers");
    TRY(timers.count ? out_tolerate(call->out, error) : error);
    vector_foreach (timer, &timers)
        TRY(add_row(&reader, call->out, timer, &rows));
    sort_rows(&rows);
    if (!call->option_values[OPTION_STAT])
        TRY(put_timers(call->out, &rows));
    return put_statistics(call->out, &rows);
}

const struct command timerinfo_command = {
    .name = "timerinfo",
    .spelling = "TimerInfo",
    .alias = "ti",
    .summary = "List the timers that are set",
    .description = "Shows each with its due time, period, state and callback, and then counts those\n"
                   "that are alike. A due time counts from when the timer was set or last fired.\n"
                   "Task.Delay and CancelAfter use timers too.",
    .options = {[OPTION_STAT] = {"stat", "only the counts"}},
    .examples = {"timerinfo", "timerinfo -stat"},
    .run = run_timerinfo,
};
