// The timers that are set: System.Threading.Timer, and what is built on it, such as Task.Delay.
#pragma once

#include "heap/value.h"

#define TIMER_NEVER UINT32_MAX

struct timer {
    uint64_t address; // of its TimerQueueTimer
    bool is_short;    // it is on its queue's list of those that are due soon
    uint32_t due;     // milliseconds after `start`
    uint32_t period;  // or TIMER_NEVER
    int64_t start;    // when it was set or last fired, as Environment.TickCount64
    uint64_t callback;
    uint64_t state;
};

typedef VECTOR(struct timer) timer_list;

// It does not walk the heap. On failure the list keeps all that could be read.
MUST_CHECK struct error *timers_list(struct runtime *runtime, timer_list *timers);
