// lldb as a front end.
#pragma once

#include "detach_watch.h"
#include "hooks.h"
#include "symbol_modules.h"

#include <lldb/API/SBCommandReturnObject.h>
#include <lldb/API/SBProcess.h>
#include <lldb/API/SBThread.h>

#include <mutex>
#include <string>
#include <vector>

extern "C" {
#include "target/target.h"
}

struct session;

class LldbHost
{
  public:
    LldbHost();
    ~LldbHost();
    LldbHost(const LldbHost &) = delete;
    LldbHost &operator=(const LldbHost &) = delete;

    // Returns false if the command failed.
    bool execute(const lldb::SBDebugger &from, const std::vector<const char *> &words,
                 lldb::SBCommandReturnObject &to);

    void update_symbols(const lldb::SBDebugger &from);

    // Whether the process has stopped for nothing but the runtime's own signals.
    bool should_resume(const lldb::SBDebugger &from);

    // These two are for use during one of the others.
    enum Verdict { NO_REASON, ROUTINE_SIGNAL, NEWS };
    Verdict judge(lldb::SBThread thread);
    void refresh_symbols();

    // Returns whether to stop.
    bool hook_hit(uint64_t id, const lldb::SBProcess &process, uint64_t os_id);

    // A visit by a script, which holds the mutex and finds `debugger` invalid. Returns null without memory.
    struct session *begin_script(const lldb::SBDebugger &from);
    void end_script();

    // lldb calls hooks on its own thread, while the user can be giving commands.
    std::recursive_mutex mutex;

    // Valid during one of those.
    lldb::SBDebugger debugger;
    lldb::SBCommandReturnObject *result = nullptr; // null outside a command
    lldb::SBTarget target;
    lldb::SBThread stopped_thread;  // whose signal is being judged
    bool is_in_timed_run = false;   // so hooks count, although a command is under way
    bool has_had_timed_run = false; // in this command

    SymbolModules modules;
    Hooks hooks{*this};
    DetachWatch detach_watch;

  private:
    struct session *session;
};

// The context of these is an LldbHost.
extern const target_ops lldb_ops;

inline LldbHost &host_of(void *context)
{
    return *static_cast<LldbHost *>(context);
}

inline lldb::SBProcess process_of(void *context)
{
    return host_of(context).target.GetProcess();
}
