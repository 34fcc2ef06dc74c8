// A process in a pid namespace knows its threads by other ids than its target has for them.
#pragma once

#include "contracts/thread.h"

// Sets each thread's `os_id` by its `own_os_id`. Fails if some could not be told; those have none.
MUST_CHECK struct error *thread_ids_translate(struct runtime *runtime, managed_thread_list *threads);
