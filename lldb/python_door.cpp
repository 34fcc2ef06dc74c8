#include "python_door.h"

#include <dlfcn.h>

#include <map>

extern "C" {
#include "scripting/script_door.h"
}

namespace
{

// Python has its lock whenever it calls, so that guards these.
std::map<uint64_t, std::weak_ptr<LldbHost>> hosts;
std::map<uint64_t, std::shared_ptr<LldbHost>> visited;

void leave(uint64_t debugger_id)
{
    std::shared_ptr<LldbHost> host = std::move(visited[debugger_id]);
    host->end_script();
    host->mutex.unlock();
}

// Waiting for the mutex here could be waiting for a thread that needs Python.
door_answer enter(uint64_t debugger_id, session **result)
{
    std::shared_ptr<LldbHost> host = hosts[debugger_id].lock();
    lldb::SBDebugger debugger = lldb::SBDebugger::FindDebuggerWithID(static_cast<int>(debugger_id));
    if (!host || !debugger.IsValid())
        return DOOR_NO_EXTENSION;
    std::unique_lock<std::recursive_mutex> lock(host->mutex, std::try_to_lock);
    if (!lock)
        return DOOR_WAIT;
    if (host->debugger.IsValid())
        return DOOR_IN_COMMAND;
    *result = host->begin_script(debugger);
    visited[debugger_id] = host;
    lock.release();
    if (*result)
        return DOOR_OPEN;
    leave(debugger_id);
    return DOOR_NO_EXTENSION;
}

lldb_door door = {&script_core, enter, leave};

// Debian 12's lldb looks for its own Python package in a wrong folder, and so can run no script at all.
// What it failed to import from there is supplied late, since that package is slow to load.
const char setup_script[] = R"(
def _set_up_clrlens():
    import os, sys
    plugin, debugger_id, version = sys._clrlens_news
    del sys._clrlens_news
    sys._clrlens_debugger = debugger_id
    folder = os.path.join(os.path.dirname(os.path.realpath(os.fsdecode(plugin))), "python")
    if folder not in sys.path:
        sys.path.insert(0, folder)
    if "lldb" in sys.modules and not hasattr(sys.modules["lldb"], "SBDebugger"):
        major = version.partition("version ")[2].partition(".")[0]
        folder = "/usr/lib/llvm-%s/lib/python%d.%d/dist-packages" % (major, *sys.version_info[:2])
        if os.path.isdir(folder):
            sys.path.insert(1, folder)
            del sys.modules["lldb"]
            def late(name):
                return lambda *given: getattr(__import__("lldb.embedded_interpreter", fromlist=[name]), name)(*given)
            for name in ("run_one_line", "run_python_interpreter"):
                globals()[name] = late(name)
_set_up_clrlens()
del _set_up_clrlens
)";

// The plugin must load in an lldb without Python too, so it links none of these.
template <typename Function> bool find(Function *&function, const char *name)
{
    function = reinterpret_cast<Function *>(dlsym(RTLD_DEFAULT, name));
    return function != nullptr;
}

struct Python {
    int (*is_initialized)();
    int (*lock)();
    void (*unlock)(int state);
    void *(*make_capsule)(void *pointer, const char *name, void (*destroy)(void *capsule));
    void *(*build)(const char *format, ...);
    int (*set_in_sys)(const char *name, void *object);
    void (*release)(void *object);
    int (*run)(const char *script, void *flags);
    void (*clear_error)();

    bool find_all()
    {
        return find(is_initialized, "Py_IsInitialized") && find(lock, "PyGILState_Ensure") &&
               find(unlock, "PyGILState_Release") && find(make_capsule, "PyCapsule_New") &&
               find(build, "Py_BuildValue") && find(set_in_sys, "PySys_SetObject") &&
               find(release, "Py_DecRef") && find(run, "PyRun_SimpleStringFlags") &&
               find(clear_error, "PyErr_Clear");
    }

    // Consumes `object`, which is null if making it failed.
    bool publish(const char *name, void *object) const
    {
        bool is_set = object && set_in_sys(name, object) == 0;
        release(object);
        return is_set;
    }
};

} // namespace

// Not by lldb's `script`, which would start its interpreter for everybody. Python itself starts with lldb.
void open_to_python(lldb::SBDebugger &debugger, const std::shared_ptr<LldbHost> &host)
{
    Python python = {};
    Dl_info plugin = {};
    if (!python.find_all() || !python.is_initialized() || !dladdr(&door, &plugin))
        return;
    int state = python.lock();
    unsigned long long id = debugger.GetID();
    hosts[id] = host;
    if (python.publish("_clrlens_lldb", python.make_capsule(&door, LLDB_DOOR_NAME, nullptr)) &&
        python.publish("_clrlens_news",
                       python.build("yKs", plugin.dli_fname, id, lldb::SBDebugger::GetVersionString())))
        python.run(setup_script, nullptr);
    python.clear_error();
    python.unlock(state);
}
