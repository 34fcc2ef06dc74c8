#include "tracing/hooks.h"

#include "base/cleanup.h"
#include "stop_events.h"

struct error *hooks_require(const struct session *session, const char *command)
{
    if (session->host.add_hook)
        return NULL;
    return error_new(ERROR_UNSUPPORTED,
                     "%s needs a debugger's breakpoints. Open one with 'clrlens gdb' or 'clrlens lldb'",
                     command);
}

struct error *hook_add(struct session *session, struct hook hook, uint64_t *id)
{
    struct hook_table *hooks = &session->hooks;
    hook.id = ++hooks->last_id;
    TRY(vector_make_room(&hooks->all, sizeof hook));
    const struct host *host = &session->host;
    TRY(hook.is_hardware ? host->add_hardware_hook(host->context, hook.id, hook.address)
                         : host->add_hook(host->context, hook.id, hook.address, hook.symbol));
    *id = hook.id;
    return vector_push(&hooks->all, hook);
}

static struct hook *find(const struct hook_table *hooks, uint64_t id)
{
    vector_foreach (hook, &hooks->all) {
        if (hook->id == id)
            return hook;
    }
    return NULL;
}

void hook_remove(struct session *session, uint64_t *id)
{
    struct hook_table *hooks = &session->hooks;
    struct hook *hook = find(hooks, *id);
    if (hook) {
        *hook = hooks->all.items[--hooks->all.count];
        session->host.remove_hook(session->host.context, *id);
    }
    *id = 0;
}

void hooks_remove_addresses(struct session *session)
{
    for (size_t i = session->hooks.all.count; i--;) {
        struct hook hook = session->hooks.all.items[i];
        if (!hook.symbol)
            hook_remove(session, &hook.id);
    }
}

bool session_hook_hit(struct session *session, uint64_t id, uint64_t os_id)
{
    const struct hook *hook = find(&session->hooks, id);
    if (!hook)
        return false;
    struct hook_hit hit = {.os_id = os_id};
    CLEANUP(error_cleanup) struct error *error = hook->handle(session, hook->context, &hit);
    compile_watch_leave(session);
    session_resume(session);
    // The debugger has told us of Ctrl-C, and forgotten it.
    if (error && error->code == ERROR_INTERRUPTED)
        return true;
    if (error)
        session_warn_once(session, error->message);
    return hit.should_stop;
}
