#include "hang/blocking.h"

#include "analysis/type_search.h"
#include "contracts/feature_checks.h"
#include "contracts/reader.h"
#include "heap/value.h"
#include "image/arm64_code.h"
#include "image/c_library.h"

#include <errno.h>
#include <inttypes.h>
#include <linux/futex.h>

// What the kernel leaves as the result of a call that it will restart: ERESTARTSYS to ERESTART_RESTARTBLOCK.
enum { FIRST_RESTART = 512, LAST_RESTART = 516 };

// .NET 11 keeps it in a thread static, of a type that is not loaded before the first wait.
struct error *blocking_reader_open(struct runtime *runtime, struct blocking_reader *reader)
{
    *reader = (struct blocking_reader){runtime};
    TRY(feature_require(runtime, FEATURE_WAITS));
    CLEANUP(vector_deinit) address_list handles = {0};
    if (!layout_has(&runtime->layout, ThreadLocalData_BlockingInfo))
        TRY(types_named(runtime, "System.Private.CoreLib!System.Threading.ThreadBlockingInfo", &handles));
    if (!handles.count)
        return NULL;
    const struct exact_type *type;
    const struct type_members *members;
    TRY(exact_type_of(runtime, handles.items[0], &type));
    TRY(type_members(runtime, type, &members));
    reader->newest = member_find(members, "t_first", true);
    return reader->newest
               ? NULL
               : error_new(ERROR_UNSUPPORTED, "this runtime does not record what threads wait for");
}

static struct error *find_record(const struct blocking_reader *reader, const struct managed_thread *thread,
                                 uint64_t *record)
{
    READER(in, reader->runtime);
    struct place place = {0};
    if (reader->newest) {
        TRY(static_place(reader->runtime, reader->newest, thread, &place));
    } else if (reader_has(&in, ThreadLocalData_BlockingInfo)) {
        uint64_t locals = read_field(&in, thread->address, Thread_ThreadLocalDataPtr);
        place.address = locals ? field_address(&in, locals, ThreadLocalData_BlockingInfo) : 0;
    }
    *record = place.address ? read_pointer(&in, place.address) : 0;
    return reader_finish(&in);
}

static struct error *read_record(struct runtime *runtime, uint64_t record, struct blocking *blocking)
{
    READER(in, runtime);
    uint64_t kind = read_field(&in, record, ThreadBlockingInfo_Kind);
    blocking->target = read_field(&in, record, ThreadBlockingInfo_Target);
    blocking->is_timed = (int32_t)read_field(&in, record, ThreadBlockingInfo_Timeout) != -1;
    TRY(reader_finish(&in));
    if (kind > BLOCKING_CONDITION - BLOCKING_MONITOR)
        return error_new(ERROR_BAD_DATA, "the record of a wait at 0x%" PRIx64 " is damaged", record);
    blocking->kind = BLOCKING_MONITOR + kind;
    if (blocking->kind >= BLOCKING_LOCK)
        blocking->target = read_pointer(&in, blocking->target);
    return reader_finish(&in);
}

// The same kind of lock guards the compilation of a method and the loading of an assembly.
static struct error *read_runtime_lock(struct runtime *runtime, uint64_t lock, struct blocking *blocking)
{
    READER(in, runtime);
    blocking->kind = BLOCKING_RUNTIME_LOCK;
    blocking->target = read_field(&in, lock, DeadlockAwareLock_HoldingThread);
    uint64_t subject = read_field(&in, lock, DeadlockAwareLock_Subject);
    TRY(reader_finish(&in));
    struct method_table table;
    struct error *not_a_type = method_table_read(runtime, subject, &table);
    blocking->method_table = not_a_type ? 0 : subject;
    return error_unless_fatal(not_a_type);
}

struct error *blocking_read(const struct blocking_reader *reader, const struct managed_thread *thread,
                            struct blocking *blocking)
{
    *blocking = (struct blocking){BLOCKING_NONE};
    struct runtime *runtime = reader->runtime;
    READER(in, runtime);
    uint64_t lock = read_field(&in, thread->address, Thread_BlockingLock);
    TRY(reader_finish(&in));
    if (lock)
        return read_runtime_lock(runtime, lock, blocking);
    uint64_t record = 0;
    TRY(find_record(reader, thread, &record));
    return record ? read_record(runtime, record, blocking) : NULL;
}

// A wait on a futex is known by its operation, since the number of the call may be gone.
static enum kernel_wait kind_of_call(uint64_t second_argument, uint64_t fourth_argument)
{
    uint64_t operation = second_argument & ~(uint64_t)FUTEX_CLOCK_REALTIME;
    if (operation != FUTEX_WAIT_PRIVATE && operation != FUTEX_WAIT_BITSET_PRIVATE)
        return KERNEL_WAITING;
    if (fourth_argument)
        return KERNEL_WAITING_TIMED;
    return operation == FUTEX_WAIT_PRIVATE ? KERNEL_WAITING_FOR_MUTEX : KERNEL_WAITING_FOR_CONDITION;
}

static struct error *read_x64_wait(struct runtime *runtime, const uint64_t *registers, enum kernel_wait *wait)
{
    static const uint8_t system_call[] = {0x0f, 0x05};
    uint64_t result = -registers[X64_RAX];
    if (result != EINTR && (result < FIRST_RESTART || result > LAST_RESTART))
        return NULL;
    uint8_t code[sizeof system_call];
    struct error *absent = fallback_read(runtime->files, registers[X64_RIP] - sizeof code, code, sizeof code);
    if (absent || memcmp(code, system_call, sizeof code) == 0)
        *wait = kind_of_call(registers[X64_RSI], registers[X64_R10]);
    return error_unless_fatal(absent);
}

// Here the kernel has already put the pc back on a call that it will restart, and left no result.
static struct error *read_arm64_wait(struct runtime *runtime, const uint64_t *registers,
                                     enum kernel_wait *wait)
{
    READER(in, runtime);
    uint64_t pc = registers[ARM64_PC];
    if (read_constant(&in, pc, ARM64_INSTRUCTION) == ARM64_SYSTEM_CALL ||
        (-registers[ARM64_X0] == EINTR &&
         read_constant(&in, pc - ARM64_INSTRUCTION, ARM64_INSTRUCTION) == ARM64_SYSTEM_CALL))
        *wait = kind_of_call(registers[ARM64_X1], registers[ARM64_X3]);
    return error_unless_fatal(reader_finish(&in));
}

struct error *kernel_wait_read(struct runtime *runtime, uint64_t os_id, enum kernel_wait *wait)
{
    struct registers registers;
    *wait = KERNEL_NOT_WAITING;
    TRY(target_registers(runtime->target, os_id, &registers));
    bool is_x64 = runtime->cpu == &cpu_x64;
    TRY((is_x64 ? read_x64_wait : read_arm64_wait)(runtime, registers.values, wait));
    if (*wait != KERNEL_WAITING_FOR_MUTEX)
        return NULL;
    // musl has one operation for both. A mutex's word has its sign bit for "contended", and its owner.
    const struct mapping_list *mappings;
    TRY(target_mappings(runtime->target, &mappings));
    int32_t word = (int32_t)registers.values[is_x64 ? X64_RDX : ARM64_X2];
    if (c_library_find(mappings, NULL) == C_LIBRARY_MUSL && (word >= -1 || word == INT32_MIN))
        *wait = KERNEL_WAITING_FOR_CONDITION;
    return NULL;
}

struct error *native_caller_find(struct runtime *runtime, const struct managed_thread *thread,
                                 enum native_caller *caller)
{
    CLEANUP(stack_deinit) struct stack stack = {0};
    TRY(stack_walk(runtime, thread->os_id, thread, WALK_NATIVE, &stack));
    *caller = CALLER_UNKNOWN;
    for (size_t i = 0; i < stack.frames.count; i++) {
        const struct frame_code *code = stack.frames.items[i].code;
        if (!code || code->owner != CODE_NATIVE) {
            *caller = i && !stack.failure ? CALLER_FOREIGN : CALLER_UNKNOWN;
            break;
        }
        if (code->library && native_library_base(code->library) == runtime->image.base) {
            *caller = CALLER_RUNTIME;
            break;
        }
    }
    return NULL;
}
