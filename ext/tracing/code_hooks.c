#include "tracing/code_hooks.h"

#include "session.h"

#include <dlfcn.h>

enum { HARDWARE_BREAKPOINTS = 4 };

static const char preload_symbol[] = "clrlens_can_write_code";

#define REMEDY                                                                                               \
    "Start the process with DOTNET_EnableWriteXorExecute=0, or attach from its own machine with 'clrlens "

bool preload_can_write_code(uint64_t pid)
{
    bool (*can_write)(pid_t) = dlsym(RTLD_DEFAULT, preload_symbol);
    return can_write && can_write((pid_t)pid);
}

struct error *code_access_find(const struct session *session, struct target *target, enum code_access *access)
{
    const struct mapping_list *mappings;
    TRY(target_mappings(target, &mappings));
    bool is_protected = false;
    vector_foreach (mapping, &mappings->all)
        is_protected |= mapping->is_executable && path_begins_as_code_file(mapping->path) &&
                        !strstr(mapping->path, "-template");
    const struct target_info *about = target_about(target);
    if (!is_protected || (about->is_local && preload_can_write_code(about->pid)))
        *access = ACCESS_WRITABLE;
    else
        *access = session->host.add_hardware_hook ? ACCESS_HARDWARE : ACCESS_NONE;
    return NULL;
}

const char *code_access_limit(enum code_access access)
{
    if (access == ACCESS_HARDWARE)
        return "JIT-compiled code is write-protected, so each body takes one of the CPU's 4 hardware "
               "breakpoints. " REMEDY "gdb -p PID'";
    if (access == ACCESS_NONE)
        return "JIT-compiled code is write-protected, so lldb cannot set breakpoints in it. " REMEDY
               "lldb -p PID'";
    return NULL;
}

// Hooks at one address share a register.
static bool has_register_for(const struct hook_table *hooks, uint64_t address)
{
    uint64_t taken[HARDWARE_BREAKPOINTS] = {address};
    size_t count = 1;
    vector_foreach (hook, &hooks->all) {
        bool is_new = hook->is_hardware;
        for (size_t i = 0; i < count; i++)
            is_new &= taken[i] != hook->address;
        if (is_new && count == HARDWARE_BREAKPOINTS)
            return false;
        if (is_new)
            taken[count++] = hook->address;
    }
    return true;
}

struct error *code_hook_add(struct session *session, enum code_access access, struct hook hook, uint64_t *id)
{
    hook.is_hardware = access == ACCESS_HARDWARE;
    if (access == ACCESS_NONE)
        return error_new(ERROR_UNSUPPORTED, "%s", code_access_limit(access));
    if (hook.is_hardware && !has_register_for(&session->hooks, hook.address))
        return error_new(ERROR_UNSUPPORTED, "no hardware breakpoint is left: %s", code_access_limit(access));
    return hook_add(session, hook, id);
}

bool steps_are_shielded(const struct session *session)
{
    const struct target *target = session->compile_watch.target;
    return dlsym(RTLD_DEFAULT, preload_symbol) && (!target || target_about(target)->is_local);
}

bool code_hit_is_repeated(const struct session *session)
{
    const struct host *host = &session->host;
    return host->is_repeated_hit && !steps_are_shielded(session) && host->is_repeated_hit(host->context);
}

bool is_unaided_lldb(const struct session *session)
{
    return !session->host.is_repeated_hit && !steps_are_shielded(session);
}
