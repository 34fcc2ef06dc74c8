#include "analysis/native_step.h"

#include "contracts/reader.h"

#include <inttypes.h>

// In the kernel's frame for a signal on arm64: past its siginfo, the head of its ucontext, and a fault's
// address.
enum { ARM64_SIGNAL_REGISTERS = 128 + 176 + 8 };

// The C library ends the unwind table of clone before its system call, since two threads return from that.
static struct error *is_cloning(struct runtime *runtime, const struct frame_code *code,
                                const struct registers *registers, bool *result)
{
    static const uint8_t call_and_test[] = {0x0f, 0x05, 0x48, 0x85, 0xc0, 0x7c};
    enum { SYSTEM_CALL_SIZE = 2 };
    void *frame;
    CLEANUP(error_cleanup)
    struct error *no_table = native_library_frame(code->library, code->address, &frame);
    uint8_t bytes[sizeof call_and_test] = {0};
    if (no_table)
        TRY(error_unless_fatal(
            fallback_read(runtime->files, code->address - SYSTEM_CALL_SIZE, bytes, sizeof bytes)));
    *result = memcmp(bytes, call_and_test, sizeof bytes) == 0 && registers->values[X64_RAX];
    return NULL;
}

static struct error *step_out_of_call(struct runtime *runtime, const struct registers *callee,
                                      struct registers *caller)
{
    const struct cpu *cpu = runtime->cpu;
    *caller = *callee;
    if (cpu->lr != NO_REGISTER) {
        caller->values[cpu->pc] = callee->values[cpu->lr];
        caller->known &= ~(UINT64_C(1) << cpu->lr);
        return register_is_known(callee, cpu->lr)
                   ? NULL
                   : error_new(ERROR_NOT_FOUND,
                               "a native frame's return address is in a register that is not known");
    }
    READER(in, runtime);
    caller->values[cpu->pc] = read_uint(&in, caller->values[cpu->sp], STACK_WORD);
    caller->values[cpu->sp] += STACK_WORD;
    return reader_finish(&in);
}

static struct error *step_out_of_signal(struct runtime *runtime, const struct registers *callee,
                                        struct registers *caller)
{
    READER(in, runtime);
    *caller = (struct registers){0};
    for (unsigned which = 0; which <= ARM64_PC; which++)
        register_set(caller, which,
                     read_element(&in, callee->values[ARM64_SP] + ARM64_SIGNAL_REGISTERS, which));
    return reader_finish(&in);
}

// Older C libraries give arm64's _start no unwind table, but it clears the frame pointer.
static bool is_start(const struct runtime *runtime, const struct frame_code *code,
                     const struct registers *registers)
{
    enum { START_SIZE = 64 };
    return runtime->cpu == &cpu_arm64 &&
           code->address - target_about(runtime->target)->entry_point < START_SIZE &&
           register_is_known(registers, ARM64_FP) && !registers->values[ARM64_FP];
}

struct error *native_step(struct runtime *runtime, const struct frame_code *code, bool is_active,
                          const struct registers *callee, struct registers *caller, enum native_step *step)
{
    *step = code->ends_signal || (code->is_trampoline && code->rule.is_signal) ? NATIVE_INTERRUPTED
                                                                               : NATIVE_RETURNS;
    // After a call through a bad pointer, and in a PLT entry, the return address is where the call left it.
    // libcoreclr's PLT has no unwind information.
    bool is_frameless = is_active && (code->owner == CODE_NONE || code->jumps_through_table);
    if (!is_frameless && is_active && code->library && runtime->cpu == &cpu_x64)
        TRY(is_cloning(runtime, code, callee, &is_frameless));
    if (is_frameless)
        TRY(step_out_of_call(runtime, callee, caller));
    else if (is_start(runtime, code, callee))
        *step = NATIVE_OUTERMOST;
    else if (code->ends_signal)
        TRY(step_out_of_signal(runtime, callee, caller));
    else if (code->is_trampoline)
        TRY(frame_unwind(runtime, code, false, callee, caller, NULL));
    else if (code->library)
        TRY(native_unwind(runtime->target, runtime->cpu, code->library, code->address, callee, caller, step));
    else
        return error_new(ERROR_NOT_FOUND, "the code at 0x%" PRIx64 " has no unwind information",
                         callee->values[runtime->cpu->pc]);
    return *step == NATIVE_OUTERMOST ? NULL : frame_mend_saved_registers(runtime, code, callee, caller);
}
