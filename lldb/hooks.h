// The breakpoints of ext/tracing/hooks.h.
#pragma once

#include <lldb/API/SBBreakpoint.h>
#include <lldb/API/SBTarget.h>
#include <lldb/API/SBThread.h>

#include <map>

struct error;
class LldbHost;

class Hooks
{
  public:
    explicit Hooks(LldbHost &owner) : host(owner)
    {
    }

    error *add(lldb::SBTarget target, uint64_t id, uint64_t address, const char *symbol);
    void remove(uint64_t id);

    // Whether the thread stands at a breakpoint for the sake of hooks alone, none of which asked to stop.
    bool passes(lldb::SBThread thread) const;

    // lldb calls no callback for a hit that comes together with a halt. This does, if the thread has one.
    void catch_up(lldb::SBThread thread);

  private:
    bool hit(const lldb::SBBreakpoint &breakpoint, lldb::SBThread &thread);
    static bool on_hit(void *self, lldb::SBProcess &process, lldb::SBThread &thread,
                       lldb::SBBreakpointLocation &location);

    LldbHost &host;
    std::map<uint64_t, lldb::SBBreakpoint> hooks;
    std::map<lldb::break_id_t, lldb::tid_t>
        stopped_by; // of each hook that ever was; zero if its last hit passed
    std::map<lldb::break_id_t, uint32_t> hits_seen;
    std::map<lldb::break_id_t, uint32_t> last_stop_seen;
};
