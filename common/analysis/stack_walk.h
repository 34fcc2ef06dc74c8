// Walks one thread's stack.
#pragma once

#include "analysis/frame_code.h"
#include "contracts/transitions.h"

struct stack_frame {
    uint64_t ip;
    uint64_t sp;                   // for a transition, its own address
    const struct frame_code *code; // NULL for a transition
    const char *transition;        // the name of the runtime's Frame
    uint64_t callee;               // see struct transition
    enum transition_cause cause;   // likewise
    bool is_active;                // it was stopped at `ip`, and is making no call
    bool is_signal;                // the native frame that a signal handler returns to
};

enum walk_options {
    // Every frame that is on the stack. Without this, managed frames and transitions alone.
    WALK_NATIVE = 0x1,
    WALK_REGISTERS = 0x2,
};

// A frame that its unwind info alone gets wrong: an unwinder comes upon `seen` where it needs `real`.
struct stack_quirk {
    uint64_t code; // zero for none
    uint64_t seen;
    uint64_t real;
};

// Zero-initialise it.
struct stack {
    struct stack_quirk hijacked;        // the place of a return address
    struct stack_quirk moved;           // a stack pointer
    VECTOR(struct stack_frame) frames;  // newest first
    VECTOR(struct registers) registers; // of each, with WALK_REGISTERS
    struct error *failure;              // why frames are missing, or NULL
};

// `thread` is NULL for one that the runtime does not know. Fails only on a fatal error.
MUST_CHECK struct error *stack_walk(struct runtime *runtime, uint64_t os_id,
                                    const struct managed_thread *thread, unsigned options,
                                    struct stack *stack);

void stack_deinit(struct stack *stack);

static inline bool frame_is_managed(const struct stack_frame *frame)
{
    return frame->code && frame->code->owner == CODE_MANAGED;
}
