#include "contracts/transitions.h"

#include "base/chain.h"
#include "contracts/feature_checks.h"
#include "contracts/reader.h"

#include <inttypes.h>

#define END_OF_FRAMES UINT64_MAX

// Identifiers are small numbers; anything else is not a Frame.
enum { MAX_IDENTIFIER = 64, DATUM_FLAGS = 0x7, STACK_ALIGNMENT = 16 };

static void read_context(struct reader *in, uint64_t context, uint64_t wanted, struct registers *registers)
{
    uint64_t first = field_address(in, context, in->runtime->cpu == &cpu_x64 ? Context_Rax : Context_X0);
    for (unsigned which = 0; wanted >> which; which++) {
        if (wanted >> which & 1)
            register_set(registers, which, read_element(in, first, which));
    }
}

static void read_from_x19(struct reader *in, uint64_t first, struct registers *registers)
{
    for (unsigned which = ARM64_X19; which <= ARM64_X28; which++)
        register_set(registers, which, read_element(in, first, which - ARM64_X19));
}

static void read_callee_saved(struct reader *in, uint64_t block, struct registers *registers)
{
    if (in->runtime->cpu == &cpu_arm64) {
        read_from_x19(in, field_address(in, block, CalleeSavedRegisters_X19), registers);
        return register_set(registers, ARM64_FP, read_field(in, block, CalleeSavedRegisters_Fp));
    }
    register_set(registers, X64_RBX, read_field(in, block, CalleeSavedRegisters_Rbx));
    register_set(registers, X64_RBP, read_field(in, block, CalleeSavedRegisters_Rbp));
    register_set(registers, X64_R12, read_field(in, block, CalleeSavedRegisters_R12));
    register_set(registers, X64_R13, read_field(in, block, CalleeSavedRegisters_R13));
    register_set(registers, X64_R14, read_field(in, block, CalleeSavedRegisters_R14));
    register_set(registers, X64_R15, read_field(in, block, CalleeSavedRegisters_R15));
}

// Between its method's native calls, this one has no return address.
static void read_inlined_call(struct reader *in, struct transition *frame)
{
    register_set(&frame->registers, in->runtime->cpu->pc,
                 read_field(in, frame->address, InlinedCallFrame_CallerReturnAddress));
    register_set(&frame->registers, in->runtime->cpu->sp,
                 read_field(in, frame->address, InlinedCallFrame_CallSiteSP));
    register_set(&frame->registers, in->runtime->cpu->fp,
                 read_field(in, frame->address, InlinedCallFrame_CalleeSavedFP));
    frame->callee = read_field(in, frame->address, InlinedCallFrame_Datum) & ~(uint64_t)DATUM_FLAGS;
}

static void read_resumable(struct reader *in, struct transition *frame)
{
    read_context(in, read_field(in, frame->address, ResumableFrame_TargetContextPtr),
                 all_registers(in->runtime->cpu), &frame->registers);
    frame->is_interrupted = true;
}

static void read_fault(struct reader *in, struct transition *frame)
{
    read_context(in, field_address(in, frame->address, FaultingExceptionFrame_TargetContext),
                 all_registers(in->runtime->cpu), &frame->registers);
    frame->is_interrupted = true;
}

static void read_throw(struct reader *in, struct transition *frame)
{
    const struct cpu *cpu = in->runtime->cpu;
    read_context(in, field_address(in, frame->address, SoftwareExceptionFrame_TargetContext),
                 cpu->callee_saved | UINT64_C(1) << cpu->sp | UINT64_C(1) << cpu->pc, &frame->registers);
}

static void read_evaluation(struct reader *in, struct transition *frame)
{
    uint64_t evaluation = read_field(in, frame->address, FuncEvalFrame_DebuggerEvalPtr);
    read_context(in, field_address(in, evaluation, DebuggerEval_TargetContext),
                 all_registers(in->runtime->cpu), &frame->registers);
    frame->is_interrupted = true;
}

static void read_x64_hijack(struct reader *in, uint64_t arguments, struct registers *registers)
{
    read_callee_saved(in, field_address(in, arguments, HijackArgs_CalleeSavedRegisters), registers);
    register_set(registers, X64_RAX, read_field(in, arguments, HijackArgs_Rax));
    register_set(registers, X64_RDX, read_field(in, arguments, HijackArgs_Rdx));
    register_set(registers, X64_RCX, read_field(in, arguments, HijackArgs_Rcx));
    register_set(registers, X64_RSP, arguments + layout_value(in, SizeOf_HijackArgs));
}

static void read_arm64_hijack(struct reader *in, uint64_t arguments, struct registers *registers)
{
    read_from_x19(in, field_address(in, arguments, HijackArgs_X19), registers);
    register_set(registers, ARM64_FP, read_field(in, arguments, HijackArgs_Fp));
    register_set(registers, ARM64_X0, read_field(in, arguments, HijackArgs_X0));
    register_set(registers, ARM64_X1, read_field(in, arguments, HijackArgs_X1));
    register_set(registers, ARM64_X2, read_field(in, arguments, HijackArgs_X2));
    uint64_t end = arguments + layout_value(in, SizeOf_HijackArgs);
    register_set(registers, ARM64_SP, end + -end % STACK_ALIGNMENT);
}

static void read_hijack(struct reader *in, struct transition *frame)
{
    const struct cpu *cpu = in->runtime->cpu;
    uint64_t arguments = read_field(in, frame->address, HijackFrame_HijackArgsPtr);
    (cpu == &cpu_x64 ? read_x64_hijack : read_arm64_hijack)(in, arguments, &frame->registers);
    register_set(&frame->registers, cpu->pc, read_field(in, frame->address, HijackFrame_ReturnAddress));
}

static void read_helper_call(struct reader *in, struct transition *frame)
{
    uint64_t block = read_field(in, frame->address, FramedMethodFrame_TransitionBlockPtr);
    read_callee_saved(in, field_address(in, block, TransitionBlock_CalleeSavedRegisters), &frame->registers);
    register_set(&frame->registers, in->runtime->cpu->pc,
                 read_field(in, block, TransitionBlock_ReturnAddress));
    register_set(&frame->registers, in->runtime->cpu->sp, block + layout_value(in, SizeOf_TransitionBlock));
    frame->callee = read_field(in, frame->address, FramedMethodFrame_MethodDescPtr);
}

#define KIND(name, read, cause)                                                                              \
    {                                                                                                        \
#name, Global_##name##Identifier, CAUSE_##cause, read                                                \
    }

static const struct frame_kind {
    const char *name;
    enum layout_entry identifier;
    enum transition_cause cause;
    void (*read)(struct reader *in, struct transition *frame);
} kinds[] = {
    KIND(InlinedCallFrame, read_inlined_call, NATIVE_CALL),
    KIND(ResumableFrame, read_resumable, OTHER),
    KIND(RedirectedThreadFrame, read_resumable, OTHER),
    KIND(FaultingExceptionFrame, read_fault, EXCEPTION),
    KIND(SoftwareExceptionFrame, read_throw, EXCEPTION),
    KIND(FuncEvalFrame, read_evaluation, OTHER),
    KIND(HijackFrame, read_hijack, HIJACK),
    KIND(PInvokeCalliFrame, read_helper_call, CALL),
    KIND(PrestubMethodFrame, read_helper_call, CALL),
    KIND(CallCountingHelperFrame, read_helper_call, CALL),
    KIND(StubDispatchFrame, read_helper_call, CALL),
    KIND(ExternalMethodFrame, read_helper_call, CALL),
    KIND(DynamicHelperFrame, read_helper_call, HELPER_CALL),
};

// The code takes the bits above the kernel's size of addresses, which few dumps record. But the first
// thread's stack lies just below that limit.
struct error *return_address_strip(struct runtime *runtime, uint64_t *address)
{
    enum { FEWEST_ADDRESS_BITS = 39, MOST_ADDRESS_BITS = 52 };
    if (runtime->cpu != &cpu_arm64 || !(*address >> FEWEST_ADDRESS_BITS))
        return NULL;
    const struct mapping_list *mappings;
    TRY(target_mappings(runtime->target, &mappings));
    unsigned bits = FEWEST_ADDRESS_BITS;
    uint64_t highest = mappings->all.count ? mappings->all.items[mappings->all.count - 1].start : UINT64_MAX;
    while (bits < MOST_ADDRESS_BITS && highest >> bits)
        bits++;
    *address &= (UINT64_C(1) << bits) - 1;
    return NULL;
}

struct error *transitions_list(struct runtime *runtime, const struct managed_thread *thread,
                               transition_list *transitions)
{
    TRY(feature_require(runtime, FEATURE_STACKS));
    READER(in, runtime);
    struct chain chain = {.name = "a thread's list of Frames"};
    uint64_t address = read_field(&in, thread->address, Thread_Frame);
    for (; address != END_OF_FRAMES && !in.error; address = read_field(&in, address, Frame_Next)) {
        TRY(chain_step(&chain, address));
        uint64_t identifier = read_pointer(&in, address);
        if (!in.error && (!identifier || identifier > MAX_IDENTIFIER))
            return error_new(ERROR_BAD_DATA, "the runtime's Frame at 0x%" PRIx64 " is overwritten", address);
        struct transition frame = {.address = address};
        for (const struct frame_kind *kind = kinds; kind < kinds + COUNT_OF(kinds); kind++) {
            if (reader_has(&in, kind->identifier) && layout_value(&in, kind->identifier) == identifier) {
                frame.name = kind->name;
                frame.cause = kind->cause;
                kind->read(&in, &frame);
            }
        }
        uint64_t *pc = &frame.registers.values[runtime->cpu->pc];
        TRY(return_address_strip(runtime, pc));
        if (*pc && !in.error)
            TRY(vector_push(transitions, frame));
    }
    return error_context(reader_finish(&in), "the thread's list of Frames is cut short");
}

struct error *thread_frames_of_kind(struct runtime *runtime, const struct managed_thread *thread,
                                    enum layout_entry identifier, address_list *frames)
{
    READER(in, runtime);
    if (!reader_has(&in, identifier))
        return NULL;
    struct chain chain = {.name = "a thread's list of Frames"};
    uint64_t address = read_field(&in, thread->address, Thread_Frame);
    for (; address != END_OF_FRAMES && !in.error; address = read_field(&in, address, Frame_Next)) {
        TRY(chain_step(&chain, address));
        if (read_pointer(&in, address) == layout_value(&in, identifier))
            TRY(vector_push(frames, address));
    }
    return reader_finish(&in);
}

struct error *thread_hijack(struct runtime *runtime, const struct managed_thread *thread,
                            struct hijack *hijack)
{
    *hijack = (struct hijack){0};
    if (!(thread->state & THREAD_IS_HIJACKED))
        return NULL;
    TRY(feature_require(runtime, FEATURE_STACKS));
    READER(in, runtime);
    hijack->slot = read_field(&in, thread->address, Thread_HijackedSlot);
    hijack->original = field_address(&in, thread->address, Thread_HijackedReturnAddress);
    return reader_finish(&in);
}
