#include "hooks.h"

#include "lldb_host.h"

#include <lldb/API/SBBreakpointLocation.h>
#include <lldb/API/SBBreakpointName.h>

#include <cinttypes>

namespace
{

// lldb's API has no internal breakpoints, but a name can hide them from the user's commands.
void hide(lldb::SBTarget &target, lldb::SBBreakpoint &breakpoint)
{
    lldb::SBBreakpointName name(target, "clrlens");
    name.SetAllowList(false);
    name.SetAllowDisable(false);
    name.SetAllowDelete(false);
    breakpoint.AddName(name.GetName());
}

} // namespace

error *Hooks::add(lldb::SBTarget target, uint64_t id, uint64_t address, const char *symbol)
{
    if (!target.IsValid())
        return error_new(ERROR_NO_TARGET, "there is no program yet. Use 'target create' or attach first");
    lldb::SBBreakpoint breakpoint =
        symbol ? target.BreakpointCreateByName(symbol) : target.BreakpointCreateByAddress(address);
    if (!symbol && !breakpoint.GetNumResolvedLocations()) {
        target.BreakpointDelete(breakpoint.GetID());
        return error_new(ERROR_SYSTEM, "lldb cannot set a breakpoint at 0x%" PRIx64, address);
    }
    hide(target, breakpoint);
    breakpoint.SetCallback(on_hit, this);
    hooks[id] = breakpoint;
    stopped_by[breakpoint.GetID()] = 0;
    return nullptr;
}

void Hooks::remove(uint64_t id)
{
    auto hook = hooks.find(id);
    lldb::SBBreakpoint &breakpoint = hook->second;
    breakpoint.GetTarget().BreakpointDelete(breakpoint.GetID());
    hooks.erase(hook);
}

bool Hooks::passes(lldb::SBThread thread) const
{
    if (thread.GetStopReason() != lldb::eStopReasonBreakpoint)
        return false;
    // The data are pairs of a breakpoint and its location.
    for (uint32_t i = 0; i < thread.GetStopReasonDataCount(); i += 2) {
        auto hook = stopped_by.find(static_cast<lldb::break_id_t>(thread.GetStopReasonDataAtIndex(i)));
        if (hook == stopped_by.end() || hook->second == thread.GetThreadID())
            return false;
    }
    return true;
}

void Hooks::catch_up(lldb::SBThread thread)
{
    if (thread.GetStopReason() != lldb::eStopReasonBreakpoint)
        return;
    lldb::SBProcess process = thread.GetProcess();
    for (uint32_t i = 0; i < thread.GetStopReasonDataCount(); i += 2) {
        auto id = static_cast<lldb::break_id_t>(thread.GetStopReasonDataAtIndex(i));
        lldb::SBBreakpoint breakpoint = process.GetTarget().FindBreakpointByID(id);
        if (stopped_by.count(id) && last_stop_seen[id] != process.GetStopID() &&
            hits_seen[id] < breakpoint.GetHitCount())
            hit(breakpoint, thread);
    }
}

bool Hooks::hit(const lldb::SBBreakpoint &breakpoint, lldb::SBThread &thread)
{
    for (auto &hook : hooks) {
        if (hook.second != breakpoint)
            continue;
        hits_seen[breakpoint.GetID()]++;
        lldb::tid_t &stopper = stopped_by[breakpoint.GetID()];
        bool stops = host.hook_hit(hook.first, thread.GetProcess(), thread.GetThreadID());
        if (stops || stopper == thread.GetThreadID())
            stopper = stops ? thread.GetThreadID() : 0;
        return stops;
    }
    return false;
}

bool Hooks::on_hit(void *self, lldb::SBProcess &process, lldb::SBThread &thread,
                   lldb::SBBreakpointLocation &location)
{
    Hooks &all = *static_cast<Hooks *>(self);
    std::lock_guard<std::recursive_mutex> lock(all.host.mutex);
    lldb::SBBreakpoint breakpoint = location.GetBreakpoint();
    all.last_stop_seen[breakpoint.GetID()] = process.GetStopID();
    return all.hit(breakpoint, thread);
}
