#include "detach_watch.h"

extern "C" {
#include "target/procfs.h"
}

void DetachWatch::follow(lldb::SBProcess local_process)
{
    followed = local_process.GetUniqueID();
}

bool DetachWatch::has_detached(lldb::SBProcess process)
{
    // A script asks for each field that it reads, far more often than lldb could detach.
    constexpr std::chrono::microseconds shorter_than_a_detach{100};
    if (process.GetUniqueID() != followed ||
        std::chrono::steady_clock::now() - last_seen_traced < shorter_than_a_detach)
        return false;
    proc_status status = {};
    if (proc_read_status(static_cast<pid_t>(process.GetProcessID()), &status) && status.state != 'Z' &&
        !status.tracer)
        return true;
    last_seen_traced = std::chrono::steady_clock::now();
    return false;
}
