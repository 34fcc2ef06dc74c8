#include "analysis/routine_signal.h"

#include "analysis/frame_code.h"
#include "base/cleanup.h"
#include "image/c_library.h"

#include <signal.h>

// Any other address is an access violation, which ends the process.
enum { NULL_AREA_SIZE = 4096, MOVE_SIZE = 3 };

// The GC stops threads with the first real-time signal that the C library leaves to programs. musl uses
// glibc's number for a purpose of its own.
enum { GLIBC_FIRST_REAL_TIME_SIGNAL = 34, MUSL_FIRST_REAL_TIME_SIGNAL = 35 };

static bool is_always_routine(int number)
{
    return number == SIGPIPE || number == GLIBC_FIRST_REAL_TIME_SIGNAL;
}

bool signal_may_be_routine(const struct stop_signal *signal)
{
    return signal->has_address || is_always_routine(signal->number) ||
           signal->number == MUSL_FIRST_REAL_TIME_SIGNAL;
}

// The write barriers in libcoreclr have no frame, and fault at their first load or store.
static struct error *is_write_barrier(struct runtime *runtime, const struct registers *registers,
                                      bool *is_barrier)
{
    // mov [rdi], rsi; mov rcx, [rsi]; mov [rdi], rcx
    static const uint8_t moves[][MOVE_SIZE] = {{0x48, 0x89, 0x37}, {0x48, 0x8b, 0x0e}, {0x48, 0x89, 0x0f}};
    uint8_t instruction[MOVE_SIZE];
    uint8_t top[STACK_WORD];
    const struct frame_code *caller;
    TRY(target_read(runtime->target, registers->values[X64_RIP], instruction, sizeof instruction));
    TRY(target_read(runtime->target, registers->values[X64_RSP], top, sizeof top));
    TRY(frame_code_find(runtime, decode_uint(top, sizeof top, false) - 1, &caller));
    for (size_t i = 0; i < COUNT_OF(moves); i++)
        *is_barrier |= caller->owner == CODE_MANAGED && memcmp(instruction, moves[i], MOVE_SIZE) == 0;
    return NULL;
}

struct error *signal_is_routine(struct runtime *runtime, const struct stop_signal *signal, bool *is_routine)
{
    *is_routine = is_always_routine(signal->number);
    if (signal->number == MUSL_FIRST_REAL_TIME_SIGNAL) {
        const struct mapping_list *mappings;
        TRY(target_mappings(runtime->target, &mappings));
        *is_routine = c_library_find(mappings, NULL) == C_LIBRARY_MUSL;
    }
    bool is_null = signal->number == SIGSEGV && signal->address < NULL_AREA_SIZE;
    if (runtime->cpu != &cpu_x64 || !signal->has_address || (!is_null && signal->number != SIGFPE))
        return NULL;
    struct registers registers;
    const struct frame_code *code;
    TRY(target_registers(runtime->target, signal->thread, &registers));
    TRY(frame_code_find(runtime, registers.values[X64_RIP], &code));
    *is_routine = code->owner == CODE_MANAGED || (is_null && code->owner == CODE_STUB);
    if (is_null && code->library && native_library_base(code->library) == runtime->image.base)
        return is_write_barrier(runtime, &registers, is_routine);
    return NULL;
}
