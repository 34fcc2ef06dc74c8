// What the bits of a Task's m_stateFlags mean.
#pragma once

#include "base/text.h"

bool task_is_completed(uint32_t flags);

// As Task.Status gives it: "WaitingForActivation".
const char *task_status_name(uint32_t flags);

// The flags that SOS's dumpasync names, as "Started|DelegateInvoked".
void task_flags_append(uint32_t flags, struct text *text);
