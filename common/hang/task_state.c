#include "hang/task_state.h"

#include "base/cleanup.h"

enum {
    STARTED = 0x10000,
    DELEGATE_INVOKED = 0x20000,
    DISPOSED = 0x40000,
    EXCEPTION_OBSERVED = 0x80000,
    CANCELLATION_ACKNOWLEDGED = 0x100000,
    FAULTED = 0x200000,
    CANCELED = 0x400000,
    WAITING_ON_CHILDREN = 0x800000,
    RAN_TO_COMPLETION = 0x1000000,
    WAITING_FOR_ACTIVATION = 0x2000000,
    COMPLETION_RESERVED = 0x4000000,
};

struct named_flag {
    uint32_t bit;
    const char *name;
};

bool task_is_completed(uint32_t flags)
{
    return flags & (FAULTED | CANCELED | RAN_TO_COMPLETION);
}

const char *task_status_name(uint32_t flags)
{
    // Earlier flags stay set, so the latest stage decides.
    static const struct named_flag stages[] = {
        {FAULTED, "Faulted"},
        {CANCELED, "Canceled"},
        {RAN_TO_COMPLETION, "RanToCompletion"},
        {WAITING_ON_CHILDREN, "WaitingForChildrenToComplete"},
        {DELEGATE_INVOKED, "Running"},
        {STARTED, "WaitingToRun"},
        {WAITING_FOR_ACTIVATION, "WaitingForActivation"},
    };
    for (size_t i = 0; i < COUNT_OF(stages); i++) {
        if (flags & stages[i].bit)
            return stages[i].name;
    }
    return "Created";
}

void task_flags_append(uint32_t flags, struct text *text)
{
    static const struct named_flag names[] = {
        {STARTED, "Started"},
        {DELEGATE_INVOKED, "DelegateInvoked"},
        {DISPOSED, "Disposed"},
        {EXCEPTION_OBSERVED, "ExceptionObservedByParent"},
        {CANCELLATION_ACKNOWLEDGED, "CancellationAcknowledged"},
        {FAULTED, "Faulted"},
        {CANCELED, "Canceled"},
        {WAITING_ON_CHILDREN, "WaitingOnChildren"},
        {RAN_TO_COMPLETION, "RanToCompletion"},
        {COMPLETION_RESERVED, "CompletionReserved"},
    };
    const char *separator = "";
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (flags & names[i].bit) {
            text_printf(text, "%s%s", separator, names[i].name);
            separator = "|";
        }
    }
}
