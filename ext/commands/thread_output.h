// How the commands name a thread.
#pragma once

#include "commands/command.h"
#include "contracts/thread.h"
#include "thread_numbers.h"

// The threads of the target and of its runtime. Zero-initialise it.
struct all_threads {
    struct runtime *runtime;
    struct writer *out;
    struct thread_numbers numbers;
    managed_thread_list managed;
};

// A damaged list of threads becomes a warning.
MUST_CHECK struct error *all_threads_read(struct invocation *call, struct all_threads *threads);
void all_threads_deinit(struct all_threads *threads);

// Gives NULL for a thread without a name. Fails only on a fatal error.
MUST_CHECK struct error *thread_name(const struct all_threads *threads, const struct managed_thread *thread,
                                     const char **name);

// `os_id`, `number`, `id` and `name`. Appends 0x1f3a (4) "orders". `thread` may be NULL.
MUST_CHECK struct error *thread_put_identity(const struct all_threads *threads, uint64_t os_id,
                                             const struct managed_thread *thread, struct text *line);

// The same, and in text SOS's line above a stack.
MUST_CHECK struct error *thread_put_heading(const struct all_threads *threads, uint64_t os_id,
                                            const struct managed_thread *thread);
