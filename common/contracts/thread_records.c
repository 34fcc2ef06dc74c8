#include "contracts/thread_records.h"

#include "base/chain.h"
#include "contracts/feature_checks.h"
#include "contracts/reader.h"
#include "contracts/transitions.h"
#include "contracts/type_handle.h"

#include <inttypes.h>

#define END_OF_RECORDS UINT64_MAX

enum { PROTECTS_INTERIOR = 0x1, PROTECTS_PINNED = 0x2, MAX_PROTECTED_WORDS = 1 << 20, UNWINDING_PASS = 2 };

// A box has a header and a MethodTable before its value.
enum { BOX_WORDS = 2 };

static struct error *overwritten(const char *name, uint64_t address)
{
    return error_new(ERROR_BAD_DATA, "the runtime's %s at 0x%" PRIx64 " is overwritten", name, address);
}

struct error *thread_stack_bounds(struct runtime *runtime, const struct managed_thread *thread,
                                  struct stack_range *bounds)
{
    TRY(feature_require(runtime, FEATURE_STACK_ROOTS));
    READER(in, runtime);
    *bounds = (struct stack_range){read_field(&in, thread->address, Thread_CachedStackLimit),
                                   read_field(&in, thread->address, Thread_CachedStackBase)};
    TRY(reader_finish(&in));
    if (bounds->start > bounds->end || bounds->end % pointer_size(&in))
        return overwritten("Thread", thread->address);
    return NULL;
}

static struct error *add_gc_frames(struct reader *in, uint64_t thread, protected_words_list *list)
{
    struct chain chain = {.name = "a thread's list of GCFrames"};
    for (uint64_t frame = read_field(in, thread, Thread_GCFrame); frame && frame != END_OF_RECORDS;
         frame = read_field(in, frame, GCFrame_Next)) {
        TRY(chain_step(&chain, frame));
        uint64_t first = read_field(in, frame, GCFrame_ObjRefs);
        uint64_t count = read_field(in, frame, GCFrame_NumObjRefs);
        uint64_t flags = read_field(in, frame, GCFrame_GCFlags);
        bool is_foreign = reader_has(in, GCFrame_Thread) && read_field(in, frame, GCFrame_Thread) != thread;
        TRY(reader_finish(in));
        if (is_foreign || count > MAX_PROTECTED_WORDS || flags > (PROTECTS_INTERIOR | PROTECTS_PINNED))
            return overwritten("GCFrame", frame);
        TRY(vector_push(list, (struct protected_words){{first, first + count * pointer_size(in)},
                                                       frame,
                                                       "GCFrame",
                                                       flags & PROTECTS_INTERIOR,
                                                       flags & PROTECTS_PINNED}));
    }
    return reader_finish(in);
}

// .NET 10 has a GCFrame and a handle for each instead.
static struct error *add_exceptions(struct reader *in, uint64_t thread, protected_words_list *list)
{
    if (reader_has(in, Thread_GCHandle))
        return NULL;
    struct chain chain = {.name = "a thread's list of exceptions"};
    for (uint64_t info = read_field(in, thread, Thread_ExceptionTracker); info;
         info = read_field(in, info, ExceptionInfo_PreviousNestedInfo)) {
        TRY(chain_step(&chain, info));
        uint64_t slot = field_address(in, info, ExceptionInfo_ThrownObject);
        TRY(vector_push(list, (struct protected_words){{slot, slot + pointer_size(in)}, info, "ExInfo"}));
    }
    return reader_finish(in);
}

// Reflection and a debugger's evaluations keep structs so.
static struct error *add_values(struct reader *in, uint64_t frame, protected_words_list *list)
{
    struct chain chain = {.name = "a Frame's list of values"};
    for (uint64_t value = read_field(in, frame, ProtectValueClassFrame_Values); value;
         value = read_field(in, value, ValueClassInfo_Next)) {
        TRY(chain_step(&chain, value));
        uint64_t type = read_field(in, value, ValueClassInfo_MethodTable);
        uint64_t start = read_field(in, value, ValueClassInfo_Data);
        struct method_table table;
        TRY(reader_finish(in));
        TRY(method_table_read(in->runtime, type, &table));
        uint64_t end = start + table.base_size - BOX_WORDS * pointer_size(in);
        TRY(vector_push(
            list, (struct protected_words){{start, end}, frame, "ProtectValueClassFrame", .is_mixed = true}));
    }
    return reader_finish(in);
}

struct error *thread_protected_words(struct runtime *runtime, const struct managed_thread *thread,
                                     protected_words_list *list)
{
    TRY(feature_require(runtime, FEATURE_STACK_ROOTS));
    READER(in, runtime);
    CLEANUP(vector_deinit) address_list frames = {0};
    TRY(add_gc_frames(&in, thread->address, list));
    TRY(add_exceptions(&in, thread->address, list));
    TRY(thread_frames_of_kind(runtime, thread, Global_ProtectValueClassFrameIdentifier, &frames));
    vector_foreach (frame, &frames)
        TRY(add_values(&in, *frame, list));
    return NULL;
}

struct error *thread_unwound_ranges(struct runtime *runtime, const struct managed_thread *thread,
                                    stack_range_list *ranges)
{
    struct stack_range bounds;
    TRY(thread_stack_bounds(runtime, thread, &bounds));
    READER(in, runtime);
    struct chain chain = {.name = "a thread's list of exceptions"};
    for (uint64_t info = read_field(&in, thread->address, Thread_ExceptionTracker); info;
         info = read_field(&in, info, ExceptionInfo_PreviousNestedInfo)) {
        TRY(chain_step(&chain, info));
        uint64_t pass = read_field(&in, info, ExceptionInfo_PassNumber);
        struct stack_range range = {read_field(&in, info, ExceptionInfo_StackLowBound),
                                    read_field(&in, info, ExceptionInfo_StackHighBound)};
        TRY(reader_finish(&in));
        bool has_unwound = pass == UNWINDING_PASS && range.start <= range.end;
        if (pass > UNWINDING_PASS || (has_unwound && (range.start < bounds.start || range.end > bounds.end)))
            return overwritten("ExInfo", info);
        if (has_unwound)
            TRY(vector_push(ranges, range));
    }
    return reader_finish(&in);
}
