// lldb writes with ptrace, and both debuggers step with it.
//
// A signal that comes while a thread stands at a breakpoint is handled before the step that should leave it,
// and the thread then hits the breakpoint again. The GC repeats its signal until threads are at a safe place,
// so under gdb one may never get away. Signals are therefore blocked for the length of a step.
#include "preload.h"

#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <sys/ptrace.h>
#include <sys/user.h>

enum { MAX_STEPPING = 64, SYSCALL_INSTRUCTION = 0x050f };

static ptrace_function *next_ptrace;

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

static uint64_t signals_that_can_wait(void)
{
    // The instruction's own, whose handler the kernel would reset if they were blocked, and the interrupts.
    static const int urgent[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS, SIGINT, SIGSTOP, SIGKILL};
    uint64_t mask = UINT64_MAX;
    for (size_t i = 0; i < sizeof urgent / sizeof *urgent; i++)
        mask &= ~(UINT64_C(1) << (urgent[i] - 1));
    return mask;
}

static void block_signals(pid_t thread)
{
    uint64_t mask;
    if (stepping_count == MAX_STEPPING || is_at_system_call(thread) ||
        next_ptrace(PTRACE_GETSIGMASK, thread, sizeof mask, &mask) != 0)
        return;
    uint64_t wider = mask | signals_that_can_wait();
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
    // NOLINTNEXTLINE(performance-no-int-to-ptr): ptrace takes numbers so.
    data = (void *)children_amend_request(request, thread, (uintptr_t)data);
    // With data, the step delivers that signal.
    if (request == PTRACE_SINGLESTEP && !data)
        block_signals(thread);
    if (request == PTRACE_DETACH)
        own_stops_cancel(next_ptrace, thread);
    errno = before;
    long result = next_ptrace(request, thread, address, data);
    if (result == 0 && request == PTRACE_GETSIGINFO)
        children_note_signal(thread, ((const siginfo_t *)data)->si_signo);
    if (result == 0 || (request != PTRACE_POKEDATA && request != PTRACE_POKETEXT) || errno != EIO ||
        !write_code(thread, (uintptr_t)address, (const uint8_t *)&data, sizeof data))
        return result;
    errno = before;
    return 0;
}
