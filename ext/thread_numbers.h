// The numbers by which users know threads, and which one is current: the debugger's, or the CLI's own.
#pragma once

#include "session.h"

// Zero-initialise it.
struct thread_numbers {
    numbered_thread_list all; // by number
    uint64_t current;         // an OS id
};

// These stop the target.
MUST_CHECK struct error *session_thread_numbers(struct session *session, struct thread_numbers *numbers);
MUST_CHECK struct error *session_current_thread(struct session *session, uint64_t *os_id);

MUST_CHECK struct error *session_select_thread(struct session *session, uint64_t os_id);

// Returns NULL for a thread that the target does not have.
const struct numbered_thread *thread_numbers_find(const struct thread_numbers *numbers, uint64_t os_id);

void thread_numbers_deinit(struct thread_numbers *numbers);
