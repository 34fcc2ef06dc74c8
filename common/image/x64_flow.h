// A library's x64 code as steps: where each leads, and what it does to the stack.
#pragma once

#include "base/cursor.h"
#include "base/vector.h"

enum flow_effect {
    FLOW_NONE,
    FLOW_PADDING,
    FLOW_PUSH,     // of the register `operand`, if it is one
    FLOW_POP,      // likewise
    FLOW_ALLOCATE, // `operand` bytes, which may be negative
    FLOW_LOSE_STACK_POINTER,
    FLOW_SET_FRAME_POINTER,
    FLOW_CLEAR_FRAME_POINTER,
    FLOW_LEAVE,
    FLOW_CALL, // these three lead to the step `operand`
    FLOW_BRANCH,
    FLOW_JUMP,
    FLOW_SWITCH,    // a jump through a table
    FLOW_TAIL_CALL, // any other jump whose end is not known
    FLOW_RETURN,
    FLOW_STOP,
};

struct flow_step {
    uint32_t offset;
    int32_t operand;
    uint8_t effect;
    bool is_entry; // it is called, or its address is taken
    bool is_called;
    bool is_jumped_to;
    bool may_return; // some path leads from here to its function's caller
};

typedef VECTOR(struct flow_step) flow_step_list;

enum { MAX_FLOW_CODE_SIZE = 4 << 20 };

// `code` must hold instructions alone, as compilers lay them out for Linux.
MUST_CHECK struct error *x64_flow_read(struct span code, flow_step_list *steps);

// Whether the next step can run after this one.
bool flow_goes_on(const flow_step_list *steps, const struct flow_step *step);
