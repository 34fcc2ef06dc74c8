#include "base/cleanup.h"
#include "commands/address.h"
#include "commands/exception_output.h"
#include "commands/thread_output.h"
#include "contracts/feature_checks.h"

#include <inttypes.h>

static struct error *collect_given(struct invocation *call, struct runtime **runtime,
                                   exception_entry_list *entries)
{
    uint64_t address;
    struct exception exception;
    TRY(address_parse(call->session, call->operands.items[0], &address));
    TRY(invocation_runtime(call, runtime));
    TRY(feature_require(*runtime, FEATURE_EXCEPTIONS));
    CLEANUP(error_cleanup) struct error *error = exception_read(*runtime, address, &exception);
    if (error && !error_is_fatal(error))
        return error_new(error->code, "%s. 'clrthreads -managedexception' lists the threads' exceptions",
                         error->message);
    return error ? TAKE(error)
                 : exceptions_collect(*runtime, call->out, (struct exception_entry){address}, entries);
}

static struct error *collect_current(struct invocation *call, struct runtime **runtime,
                                     exception_entry_list *entries)
{
    CLEANUP(all_threads_deinit) struct all_threads threads = {0};
    CLEANUP(vector_deinit) address_list exceptions = {0};
    uint64_t os_id;
    TRY(all_threads_read(call, &threads));
    TRY(session_current_thread(call->session, &os_id));
    *runtime = threads.runtime;
    const struct managed_thread *thread = managed_thread_find(&threads.managed, os_id);
    if (thread)
        TRY(out_tolerate(call->out, thread_exceptions(*runtime, thread, &exceptions)));
    for (size_t i = 0; i < exceptions.count; i++) {
        struct exception_entry entry = {exceptions.items[i], i ? RELATION_NESTED : RELATION_THROWN};
        TRY(exceptions_collect(*runtime, call->out, entry, entries));
    }
    if (!exceptions.count && writer_is_complete(call->out))
        out_line(call->out, "There is no current managed exception on this thread. 'clrthreads "
                            "-managedexception' lists those that have one.");
    return NULL;
}

static struct error *run_printexception(struct invocation *call)
{
    struct runtime *runtime = NULL;
    CLEANUP(vector_deinit) exception_entry_list entries = {0};
    TRY(call->operands.count ? collect_given(call, &runtime, &entries)
                             : collect_current(call, &runtime, &entries));
    return exceptions_put(runtime, call->out, &entries, false);
}

const struct command printexception_command = {
    .name = "pe",
    .spelling = "PrintException",
    .alias = "printexception",
    .operands = "[ADDR]",
    .max_operands = 1,
    .summary = "Show an exception, with its causes and stack traces",
    .description = "Without an address, the exception that the current thread is throwing or\n"
                   "handling, and those whose handlers it was running at the time. Inner exceptions\n"
                   "follow each, all of them for an AggregateException.",
    .options = {{"nested", "as in SOS; nested exceptions are always shown"},
                {"lines", "as in SOS; source lines are always shown"}},
    .examples = {"pe", "pe 7f0c4a81a4f8"},
    .run = run_printexception,
};
