#include "target/attach_refusal.h"

#include "base/cleanup.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/capability.h>
#include <stdio.h>
#include <string.h>
#include <sys/ptrace.h>

enum { SCOPE_DESCENDANTS = 1, SCOPE_ADMINISTRATORS = 2, SCOPE_NOBODY = 3 };

static const char get_capability[] =
    "Run as root with CAP_SYS_PTRACE (for a container: --cap-add SYS_PTRACE)";

static int read_ptrace_scope(void)
{
    CLEANUP(close_descriptor) int file = open("/proc/sys/kernel/yama/ptrace_scope", O_RDONLY | O_CLOEXEC);
    char digit;
    return file >= 0 && read(file, &digit, 1) == 1 ? digit - '0' : 0;
}

// No process has the id zero, so only a filter makes this fail in another way.
static bool is_ptrace_filtered(void)
{
    return ptrace(PTRACE_SEIZE, 0, NULL, NULL) != 0 && errno != ESRCH;
}

bool attach_facts_gather(pid_t thread, struct attach_facts *facts)
{
    *facts = (struct attach_facts){.ptrace_scope = read_ptrace_scope()};
    if (!proc_read_status(thread, &facts->process) || proc_has_exited(&facts->process))
        return false;
    proc_read_status(getpid(), &facts->self);
    facts->is_filtered = facts->self.has_seccomp_filter && is_ptrace_filtered();
    char program[PATH_MAX];
    facts->can_inspect = proc_read_link(thread, "exe", program, sizeof program) || errno != EACCES;
    // The kernel names the tracing thread, and users know processes.
    struct proc_status tracer;
    if (facts->process.tracer && proc_read_status(facts->process.tracer, &tracer) &&
        proc_read_status(tracer.process, &tracer)) {
        facts->tracer = tracer.process;
        memcpy(facts->tracer_name, tracer.name, sizeof tracer.name);
    }
    return true;
}

// The kernel wants our id to be the process's real, effective and saved one.
static bool find_other_id(const unsigned ids[PROC_ID_COUNT], unsigned ours, unsigned *other)
{
    for (size_t i = 0; i < PROC_ID_COUNT; i++) {
        *other = ids[i];
        if (ids[i] != ours)
            return true;
    }
    return false;
}

// Returns NULL if the process is ours to trace, as far as its owner and privileges go.
static struct error *ownership_refusal(const struct attach_facts *facts)
{
    const struct proc_status *process = &facts->process;
    const struct proc_status *self = &facts->self;
    unsigned other;
    if (find_other_id(process->users, self->users[0], &other))
        return error_new(ERROR_PERMISSION, "it belongs to another user (uid %u, and clrlens has %u). %s%s",
                         other, self->users[0], get_capability,
                         facts->ptrace_scope ? "" : ", or as that user");
    if (find_other_id(process->groups, self->groups[0], &other))
        return error_new(ERROR_PERMISSION, "it runs in another group (gid %u, and clrlens has %u). %s%s",
                         other, self->groups[0], get_capability,
                         facts->ptrace_scope ? "" : ", or in that group");
    if (process->permitted & ~self->permitted)
        return error_new(ERROR_PERMISSION, "it has capabilities that clrlens lacks. %s", get_capability);
    if (!facts->can_inspect)
        return error_new(ERROR_PERMISSION,
                         "it is not dumpable, as after a change of user or prctl(PR_SET_DUMPABLE, 0), or a "
                         "security module hides it. %s",
                         get_capability);
    return NULL;
}

static struct error *find_cause(const struct attach_facts *facts)
{
    if (facts->is_filtered)
        return error_new(
            ERROR_PERMISSION,
            "a seccomp filter forbids clrlens to call ptrace. Run it outside this sandbox, or allow "
            "ptrace and process_vm_readv in the profile (for a container: --cap-add SYS_PTRACE)");
    if (facts->ptrace_scope >= SCOPE_NOBODY)
        return error_new(ERROR_PERMISSION,
                         "kernel.yama.ptrace_scope is 3, which forbids it to everyone until the next boot. "
                         "Have the runtime write a dump when it crashes: DOTNET_DbgEnableMiniDump=1");
    if (facts->self.effective >> CAP_SYS_PTRACE & 1)
        return error_new(
            ERROR_PERMISSION,
            "clrlens has CAP_SYS_PTRACE, so either that holds in another user namespace, a tracer "
            "outside our pid namespace has it already, it is a kernel thread, or SELinux or "
            "AppArmor forbids it. Try from the host, and see the audit log");
    TRY(ownership_refusal(facts));
    if (facts->ptrace_scope)
        return error_new(ERROR_PERMISSION,
                         "kernel.yama.ptrace_scope is %d, which allows it only %s. %s, or set "
                         "kernel.yama.ptrace_scope=0",
                         facts->ptrace_scope,
                         facts->ptrace_scope == SCOPE_DESCENDANTS ? "to the process's ancestors"
                                                                  : "with CAP_SYS_PTRACE",
                         get_capability);
    return error_new(ERROR_PERMISSION,
                     "a tracer outside our pid namespace has it already, or SELinux or AppArmor forbids it. "
                     "Try from the host, and see the audit log");
}

struct error *attach_refusal(const struct attach_facts *facts)
{
    if (facts->tracer) {
        return error_new(
            ERROR_PERMISSION,
            "process %d is already traced by process %d (%s). Detach that one, or if it is gdb or "
            "lldb, load clrlens into it (see 'clrlens init')",
            facts->process.process, facts->tracer, facts->tracer_name);
    }
    CLEANUP(error_cleanup) struct error *cause = find_cause(facts);
    return error_new(cause->code, "no permission to ptrace process %d: %s", facts->process.process,
                     cause->message);
}

struct error *attach_check(pid_t process)
{
    struct attach_facts facts;
    if (!attach_facts_gather(process, &facts))
        return NULL;
    // Opening this takes the same permission as attaching.
    CLEANUP(close_descriptor) int memory = proc_open(process, "mem");
    bool is_denied = memory < 0 && (errno == EACCES || errno == EPERM);
    return facts.tracer || facts.is_filtered || is_denied ? attach_refusal(&facts) : NULL;
}
