// lldb's selected process as a target.
#include "lldb_host.h"

#include <lldb/API/SBData.h>
#include <lldb/API/SBFrame.h>
#include <lldb/API/SBMemoryRegionInfo.h>
#include <lldb/API/SBMemoryRegionInfoList.h>
#include <lldb/API/SBValue.h>

#include <cinttypes>
#include <csignal>

namespace
{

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
                                        region.GetName() ? region.GetName() : "", region.IsExecutable()}));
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

error *get_register(void *context, uint64_t thread, const char *name, uint64_t *value)
{
    lldb::SBValue contents = process_of(context).GetThreadByID(thread).GetFrameAtIndex(0).FindRegister(name);
    lldb::SBError failure;
    if (contents.GetByteSize() > sizeof *value)
        *value = contents.GetData().GetUnsignedInt64(failure, 0);
    else
        *value = contents.GetValueAsUnsigned(failure);
    if (contents.IsValid() && failure.Success())
        return nullptr;
    return error_new(ERROR_NOT_FOUND, "lldb has no register %s for thread %" PRIu64, name, thread);
}

// lldb gives the address only in words, and for a fault without one, such as SI_KERNEL's, says zero.
error *get_signal(void *context, stop_signal *signal)
{
    lldb::SBThread thread = host_of(context).stopped_thread;
    if (!thread.IsValid())
        thread = process_of(context).GetSelectedThread();
    if (thread.GetStopReason() != lldb::eStopReasonSignal)
        return nullptr;
    char words[256] = "";
    thread.GetStopDescription(words, sizeof words);
    const char *address = strstr(words, "fault address");
    address = address ? strstr(address, "0x") : nullptr;
    bool is_fault = (address && !strstr(words, "general protection") && !strstr(words, "kernel")) ||
                    strstr(words, "integer");
    bool is_sent = !strchr(words, ':') || strstr(words, "sent by");
    int code = is_fault ? int{SEGV_MAPERR} : is_sent ? int{SI_USER} : int{SI_KERNEL};
    signal->thread = thread.GetThreadID();
    stop_signal_describe(signal, static_cast<int>(thread.GetStopReasonDataAtIndex(0)), code,
                         address ? strtoull(address, nullptr, 0) : 0);
    return nullptr;
}

error *stop(void *context, uint64_t *stop_id)
{
    lldb::SBProcess process = process_of(context);
    if (lldb::SBDebugger::StateIsRunningState(process.GetState()))
        return error_new(ERROR_NOT_READY, "the process is running. Stop it first: process interrupt");
    *stop_id = process.GetStopID(true);
    return nullptr;
}

} // namespace

const target_ops lldb_ops = {read_memory, nullptr, list_mappings, list_threads, get_register,
                             stop,        nullptr, nullptr,       nullptr,      get_signal};
