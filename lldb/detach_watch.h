// lldb shows a process as stopped for a moment after it has detached, until another of its threads has
// handled the event. Of a local process, the kernel knows at once.
#pragma once

#include <lldb/API/SBProcess.h>

#include <chrono>

class DetachWatch
{
  public:
    void follow(lldb::SBProcess local_process);
    bool has_detached(lldb::SBProcess process);

  private:
    uint32_t followed = 0; // lldb's unique ids begin at 1
    std::chrono::steady_clock::time_point last_seen_traced;
};
