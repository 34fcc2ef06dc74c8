#include "analysis/type_name.h"
#include "base/cleanup.h"
#include "commands/thread_output.h"
#include "contracts/object.h"

#include <inttypes.h>
#include <stdio.h>

enum { OPTION_LIVE, OPTION_SPECIAL, OPTION_EXCEPTIONS };

struct thread_facts {
    const struct managed_thread *thread;
    const struct numbered_thread *numbered;
    const char *name;
    uint64_t allocation[2];
    address_list exceptions;
    struct text exception_type;
};

static void facts_deinit(struct thread_facts *facts)
{
    vector_deinit(&facts->exceptions);
    text_deinit(&facts->exception_type);
}

static struct error *read_exceptions(struct runtime *runtime, struct thread_facts *facts)
{
    struct method_table table;
    TRY(thread_exceptions(runtime, facts->thread, &facts->exceptions));
    if (!facts->exceptions.count)
        return NULL;
    TRY(object_method_table(runtime, facts->exceptions.items[0], &table));
    return type_name_append(runtime, table.address, &facts->exception_type);
}

static struct error *read_facts(const struct all_threads *threads, struct thread_facts *facts)
{
    facts->numbered = thread_numbers_find(&threads->numbers, facts->thread->os_id);
    TRY(thread_name(threads, facts->thread, &facts->name));
    TRY(out_tolerate(threads->out, thread_allocation_range(threads->runtime, facts->thread,
                                                           &facts->allocation[0], &facts->allocation[1])));
    return out_tolerate(threads->out, error_context(read_exceptions(threads->runtime, facts),
                                                    "cannot read a thread's exception"));
}

static const char *status_of(const struct managed_thread *thread)
{
    if (thread->state & THREAD_IS_UNSTARTED)
        return "unstarted";
    if (!thread->own_os_id)
        return "dead";
    return thread->state & THREAD_IS_WAITING ? "waiting" : "running";
}

static struct role {
    const char *key;
    const char *sos;
} role_of(const struct managed_thread *thread)
{
    if (thread->is_finalizer)
        return (struct role){"finalizer", "Finalizer"};
    if (thread->state & THREAD_IS_POOL_WORKER)
        return (struct role){"threadpool-worker", "Threadpool Worker"};
    return (struct role){0};
}

static void put_members(struct writer *out, struct thread_facts *facts)
{
    const struct managed_thread *thread = facts->thread;
    out_number(out, "id", NULL, thread->id);
    if (thread->os_id)
        out_number(out, "os_id", NULL, thread->os_id);
    else
        out_null(out, "os_id");
    if (thread->own_os_id)
        out_number(out, "own_os_id", NULL, thread->own_os_id);
    else
        out_null(out, "own_os_id");
    if (facts->numbered)
        out_number(out, "number", NULL, facts->numbered->number);
    else
        out_null(out, "number");
    out_address(out, "address", NULL, thread->address);
    out_string(out, "name", NULL, facts->name);
    out_number(out, "state", NULL, thread->state);
    out_string(out, "status", NULL, status_of(thread));
    out_bool(out, "background", NULL, thread->state & THREAD_IS_BACKGROUND);
    out_string(out, "gc_mode", NULL, thread->is_cooperative ? "cooperative" : "preemptive");
    out_address_or_null(out, "alloc_pointer", NULL, facts->allocation[0]);
    out_address_or_null(out, "alloc_limit", NULL, facts->allocation[1]);
    out_string(out, "role", NULL, role_of(thread).key);
    out_bool(out, "suspending", NULL, thread->is_suspending);
    if (!facts->exceptions.count) {
        out_null(out, "exception");
        return;
    }
    out_begin_object(out, "exception");
    out_address(out, "address", NULL, facts->exceptions.items[0]);
    out_string(out, "type", NULL, facts->exception_type.length ? text_string(&facts->exception_type) : NULL);
    out_number(out, "nested", NULL, facts->exceptions.count - 1);
    out_end(out);
}

static struct error *put_line(struct writer *out, struct thread_facts *facts)
{
    const struct managed_thread *thread = facts->thread;
    char number[24] = "XXXX";
    if (facts->numbered)
        snprintf(number, sizeof number, "%" PRIu64, facts->numbered->number);
    CLEANUP(text_deinit) struct text rest = {0};
    if (thread->own_os_id != thread->os_id)
        text_printf(&rest, " [own TID %" PRIu64 "]", thread->own_os_id);
    if (facts->name)
        text_printf(&rest, " \"%s\"", facts->name);
    if (role_of(thread).sos)
        text_printf(&rest, " (%s)", role_of(thread).sos);
    text_append(&rest, thread->is_suspending ? " (GC)" : "");
    if (facts->exceptions.count)
        text_printf(&rest, " %s %016" PRIx64 "%s", text_string(&facts->exception_type),
                    facts->exceptions.items[0], facts->exceptions.count > 1 ? " (nested exceptions)" : "");
    out_line(
        out, "%4s %4u %8" PRIx64 " %016" PRIX64 " %8x %-11s %016" PRIX64 ":%016" PRIX64 " %7" PRIu64 " %*s%s",
        number, thread->id, thread->os_id, thread->address, thread->state,
        thread->is_cooperative ? "Cooperative" : "Preemptive", facts->allocation[0], facts->allocation[1],
        thread->os_id, rest.length ? -9 : 0, status_of(thread), text_string(&rest));
    return text_error(&rest);
}

static struct error *put_counts(struct runtime *runtime, struct writer *out)
{
    struct thread_counts counts;
    TRY(thread_counts_read(runtime, &counts));
    out_begin_object(out, "counts");
    out_number(out, "threads", "ThreadCount", counts.total);
    out_number(out, "unstarted", "UnstartedThread", counts.unstarted);
    out_number(out, "background", "BackgroundThread", counts.background);
    out_number(out, "pending", "PendingThread", counts.pending);
    out_number(out, "dead", "DeadThread", counts.dead);
    out_end(out);
    return NULL;
}

static void put_special(const struct all_threads *threads)
{
    struct writer *out = threads->out;
    out_blank_line(out);
    out_heading(out, " DBG     OSID     TID Special thread type");
    out_begin_array(out, "special");
    vector_foreach (numbered, &threads->numbers.all) {
        const struct managed_thread *thread = managed_thread_find(&threads->managed, numbered->os_id);
        struct role role = thread ? role_of(thread) : (struct role){"native", "Native"};
        if (thread && thread->is_suspending)
            role = (struct role){"suspending", "SuspendEE"};
        if (!role.key)
            continue;
        out_begin_object(out, NULL);
        out_number(out, "os_id", NULL, numbered->os_id);
        out_number(out, "number", NULL, numbered->number);
        out_string(out, "role", NULL, role.key);
        out_end(out);
        out_line(out, "%4" PRIu64 " %8" PRIx64 " %7" PRIu64 " %s", numbered->number, numbered->os_id,
                 numbered->os_id, role.sos);
    }
    out_end(out);
}

static struct error *run_clrthreads(struct invocation *call)
{
    struct writer *out = call->out;
    CLEANUP(all_threads_deinit) struct all_threads threads = {0};
    TRY(all_threads_read(call, &threads));
    TRY(put_counts(threads.runtime, out));
    out_heading(out,
                " DBG   ID     OSID ThreadOBJ           State GC Mode     GC Alloc Context                 "
                "     TID Status    Name, Role, Exception");
    out_begin_array(out, "threads");
    vector_foreach (thread, &threads.managed) {
        CLEANUP(facts_deinit) struct thread_facts facts = {thread};
        if (call->option_values[OPTION_LIVE] && !thread->own_os_id)
            continue;
        TRY(read_facts(&threads, &facts));
        if (call->option_values[OPTION_EXCEPTIONS] && !facts.exceptions.count)
            continue;
        out_begin_object(out, NULL);
        put_members(out, &facts);
        out_end(out);
        TRY(put_line(out, &facts));
        TRY(out_stream(out));
    }
    out_end(out);
    if (call->option_values[OPTION_SPECIAL])
        put_special(&threads);
    return NULL;
}

const struct command clrthreads_command = {
    .name = "clrthreads",
    .spelling = "ClrThreads",
    .summary = "List the managed threads",
    .description = "DBG is the debugger's number for a thread, ID its managed id, and OSID and TID\n"
                   "its OS id in hexadecimal and decimal. 'waiting' means a managed wait, sleep or\n"
                   "join; a thread that is blocked in a native call counts as running. In a\n"
                   "container, 'own TID' is the id by which the process itself knows the thread.",
    .options =
        {
            [OPTION_LIVE] = {"live", "only those that have started and not ended"},
            [OPTION_SPECIAL] = {"special", "also list the runtime's own threads, and native ones"},
            [OPTION_EXCEPTIONS] = {"managedexception", "only those that have an exception"},
        },
    .examples = {"clrthreads", "clrthreads -managedexception"},
    .run = run_clrthreads,
};
