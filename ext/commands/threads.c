#include "base/cleanup.h"
#include "commands/address.h"
#include "thread_numbers.h"

#include <inttypes.h>

enum { OPTION_TID };

static void put_thread(struct writer *out, const struct numbered_thread *thread, bool is_current)
{
    out_begin_object(out, NULL);
    out_number(out, "number", NULL, thread->number);
    out_number(out, "os_id", NULL, thread->os_id);
    out_bool(out, "current", NULL, is_current);
    out_end(out);
    out_line(out, "%c%" PRIu64 " 0x%04" PRIX64 " (%" PRIu64 ")", is_current ? '*' : ' ', thread->number,
             thread->os_id, thread->os_id);
}

static struct error *run_threads(struct invocation *call)
{
    const char *os_id = call->option_values[OPTION_TID];
    if (os_id && call->operands.count)
        return error_new(ERROR_USAGE, "give a thread's number or -t with its OS id, not both");
    const char *choice = call->operands.count ? call->operands.items[0] : os_id;
    uint64_t wanted = 0;
    if (choice)
        TRY(number_parse(choice, os_id ? "an OS id" : "a thread's number", &wanted));
    CLEANUP(thread_numbers_deinit) struct thread_numbers numbers = {0};
    TRY(session_thread_numbers(call->session, &numbers));
    call->out->deferred = target_is_held_by_us(call->session->target);
    const struct numbered_thread *chosen = NULL;
    vector_foreach (thread, &numbers.all) {
        if (choice && (os_id ? thread->os_id : thread->number) == wanted)
            chosen = thread;
    }
    if (choice && !chosen)
        return error_new(
            ERROR_NOT_FOUND,
            "there is no thread with the %s %s. 'threads' lists them (in a debugger: clr threads)",
            os_id ? "OS id" : "number", choice);
    if (chosen)
        TRY(session_select_thread(call->session, chosen->os_id));
    out_begin_array(call->out, "threads");
    vector_foreach (thread, &numbers.all) {
        if (!chosen || thread == chosen)
            put_thread(call->out, thread, chosen || thread->os_id == numbers.current);
    }
    out_end(call->out);
    return NULL;
}

#define THREAD_COMMAND                                                                                       \
    .needs_prefix = true, .operands = "[NUMBER]", .max_operands = 1, .run = run_threads,                     \
    .options = {[OPTION_TID] = {"t", "pick the thread by its OS id: decimal, or with 0x", "tid", "TID"}}

const struct command threads_command = {
    .name = "threads",
    .summary = "List all threads, and mark the current one",
    .description = "Shows each thread's number and its OS id. With an argument, the same as\n"
                   "setthread. In a debugger this needs 'clr', and the numbers are the debugger's.",
    .examples = {"threads"},
    THREAD_COMMAND,
};

const struct command setthread_command = {
    .name = "setthread",
    .summary = "Make a thread the current one",
    .description = "The current thread is the one that clrstack, pe and $pc refer to. At first it is\n"
                   "the one that crashed, if any. In a debugger this needs 'clr'.",
    .examples = {"setthread 7", "setthread -t 0x1a2b"},
    THREAD_COMMAND,
};
