// The code that a stack frame is in, and how to get from a frame of the runtime's code to its caller.
#pragma once

#include "analysis/code_site.h"
#include "contracts/code_functions.h"

enum code_owner {
    CODE_MANAGED,
    CODE_STUB,
    CODE_NATIVE,
    CODE_NONE, // nothing can be running there
};

struct frame_code {
    enum code_owner owner;
    uint64_t address;
    struct code_block body; // for CODE_MANAGED, like the next two
    struct code_function function;
    struct frame_rule rule;         // outside epilogues
    bool is_trampoline;             // native code that `rule` describes better than its own tables do
    bool may_hide_saves;            // see frame_mend_saved_registers
    bool ends_call;                 // a call ends with this byte, or the code cannot be read
    bool jumps_through_table;       // as an entry of a PLT does
    bool ends_signal;               // arm64's call of rt_sigreturn, which has no unwind table
    bool is_hijack_stub;            // the start of what a hijacked method returns to on arm64
    struct native_library *library; // NULL for native code that is in no ELF image
};

// `address` is a pc, or one less than a return address. The result belongs to the runtime.
MUST_CHECK struct error *frame_code_find(struct runtime *runtime, uint64_t address,
                                         const struct frame_code **code);

// For managed code, stubs and trampolines. An active frame was stopped at its pc, and is making no call.
// `return_slot`, which may be NULL, gets the place of the return address, or zero for a register.
MUST_CHECK struct error *frame_unwind(struct runtime *runtime, const struct frame_code *code, bool is_active,
                                      const struct registers *callee, struct registers *caller,
                                      uint64_t *return_slot);

// .NET 11's allocation helpers push the callee-saved registers and then use one, but their unwind tables tell
// only of the stack pointer. This corrects the `caller` that those tables gave.
MUST_CHECK struct error *frame_mend_saved_registers(struct runtime *runtime, const struct frame_code *code,
                                                    const struct registers *callee, struct registers *caller);

// Whether an active frame there has already given up its locals.
MUST_CHECK struct error *frame_is_in_epilog(struct runtime *runtime, const struct frame_code *code,
                                            bool *is_in_epilog);

// Whether this is executable memory of the runtime's that it registers no range for: copies of its
// write barriers, and on .NET 10 some stubs. Nothing there has a frame.
bool mapping_holds_unregistered_stubs(const struct runtime *runtime, const struct mapping *mapping);
