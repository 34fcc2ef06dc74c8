#include "lldb_host.h"

#include "search_paths.h"
#include "timed_run.h"

#include <lldb/API/SBCommandInterpreter.h>
#include <lldb/API/SBExpressionOptions.h>
#include <lldb/API/SBFile.h>
#include <lldb/API/SBFrame.h>
#include <lldb/API/SBInstruction.h>
#include <lldb/API/SBInstructionList.h>
#include <lldb/API/SBUnixSignals.h>
#include <lldb/API/SBValue.h>

#include <cinttypes>
#include <utility>

extern "C" {
#include "execute.h"
#include "loaded_core.h"
#include "scripting/script_door.h"
#include "stop_events.h"
#include "target/procfs.h"
}

namespace
{

bool read_number(lldb::SBValue value, uint64_t *number)
{
    lldb::SBError failure;
    *number = value.GetValueAsUnsigned(failure);
    return value.IsValid() && failure.Success();
}

// Empty if the process is no more.
std::string identity_of(lldb::SBProcess process)
{
    lldb::StateType state = process.GetState();
    if (!process.IsValid() || state == lldb::eStateExited || state == lldb::eStateDetached ||
        state == lldb::eStateUnloaded || state == lldb::eStateConnected)
        return "";
    return std::to_string(process.GetUniqueID()) + " " + std::to_string(process.GetProcessID());
}

error *identify_target(void *context, text *identity)
{
    std::string words = identity_of(process_of(context));
    if (words.empty() || host_of(context).detach_watch.has_detached(process_of(context)))
        return error_new(ERROR_NO_TARGET,
                         "there is no process or core dump. Use run, attach or 'target create --core' first");
    text_append(identity, words.c_str());
    return nullptr;
}

bool is_debugging(void *context, const char *identity)
{
    lldb::SBDebugger &debugger = host_of(context).debugger;
    for (uint32_t i = 0; i < debugger.GetNumTargets(); i++) {
        if (identity_of(debugger.GetTargetAtIndex(i).GetProcess()) == identity)
            return true;
    }
    return false;
}

// lldb reaches every process through a server, and says nothing of where that is. It starts the one for a
// local process itself. With two targets of one pid, that does not tell which is which.
bool is_local(lldb::SBDebugger &debugger, lldb::pid_t pid)
{
    unsigned namesakes = 0;
    for (uint32_t i = 0; i < debugger.GetNumTargets(); i++) {
        lldb::SBProcess process = debugger.GetTargetAtIndex(i).GetProcess();
        lldb::StateType state = process.GetState();
        namesakes +=
            process.GetProcessID() == pid && state != lldb::eStateExited && state != lldb::eStateDetached;
    }
    return namesakes == 1 && proc_is_traced_by_us(static_cast<pid_t>(pid));
}

// clrlens reads a core itself, because lldb fills its gaps from files that may be the wrong ones.
error *open_target(void *context, target **result)
{
    lldb::SBProcess process = process_of(context);
    std::string plugin = process.GetPluginName() ? process.GetPluginName() : "";
    if (plugin == "elf-core" || plugin == "minidump" || plugin == "mach-o-core")
        return loaded_core_open(process.GetProcessID(), &lldb_ops, context, result);
    lldb::pid_t pid = process.GetProcessID();
    bool local = is_local(host_of(context).debugger, pid);
    if (local)
        host_of(context).detach_watch.follow(process);
    return target_create(&lldb_ops, context, {pid, nullptr, 0, 0, local, nullptr}, result);
}

// lldb's expression parser allocates memory in the process, so $pc and $rsp+8 go round it.
bool evaluate_register(lldb::SBFrame frame, const std::string &expression, uint64_t *value)
{
    size_t sign = std::min(expression.find_first_of("+-"), expression.size());
    char *end = nullptr;
    uint64_t offset = strtoull(expression.c_str() + sign, &end, 0);
    if (expression[0] != '$' || *end ||
        !read_number(frame.FindRegister(expression.substr(1, sign - 1).c_str()), value))
        return false;
    *value += offset;
    return true;
}

error *evaluate(void *context, const char *expression, uint64_t *value)
{
    lldb::SBFrame frame = process_of(context).GetSelectedThread().GetSelectedFrame();
    if (evaluate_register(frame, expression, value))
        return nullptr;
    lldb::SBExpressionOptions options;
    options.SetAllowJIT(false);
    options.SetAutoApplyFixIts(false);
    if (read_number(frame.EvaluateExpression(
                        ("(unsigned long long)(" + std::string(expression) + ")").c_str(), options),
                    value))
        return nullptr;
    return error_new(ERROR_USAGE, "lldb cannot evaluate it to a number");
}

error *write_stream(void *context, stream to, const char *bytes, size_t size)
{
    if (!host_of(context).result) {
        fwrite(bytes, 1, size, stderr);
        return nullptr;
    }
    lldb::SBCommandReturnObject &result = *host_of(context).result;
    // lldb drops the output of a command that was interrupted, but Ctrl-C is a proper end for a run.
    lldb::SBDebugger &debugger = host_of(context).debugger;
    if (host_of(context).has_had_timed_run && debugger.GetCommandInterpreter().WasInterrupted()) {
        result.SetImmediateOutputFile(debugger.GetOutputFile());
        result.SetImmediateErrorFile(debugger.GetErrorFile());
    }
    // lldb adds a newline, and begins each warning itself.
    static const std::string prefix = "warning: ";
    if (to == STREAM_OUTPUT) {
        result.Printf("%s", std::string(bytes, size).c_str());
    } else {
        std::string warnings(bytes, size - 1);
        result.AppendWarning(warnings.substr(prefix.size()).c_str());
    }
    return nullptr;
}

bool interrupted(void *context)
{
    return host_of(context).debugger.GetCommandInterpreter().WasInterrupted();
}

error *list_directories(void *context, directory_list *directories)
{
    for (const std::string &path : search_paths_of(host_of(context).debugger))
        TRY(directory_list_add(directories, path.c_str(), path.size()));
    return nullptr;
}

error *number_threads(void *context, numbered_thread_list *threads, uint64_t *current)
{
    lldb::SBProcess process = process_of(context);
    *current = process.GetSelectedThread().GetThreadID();
    for (uint32_t i = 0; i < process.GetNumThreads(); i++) {
        lldb::SBThread thread = process.GetThreadAtIndex(i);
        TRY(vector_push(threads, numbered_thread{thread.GetIndexID(), thread.GetThreadID()}));
    }
    return nullptr;
}

error *select_thread(void *context, uint64_t os_id)
{
    if (process_of(context).SetSelectedThreadByID(os_id))
        return nullptr;
    return error_new(ERROR_NOT_FOUND, "lldb knows no thread %" PRIu64, os_id);
}

error *disassemble(void *context, uint64_t start, span code, instruction_sink *sink, void *sink_context)
{
    lldb::SBTarget target = host_of(context).debugger.GetSelectedTarget();
    lldb::SBInstructionList list = target.GetInstructions(start, code.data, code.size);
    for (uint32_t i = 0; i < list.GetSize(); i++) {
        lldb::SBInstruction instruction = list.GetInstructionAtIndex(i);
        auto size = static_cast<uint32_t>(instruction.GetByteSize());
        std::string text;
        for (const char *part : {instruction.GetMnemonic(target), instruction.GetOperands(target)})
            text += part && *part ? (text.empty() ? "" : " ") + std::string(part) : "";
        TRY(sink(sink_context, start, size, text.c_str()));
        start += size;
    }
    return nullptr;
}

error *load_symbols(void *context, int file)
{
    return host_of(context).modules.load(host_of(context).debugger.GetSelectedTarget(), file);
}

error *unload_symbols(void *context, int file)
{
    host_of(context).modules.unload(file);
    return nullptr;
}

error *amend_library(void *context, const char *build_id, int file)
{
    return SymbolModules::amend(host_of(context).debugger, build_id, file);
}

error *add_hook(void *context, uint64_t id, uint64_t address, const char *symbol)
{
    return host_of(context).hooks.add(host_of(context).target, id, address, symbol);
}

void remove_hook(void *context, uint64_t id)
{
    host_of(context).hooks.remove(id);
}

error *run_for(void *context, uint64_t microseconds, run_ending *ending)
{
    if (host_of(context).is_in_timed_run)
        return error_new(ERROR_NOT_READY, "the process is being run already. Try again at the prompt");
    return timed_run(host_of(context), microseconds, ending);
}

// Visits nest during a timed run. A reference that lasted would keep the debugger alive through its own
// commands.
class Visit
{
  public:
    Visit(LldbHost &visited, const lldb::SBDebugger &debugger, lldb::SBCommandReturnObject *result)
        : host(visited), outer_debugger(host.debugger), outer_target(host.target),
          outer_result(std::exchange(host.result, result))
    {
        host.debugger = debugger;
        host.target = host.debugger.GetSelectedTarget();
    }
    ~Visit()
    {
        host.debugger = outer_debugger;
        host.target = outer_target;
        host.result = outer_result;
    }
    Visit(const Visit &) = delete;
    Visit &operator=(const Visit &) = delete;

  private:
    LldbHost &host;
    lldb::SBDebugger outer_debugger;
    lldb::SBTarget outer_target;
    lldb::SBCommandReturnObject *outer_result;
};

} // namespace

LldbHost::LldbHost()
{
    host callbacks = {this,          write_stream, interrupted,      identify_target,
                      open_target,   evaluate,     list_directories, number_threads,
                      select_thread, disassemble,  load_symbols,     unload_symbols,
                      amend_library, true,         add_hook,         remove_hook,
                      is_debugging,  true,         nullptr,          nullptr,
                      run_for};
    session = session_create(&callbacks);
}

LldbHost::~LldbHost()
{
    session_destroy(session);
}

bool LldbHost::execute(const lldb::SBDebugger &from, const std::vector<const char *> &words,
                       lldb::SBCommandReturnObject &to)
{
    std::lock_guard<std::recursive_mutex> lock(mutex);
    Visit visit(*this, from, &to);
    has_had_timed_run = false;
    outcome ending = {};
    if (session && session->is_stopped)
        outcome_set_error(&ending, error_new(ERROR_NOT_READY, NESTED_CALL_MESSAGE));
    else if (session)
        execute_words(session, words.data(), words.size(), false, &ending);
    else
        outcome_set_error(&ending, error_no_memory());
    bool failed = outcome_failed(&ending);
    if (failed)
        to.SetError(outcome_message(&ending));
    else
        to.SetStatus(lldb::eReturnStatusSuccessFinishResult);
    outcome_deinit(&ending);
    return !failed;
}

session *LldbHost::begin_script(const lldb::SBDebugger &from)
{
    debugger = from;
    target = debugger.GetSelectedTarget();
    has_had_timed_run = false;
    return session;
}

void LldbHost::end_script()
{
    debugger = lldb::SBDebugger();
    target = lldb::SBTarget();
}

void LldbHost::update_symbols(const lldb::SBDebugger &from)
{
    std::unique_lock<std::recursive_mutex> lock(mutex, std::try_to_lock);
    if (!session || !lock || debugger.IsValid())
        return;
    Visit visit(*this, from, nullptr);
    refresh_symbols();
}

void LldbHost::refresh_symbols()
{
    session_update_symbols(session, debugger.GetSelectedTarget().GetNumModules() - modules.count());
}

bool LldbHost::should_resume(const lldb::SBDebugger &from)
{
    std::unique_lock<std::recursive_mutex> lock(mutex, std::try_to_lock);
    if (!session || !lock || debugger.IsValid())
        return false;
    Visit visit(*this, from, nullptr);
    lldb::SBProcess process = process_of(this);
    bool has_reason = false;
    for (uint32_t i = 0; i < process.GetNumThreads(); i++) {
        Verdict verdict = judge(process.GetThreadAtIndex(i));
        if (verdict == NEWS)
            return false;
        has_reason |= verdict == ROUTINE_SIGNAL;
    }
    return has_reason;
}

LldbHost::Verdict LldbHost::judge(lldb::SBThread thread)
{
    lldb::StopReason reason = thread.GetStopReason();
    if (reason == lldb::eStopReasonNone || reason == lldb::eStopReasonInvalid || hooks.passes(thread))
        return NO_REASON;
    if (reason != lldb::eStopReasonSignal)
        return NEWS;
    auto number = static_cast<int32_t>(thread.GetStopReasonDataAtIndex(0));
    if (!thread.GetProcess().GetUnixSignals().GetShouldStop(number))
        return NO_REASON;
    stopped_thread = thread;
    bool is_routine = session_should_pass_signal(session);
    stopped_thread = lldb::SBThread();
    return is_routine ? ROUTINE_SIGNAL : NEWS;
}

bool LldbHost::hook_hit(uint64_t id, const lldb::SBProcess &process, uint64_t os_id)
{
    if (debugger.IsValid() && !is_in_timed_run)
        return false;
    Visit visit(*this, process.GetTarget().GetDebugger(), nullptr);
    target = process.GetTarget();
    return session_hook_hit(session, id, os_id);
}
