#include "base/cleanup.h"
#include "commands/wait_output.h"
#include "output/escape.h"

#include <inttypes.h>

// Empties `label`.
static void append_node(struct text *dot, const char *kind, uint64_t key, struct text *label,
                        const char *style)
{
    CLEANUP(text_deinit) struct text printable = {0};
    escape_for_terminal(&printable, text_string(label));
    text_printf(dot, "  %s_%" PRIx64 " [label=\"", kind, key);
    for (const char *next = text_string(&printable); *next; next++) {
        if (*next == '&')
            text_append(dot, "&amp;");
        else
            text_printf(dot, "%s%c", *next == '"' || *next == '\\' ? "\\" : "", *next);
    }
    text_printf(dot, "\"%s];\n", style);
    dot->failed |= label->failed || printable.failed;
    label->length = 0;
}

static bool is_deadlocked(const struct findings *findings, const struct waiter *waiter)
{
    vector_foreach (finding, &findings->all) {
        for (size_t i = 0; finding->kind == FINDING_DEADLOCK && i < finding->threads.count; i++) {
            if (finding->threads.items[i] == waiter)
                return true;
        }
    }
    return false;
}

static struct error *append_thread(const struct wait_view *view, const struct findings *findings,
                                   const struct waiter *waiter, struct text *dot)
{
    CLEANUP(text_deinit) struct text label = {0};
    TRY(waiter_name_append(view, waiter, &label));
    append_node(dot, "thread", waiter->thread->os_id, &label,
                is_deadlocked(findings, waiter) ? ", color=red" : "");
    return NULL;
}

static struct error *append_wait(const struct wait_view *view, const struct findings *findings,
                                 const struct waiter *waiter, struct text *dot)
{
    CLEANUP(text_deinit) struct text label = {0};
    uint64_t subject = waiter_subject(waiter) ? waiter_subject(waiter) : waiter->thread->os_id;
    TRY(append_thread(view, findings, waiter, dot));
    TRY(waiter_subject_append(view, waiter, &label));
    append_node(dot, "object", subject, &label, ", shape=box");
    text_printf(dot, "  thread_%" PRIx64 " -> object_%" PRIx64 " [label=\"waits for\"%s];\n",
                waiter->thread->os_id, subject, waiter->time == TIME_LIMITED ? ", style=dashed" : "");
    vector_foreach (blocker, &waiter->blockers) {
        uint64_t owner = blocker->waiter ? blocker->waiter->thread->os_id : subject;
        text_append(&label, blocker->waiter ? "" : "a thread that has ended");
        if (blocker->waiter)
            TRY(append_thread(view, findings, blocker->waiter, dot));
        else
            append_node(dot, "ended", owner, &label, ", color=red, style=dotted");
        text_printf(dot, "  object_%" PRIx64 " -> %s_%" PRIx64 " [label=\"%s\"];\n", subject,
                    blocker->waiter ? "thread" : "ended", owner,
                    blocker->is_ahead ? "promised to" : "held by");
    }
    return NULL;
}

// A strict graph merges what is declared twice.
struct error *wait_graph_append_dot(const struct wait_view *view, const struct findings *findings,
                                    struct text *dot)
{
    text_append(dot, "strict digraph waits {\n  rankdir=LR;\n");
    vector_foreach (waiter, &view->graph.waiters) {
        if (wait_has_owner(waiter->kind) || (waiter->object && waiter->site))
            TRY(append_wait(view, findings, waiter, dot));
    }
    text_append(dot, "}\n");
    return text_error(dot);
}
