// What a delegate calls.
#pragma once

#include "heap/value.h"

enum delegate_kind {
    DELEGATE_UNKNOWN,
    DELEGATE_INSTANCE, // a method of its target
    DELEGATE_STATIC,
    DELEGATE_OPEN_INSTANCE, // a method of its first argument
    DELEGATE_CLOSED_STATIC, // its target is the method's first argument
    DELEGATE_NATIVE,
};

struct delegate_call {
    enum delegate_kind kind;
    uint64_t target;
    uint64_t entry;       // the code or stub that is called
    uint64_t method_desc; // zero for native code
};

// Adds the delegates of a multicast one in the order in which they run, or else the delegate itself. Fails
// with ERROR_NOT_FOUND if the value is no delegate.
MUST_CHECK struct error *delegate_list(struct runtime *runtime, const struct value *delegate,
                                       address_list *singles);

// For one of those. On failure the result still holds what is certain.
MUST_CHECK struct error *delegate_call_read(struct runtime *runtime, uint64_t single,
                                            struct delegate_call *call);
