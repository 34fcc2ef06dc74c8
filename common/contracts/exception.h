// The Exception contract: what an exception object holds.
#pragma once

#include "contracts/object.h"

struct exception {
    uint64_t address;
    uint64_t method_table;
    uint32_t hresult;
    // References, any of which may be null:
    uint64_t message;
    uint64_t inner;
    uint64_t trace;
    uint64_t trace_text;
    uint64_t remote_trace_text;
};

// Fails with ERROR_BAD_DATA if the object is no exception.
MUST_CHECK struct error *exception_read(struct runtime *runtime, uint64_t object,
                                        struct exception *exception);

struct trace_element {
    uint64_t ip; // within the call or the instruction that faulted
    uint64_t sp;
    uint64_t method_desc;
    bool is_rethrown; // the elements up to this one are from an earlier throw
};

typedef VECTOR(struct trace_element) trace_element_list;

// From where it was thrown to where it was caught, or has got so far.
MUST_CHECK struct error *exception_trace(struct runtime *runtime, const struct exception *exception,
                                         trace_element_list *elements);

// Its InnerException, or all those of an AggregateException.
MUST_CHECK struct error *exception_causes(struct runtime *runtime, const struct exception *exception,
                                          address_list *causes);
