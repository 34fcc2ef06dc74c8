#include "lldb_host.h"

#include <lldb/API/SBCommandInterpreter.h>
#include <lldb/API/SBExpressionOptions.h>
#include <lldb/API/SBFrame.h>
#include <lldb/API/SBMemoryRegionInfo.h>
#include <lldb/API/SBMemoryRegionInfoList.h>
#include <lldb/API/SBProcess.h>
#include <lldb/API/SBTarget.h>
#include <lldb/API/SBThread.h>
#include <lldb/API/SBValue.h>

#include <cinttypes>

extern "C" {
#include "execute.h"
#include "loaded_core.h"
}

namespace
{

LldbHost &host_of(void *context)
{
    return *static_cast<LldbHost *>(context);
}

lldb::SBProcess process_of(void *context)
{
    return host_of(context).debugger.GetSelectedTarget().GetProcess();
}

error *read_memory(void *context, uint64_t address, void *buffer, size_t size)
{
    lldb::SBError failure;
    bool is_whole =
        process_of(context).ReadMemory(address, buffer, size, failure) == size && failure.Success();
    return is_whole ? nullptr : error_unreadable(address);
}

error *list_mappings(void *context, mapping_list *mappings)
{
    lldb::SBMemoryRegionInfoList regions = process_of(context).GetMemoryRegions();
    lldb::SBMemoryRegionInfo region;
    for (uint32_t i = 0; regions.GetMemoryRegionAtIndex(i, region); i++)
        TRY(mapping_list_add(mappings, {region.GetRegionBase(), region.GetRegionEnd(), 0,
                                        region.GetName() ? region.GetName() : ""}));
    return nullptr;
}

error *list_threads(void *context, thread_list *threads)
{
    lldb::SBProcess process = process_of(context);
    lldb::tid_t current = process.GetSelectedThread().GetThreadID();
    TRY(vector_push(threads, current));
    for (uint32_t i = 0; i < process.GetNumThreads(); i++) {
        lldb::tid_t id = process.GetThreadAtIndex(i).GetThreadID();
        if (id != current)
            TRY(vector_push(threads, id));
    }
    return nullptr;
}

bool read_number(lldb::SBValue value, uint64_t *number)
{
    lldb::SBError failure;
    *number = value.GetValueAsUnsigned(failure);
    return value.IsValid() && failure.Success();
}

error *get_register(void *context, uint64_t thread, const char *name, uint64_t *value)
{
    if (read_number(process_of(context).GetThreadByID(thread).GetFrameAtIndex(0).FindRegister(name), value))
        return nullptr;
    return error_new(ERROR_NOT_FOUND, "lldb has no register %s for thread %" PRIu64, name, thread);
}

error *stop(void *context, uint64_t *stop_id)
{
    lldb::SBProcess process = process_of(context);
    if (lldb::SBDebugger::StateIsRunningState(process.GetState()))
        return error_new(ERROR_NOT_READY, "the process is running. Stop it first: process interrupt");
    *stop_id = process.GetStopID(true);
    return nullptr;
}

const target_ops lldb_ops = {read_memory,  nullptr, list_mappings, list_threads,
                             get_register, stop,    nullptr,       nullptr};

error *identify_target(void *context, text *identity)
{
    lldb::SBProcess process = process_of(context);
    lldb::StateType state = process.GetState();
    if (!process.IsValid() || state == lldb::eStateExited || state == lldb::eStateDetached ||
        state == lldb::eStateUnloaded || state == lldb::eStateConnected)
        return error_new(ERROR_NO_TARGET,
                         "there is no process or core dump. Use run, attach or 'target create --core' first");
    text_printf(identity, "%u %" PRIu64, process.GetUniqueID(), process.GetProcessID());
    return nullptr;
}

// clrlens reads a core itself, because lldb fills its gaps from files that may be the wrong ones.
error *open_target(void *context, target **result)
{
    lldb::SBProcess process = process_of(context);
    const char *plugin = process.GetPluginName();
    if (plugin && std::string(plugin) == "elf-core")
        return loaded_core_open(process.GetProcessID(), &lldb_ops, context, result);
    return target_create(&lldb_ops, context, {process.GetProcessID(), nullptr, 0, 0}, result);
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
    lldb::SBCommandReturnObject &result = *host_of(context).result;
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

} // namespace

LldbHost::LldbHost()
{
    host callbacks = {this, write_stream, interrupted, identify_target, open_target, evaluate};
    session = session_create(&callbacks);
}

LldbHost::~LldbHost()
{
    session_destroy(session);
}

bool LldbHost::execute(const lldb::SBDebugger &from, const std::vector<const char *> &words,
                       lldb::SBCommandReturnObject &to)
{
    debugger = from;
    result = &to;
    outcome ending = {};
    if (session)
        execute_words(session, words.data(), words.size(), false, &ending);
    else
        outcome_set_error(&ending, error_no_memory());
    // A reference that lasted would keep the debugger alive through its own commands.
    debugger = lldb::SBDebugger();

    bool failed = outcome_failed(&ending);
    if (failed)
        to.SetError(text_string(&ending.message));
    else
        to.SetStatus(lldb::eReturnStatusSuccessFinishResult);
    outcome_deinit(&ending);
    return !failed;
}
