#include "contracts/transitions.h"

#include "base/chain.h"
#include "contracts/feature_checks.h"
#include "contracts/reader.h"

#include <inttypes.h>

#define END_OF_FRAMES UINT64_MAX

// Identifiers are small numbers; anything else is not a Frame.
enum { MAX_IDENTIFIER = 64, DATUM_FLAGS = 0x7 };

static void read_context(struct reader *in, uint64_t context, uint32_t wanted, struct registers *registers)
{
    uint64_t first = field_address(in, context, Context_Rax);
    for (unsigned which = 0; which < X64_REGISTER_COUNT; which++) {
        if (wanted >> which & 1)
            register_set(registers, which, read_element(in, first, which));
    }
}

static void read_callee_saved(struct reader *in, uint64_t block, struct registers *registers)
{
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
    register_set(&frame->registers, X64_RIP,
                 read_field(in, frame->address, InlinedCallFrame_CallerReturnAddress));
    register_set(&frame->registers, X64_RSP, read_field(in, frame->address, InlinedCallFrame_CallSiteSP));
    register_set(&frame->registers, X64_RBP, read_field(in, frame->address, InlinedCallFrame_CalleeSavedFP));
    frame->callee = read_field(in, frame->address, InlinedCallFrame_Datum) & ~(uint64_t)DATUM_FLAGS;
}

static void read_resumable(struct reader *in, struct transition *frame)
{
    read_context(in, read_field(in, frame->address, ResumableFrame_TargetContextPtr), X64_ALL,
                 &frame->registers);
    frame->is_interrupted = true;
}

static void read_fault(struct reader *in, struct transition *frame)
{
    read_context(in, field_address(in, frame->address, FaultingExceptionFrame_TargetContext), X64_ALL,
                 &frame->registers);
    frame->is_interrupted = true;
}

static void read_throw(struct reader *in, struct transition *frame)
{
    read_context(in, field_address(in, frame->address, SoftwareExceptionFrame_TargetContext),
                 X64_CALLEE_SAVED | 1 << X64_RSP | 1 << X64_RIP, &frame->registers);
}

static void read_evaluation(struct reader *in, struct transition *frame)
{
    uint64_t evaluation = read_field(in, frame->address, FuncEvalFrame_DebuggerEvalPtr);
    read_context(in, field_address(in, evaluation, DebuggerEval_TargetContext), X64_ALL, &frame->registers);
    frame->is_interrupted = true;
}

static void read_hijack(struct reader *in, struct transition *frame)
{
    uint64_t arguments = read_field(in, frame->address, HijackFrame_HijackArgsPtr);
    read_callee_saved(in, field_address(in, arguments, HijackArgs_CalleeSavedRegisters), &frame->registers);
    register_set(&frame->registers, X64_RAX, read_field(in, arguments, HijackArgs_Rax));
    register_set(&frame->registers, X64_RDX, read_field(in, arguments, HijackArgs_Rdx));
    register_set(&frame->registers, X64_RCX, read_field(in, arguments, HijackArgs_Rcx));
    register_set(&frame->registers, X64_RIP, read_field(in, frame->address, HijackFrame_ReturnAddress));
    register_set(&frame->registers, X64_RSP, arguments + layout_value(in, SizeOf_HijackArgs));
}

static void read_helper_call(struct reader *in, struct transition *frame)
{
    uint64_t block = read_field(in, frame->address, FramedMethodFrame_TransitionBlockPtr);
    read_callee_saved(in, field_address(in, block, TransitionBlock_CalleeSavedRegisters), &frame->registers);
    register_set(&frame->registers, X64_RIP, read_field(in, block, TransitionBlock_ReturnAddress));
    register_set(&frame->registers, X64_RSP, block + layout_value(in, SizeOf_TransitionBlock));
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
        if (frame.registers.values[X64_RIP] && !in.error)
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
