// lldb writes with ptrace, and both debuggers step with it.
//
// The GC stops threads with a signal, which it repeats until they are at a safe place. One that comes while a
// thread stands at a breakpoint is handled before the step that should leave it. The thread then hits the
// breakpoint again, and under gdb may never get away. So that signal is blocked for the length of a step.
#include "preload.h"

#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <sys/ptrace.h>
#include <sys/user.h>

enum { MAX_STEPPING = 64, SYSCALL_INSTRUCTION = 0x050f };

static long (*next_ptrace)(enum __ptrace_request request, ...);

// Only the tracer's thread calls ptrace.
static struct stepping {
    pid_t thread;
    uint64_t own_mask;
} stepping[MAX_STEPPING];
static size_t stepping_count;

// Not on first use, which may be in the child of a fork.
__attribute__((constructor)) static void find_ptrace(void)
{
    next_ptrace = dlsym(RTLD_NEXT, "ptrace");
}

// A system call can read, change or pass on the mask.
static bool is_at_system_call(pid_t thread)
{
#ifdef __x86_64__
    struct user_regs_struct registers;
    return next_ptrace(PTRACE_GETREGS, thread, NULL, &registers) != 0 || (int64_t)registers.orig_rax >= 0 ||
           (uint16_t)next_ptrace(PTRACE_PEEKTEXT, thread, registers.rip, NULL) == SYSCALL_INSTRUCTION;
#else
    (void)thread;
    return true;
#endif
}

static void block_gc_signal(pid_t thread)
{
    uint64_t mask;
    if (stepping_count == MAX_STEPPING || is_at_system_call(thread) ||
        next_ptrace(PTRACE_GETSIGMASK, thread, sizeof mask, &mask) != 0)
        return;
    uint64_t wider = mask | UINT64_C(1) << (SIGRTMIN - 1);
    if (wider != mask && next_ptrace(PTRACE_SETSIGMASK, thread, sizeof wider, &wider) == 0)
        stepping[stepping_count++] = (struct stepping){thread, mask};
}

// This fails while the step is still under way.
static void restore_mask(pid_t thread)
{
    for (struct stepping *each = stepping; each < stepping + stepping_count; each++) {
        if (each->thread == thread &&
            next_ptrace(PTRACE_SETSIGMASK, thread, sizeof each->own_mask, &each->own_mask) == 0) {
            *each = stepping[--stepping_count];
            return;
        }
    }
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's are reserved names.
EXPORTED long ptrace(enum __ptrace_request request, ...)
{
    va_list arguments;
    va_start(arguments, request);
    pid_t thread = va_arg(arguments, pid_t);
    void *address = va_arg(arguments, void *);
    void *data = va_arg(arguments, void *);
    va_end(arguments);
    int before = errno;
    restore_mask(thread);
    // With data, the step delivers that signal.
    if (request == PTRACE_SINGLESTEP && !data)
        block_gc_signal(thread);
    errno = before;
    long result = next_ptrace(request, thread, address, data);
    if (result == 0 || (request != PTRACE_POKEDATA && request != PTRACE_POKETEXT) || errno != EIO ||
        !write_code(thread, (uintptr_t)address, (const uint8_t *)&data, sizeof data))
        return result;
    errno = before;
    return 0;
}
