#include "base/cleanup.h"
#include "commands/verdict.h"
#include "commands/wait_output.h"
#include "hang/hang_signature.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

enum { OPTION_DOT, OPTION_ALL };

struct report {
    struct wait_view view;
    struct findings findings;
    const struct invocation *call;
    struct writer *out;
    struct map explained; // the waiters that a finding has
};

static void report_deinit(struct report *report)
{
    findings_deinit(&report->findings);
    wait_view_deinit(&report->view);
    map_deinit(&report->explained);
}

static const char *const kind_names[FINDING_KIND_COUNT][2] = {
    [FINDING_DEADLOCK] = {"deadlock", "Deadlock"},
    [FINDING_GC_SUSPENSION] = {"gc-suspension", "GC suspension cannot finish"},
    [FINDING_ABANDONED_LOCK] = {"abandoned-lock", "Abandoned lock"},
    [FINDING_TASK_CYCLE] = {"task-cycle", "Deadlock through a task"},
    [FINDING_STARVATION] = {"starvation", "Thread-pool starvation"},
    [FINDING_FINALIZER] = {"blocked-finalizer", "Blocked finalizer thread"},
    [FINDING_QUEUE] = {"queue", "Long queue"},
};

static const char *certainty(const struct finding *finding)
{
    return finding->is_proved ? "proved" : "suspected";
}

static void append_summary(const struct findings *findings, const struct finding *finding, struct text *text)
{
    size_t count = finding->threads.count;
    switch (finding->kind) {
    case FINDING_DEADLOCK:
        return count == 1 ? text_append(text, "a thread waits for itself")
                          : text_printf(text, "%zu threads wait for each other", count);
    case FINDING_GC_SUSPENSION:
        return text_printf(text, "all managed code waits for %s in native code, in cooperative mode",
                           count == 1 ? "a thread that is" : "threads that are");
    case FINDING_ABANDONED_LOCK:
        return text_append(text, "its owner has ended without releasing it");
    case FINDING_TASK_CYCLE:
        return text_append(text, "a thread waits for a task, and holds what the pool's workers wait for");
    case FINDING_STARVATION:
        return text_printf(
            text, "%zu of %u workers are blocked while %" PRIu64 " items are queued; the pool may have %u",
            count, findings->pool.worker_count, findings->pool.queued_count, findings->pool.max_workers);
    case FINDING_FINALIZER:
        return text_printf(text, "%" PRIu64 " objects wait to be finalized", findings->pending_finalizers);
    default:
        return text_printf(text, "%zu threads wait for one", finding->behind.count);
    }
}

static void append_next(const struct finding *finding, struct text *text)
{
    const struct waiter *first = finding->threads.items[0];
    if (finding->kind == FINDING_STARVATION)
        text_append(text, "threadpoolqueue\ndumpasync -coalesce\n");
    else if (finding->kind == FINDING_ABANDONED_LOCK && first->object)
        text_printf(text, "gcroot %" PRIx64 "\n", first->object);
    else
        text_printf(text, "setthread -t 0x%" PRIx64 "\nclrstack %s\n", first->thread->os_id,
                    finding->kind == FINDING_GC_SUSPENSION ? "-f" : "-a");
}

static struct error *put_next(const struct invocation *call, const struct finding *finding)
{
    CLEANUP(text_deinit) struct text lines = {0};
    append_next(finding, &lines);
    return next_commands_put(call, &lines);
}

static struct error *give_verdict(const struct report *report, struct verdict *verdict)
{
    if ((verdict->kind && !verdict->is_from_outside) || !report->findings.all.count)
        return NULL;
    verdict->summary.length = verdict->signature.length = verdict->next.length = 0;
    const struct finding *finding = report->findings.all.items;
    verdict->kind = kind_names[finding->kind][0];
    verdict->is_proved = finding->is_proved;
    text_printf(&verdict->summary, "%s (%s): ", kind_names[finding->kind][1], certainty(finding));
    append_summary(&report->findings, finding, &verdict->summary);
    text_append(&verdict->summary, verdict->is_from_outside ? ". A signal then came from outside" : "");
    append_next(finding, &verdict->next);
    text_append(&verdict->signature, verdict->kind);
    struct error *error =
        hang_signature_append_sites(report->view.graph.runtime, finding, &verdict->signature);
    return out_tolerate(report->out, error_context(error, "the signature is incomplete"));
}

static struct error *put_waiters(struct report *report, const char *key, const waiter_list *waiters,
                                 bool is_quiet)
{
    out_begin_array(report->out, key);
    vector_foreach (waiter, waiters) {
        TRY(waiter_put(&report->view, *waiter, is_quiet));
        TRY(map_put(&report->explained, (*waiter)->thread->os_id, report));
    }
    out_end(report->out);
    return NULL;
}

static struct error *put_finding(struct report *report, const struct finding *finding)
{
    struct writer *out = report->out;
    CLEANUP(text_deinit) struct text summary = {0};
    append_summary(&report->findings, finding, &summary);
    bool is_crowd = finding->kind == FINDING_STARVATION || finding->kind == FINDING_ABANDONED_LOCK;
    out_begin_object(out, NULL);
    out_string(out, "kind", NULL, kind_names[finding->kind][0]);
    out_bool(out, "proved", NULL, finding->is_proved);
    out_string(out, "summary", NULL, text_string(&summary));
    out_line(out, "%s (%s): %s.", kind_names[finding->kind][1], certainty(finding), text_string(&summary));
    TRY(put_waiters(report, "threads", &finding->threads, is_crowd));
    TRY(put_waiters(report, "behind", &finding->behind, true));
    if (is_crowd)
        TRY(waiters_put_by_site(&report->view, "sites", &finding->threads));
    if (finding->behind.count)
        out_line(out, "  Waiting behind:");
    TRY(waiters_put_by_site(&report->view, "behind_sites", &finding->behind));
    TRY(put_next(report->call, finding));
    out_end(out);
    out_blank_line(out);
    return text_error(&summary);
}

static struct error *put_findings(struct report *report)
{
    struct writer *out = report->out;
    out_begin_array(out, "findings");
    vector_foreach (finding, &report->findings.all)
        TRY(put_finding(report, finding));
    out_end(out);
    out_begin_array(out, "deadlocks");
    vector_foreach (finding, &report->findings.all) {
        if (finding->kind != FINDING_DEADLOCK)
            continue;
        out_begin_object(out, NULL);
        waiters_put_ids(out, "threads", &finding->threads);
        out_bool(out, "proved", NULL, finding->is_proved);
        out_end(out);
    }
    out_end(out);
    if (report->findings.all.count)
        return NULL;
    out_line(out, writer_is_complete(out) ? "Nothing found." : "Nothing found in what could be read.");
    out_blank_line(out);
    return NULL;
}

static struct error *put_other_waits(struct report *report, bool shows_all, bool is_short)
{
    const waiter_list *running = &report->findings.running;
    if (running->count)
        out_line(report->out,
                 "A GC waits for these threads to stop. That takes a moment, so see whether it stays so:");
    TRY(put_waiters(report, "stopping", running, false));
    if (running->count)
        out_blank_line(report->out);
    CLEANUP(vector_deinit) waiter_list others = {0};
    vector_foreach (waiter, &report->view.graph.waiters) {
        if (waiter->kind &&
            (shows_all || waiter->site || waiter->runs_work_item || wait_has_owner(waiter->kind)) &&
            !map_get(&report->explained, waiter->thread->os_id))
            TRY(vector_push(&others, waiter));
    }
    TRY(put_waiters(report, "waits", &others, true));
    if (!others.count || report->out->json || is_short)
        return NULL;
    out_line(report->out,
             "%s, which may well be as they should:", report->findings.all.count ? "Other waits" : "Waits");
    return waiters_put_by_site(&report->view, NULL, &others);
}

static struct error *write_dot(struct invocation *call, const struct report *report, const char *path)
{
    CLEANUP(text_deinit) struct text dot = {0};
    TRY(wait_graph_append_dot(&report->view, &report->findings, &dot));
    // The file may be a pipe that nobody reads yet.
    session_resume(call->session);
    FILE *file = fopen(path, "we");
    bool is_written = file && fwrite(dot.data, 1, dot.length, file) == dot.length;
    if ((file && fclose(file) != 0) || !is_written)
        return error_new(ERROR_SYSTEM, "cannot write %s: %s. Name another file", path, strerror(errno));
    return NULL;
}

static struct error *run_clrhang(struct invocation *call)
{
    CLEANUP(report_deinit) struct report report = {.call = call, .out = call->out};
    TRY(wait_view_open(call, &report.view));
    TRY(findings_make(&report.view.graph, report.view.has_all_threads, &report.findings));
    TRY(wait_view_put_gaps(&report.view));
    TRY(put_findings(&report));
    TRY(put_other_waits(&report, call->option_values[OPTION_ALL], call->verdict));
    if (call->verdict)
        TRY(give_verdict(&report, call->verdict));
    return call->option_values[OPTION_DOT] ? write_dot(call, &report, call->option_values[OPTION_DOT]) : NULL;
}

const struct command clrhang_command = {
    .name = "clrhang",
    .spelling = "ClrHang",
    .summary = "Say why the process hangs, and who waits on whom",
    .description = "Findings come first, the most serious on top: deadlocks, a GC that cannot stop a\n"
                   "thread, abandoned locks, a starved thread pool, a blocked finalizer, long queues.\n"
                   "What is only suspected may pass by itself, so look twice. Other waits follow.",
    .options =
        {
            [OPTION_DOT] = {"dot", "write the graph of waits for Graphviz", .value_name = "FILE"},
            [OPTION_ALL] = {"all", "also the waits of the runtime's own threads"},
        },
    .examples = {"clrhang", "clrhang -dot waits.dot"},
    .run = run_clrhang,
};
