#include "follower.h"

#include <lldb/API/SBCommandInterpreter.h>
#include <lldb/API/SBError.h>

#include <utility>

namespace
{

// lldb's help leaves out names that begin with an underscore.
const char stop_command[] = "_clrlens-stop";

// A dump never stops, and neither does a process just attached to, so these come first to us.
const char *const commands_that_need_symbols[] = {
    "thread backtrace", "thread list",     "thread select",    "thread info",           "thread step-in",
    "thread step-over", "thread step-out", "thread step-inst", "thread step-inst-over", "thread until",
    "frame select",     "frame info",      "process status",   "disassemble",           "memory read",
    "source list",      "source info",     "breakpoint set",   "target modules lookup", "process continue",
};

class Follower : public lldb::SBCommandPluginInterface
{
  public:
    Follower(std::shared_ptr<LldbHost> shared_host, int id) : host(std::move(shared_host)), debugger_id(id)
    {
    }

    bool DoExecute(lldb::SBDebugger debugger, char ** /*arguments*/,
                   lldb::SBCommandReturnObject &result) override
    {
        bool resumes =
            host->should_resume(debugger) && debugger.GetSelectedTarget().GetProcess().Continue().Success();
        if (!resumes)
            host->update_symbols(debugger);
        result.SetStatus(resumes ? lldb::eReturnStatusSuccessContinuingNoResult
                                 : lldb::eReturnStatusSuccessFinishNoResult);
        return true;
    }

    // Returns false so that lldb goes on to its own command.
    static bool before_command(void *self, const char ** /*arguments*/)
    {
        auto *follower = static_cast<Follower *>(self);
        follower->host->update_symbols(lldb::SBDebugger::FindDebuggerWithID(follower->debugger_id));
        return false;
    }

  private:
    std::shared_ptr<LldbHost> host;
    int debugger_id;
};

} // namespace

bool is_followed(lldb::SBDebugger &debugger)
{
    lldb::SBCommandReturnObject result;
    debugger.GetCommandInterpreter().ResolveCommand(stop_command, result);
    return result.Succeeded();
}

void follow_process(lldb::SBDebugger &debugger, const std::shared_ptr<LldbHost> &host)
{
    lldb::SBCommandInterpreter interpreter = debugger.GetCommandInterpreter();
    // lldb owns it.
    auto *follower = new Follower(host, static_cast<int>(debugger.GetID()));
    interpreter.AddCommand(stop_command, follower,
                           "Update the symbols of managed code. clrlens runs this by itself.");
    for (const char *name : commands_that_need_symbols)
        interpreter.SetCommandOverrideCallback(name, Follower::before_command, follower);
    // Without a target this goes to all later ones.
    lldb::SBCommandReturnObject result;
    interpreter.HandleCommand((std::string("target stop-hook add -o ") + stop_command).c_str(), result);
}
