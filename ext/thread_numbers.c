#include "thread_numbers.h"

#include "base/cleanup.h"

// From zero, as in dotnet-dump: the main thread, then the others by their ids.
static struct error *number_ourselves(struct session *session, struct thread_numbers *numbers)
{
    CLEANUP(vector_deinit) thread_list threads = {0};
    struct stop_signal signal;
    TRY(target_threads(session->target, &threads));
    TRY(target_signal(session->target, &signal));
    uint64_t main_thread = target_about(session->target)->pid;
    vector_foreach (os_id, &threads)
        TRY(vector_push(&numbers->all, (struct numbered_thread){*os_id == main_thread ? 0 : *os_id, *os_id}));
    vector_sort(&numbers->all);
    for (size_t i = 0; i < numbers->all.count; i++)
        numbers->all.items[i].number = i;
    numbers->current = signal.number ? signal.thread : threads.count ? threads.items[0] : 0;
    if (session->chosen_thread)
        numbers->current = session->chosen_thread;
    return NULL;
}

struct error *session_thread_numbers(struct session *session, struct thread_numbers *numbers)
{
    struct target *target;
    TRY(session_target(session, &target));
    const struct host *host = &session->host;
    if (!host->number_threads)
        return number_ourselves(session, numbers);
    TRY(host->number_threads(host->context, &numbers->all, &numbers->current));
    vector_sort(&numbers->all);
    return NULL;
}

struct error *session_current_thread(struct session *session, uint64_t *os_id)
{
    CLEANUP(thread_numbers_deinit) struct thread_numbers numbers = {0};
    TRY(session_thread_numbers(session, &numbers));
    *os_id = numbers.current;
    if (!numbers.all.count)
        return error_new(ERROR_NOT_FOUND, "the dump records no threads, so it has no registers");
    if (!thread_numbers_find(&numbers, *os_id))
        return error_new(ERROR_NOT_FOUND,
                         "the current thread has ended. 'threads' lists the others, and setthread picks one");
    return NULL;
}

struct error *session_select_thread(struct session *session, uint64_t os_id)
{
    session->chosen_thread = os_id;
    return session->host.select_thread ? session->host.select_thread(session->host.context, os_id) : NULL;
}

const struct numbered_thread *thread_numbers_find(const struct thread_numbers *numbers, uint64_t os_id)
{
    vector_foreach (thread, &numbers->all) {
        if (thread->os_id == os_id)
            return thread;
    }
    return NULL;
}

void thread_numbers_deinit(struct thread_numbers *numbers)
{
    vector_deinit(&numbers->all);
}
