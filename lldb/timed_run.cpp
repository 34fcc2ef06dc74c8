// Only a synchronous resume keeps a stop from lldb's own listener, which would print it. That blocks, and
// only the command's thread is told of Ctrl-C, so another thread resumes while this one keeps the time.
#include "timed_run.h"

#include <lldb/API/SBCommandInterpreter.h>
#include <lldb/API/SBError.h>
#include <lldb/API/SBUnixSignals.h>

#include <atomic>
#include <chrono>
#include <csignal>
#include <future>
#include <system_error>

namespace
{

using Clock = std::chrono::steady_clock;

constexpr std::chrono::milliseconds poll_interval(20);

// lldb gives Ctrl-C to the reader of a launched process's terminal, which does not run during a command.
std::atomic<bool> has_sigint;

extern "C" void note_sigint(int /*number*/)
{
    has_sigint = true;
}

class TimedRun
{
  public:
    TimedRun(LldbHost &owner, uint64_t microseconds)
        : host(owner), debugger(owner.debugger), process(process_of(&owner)), was_async(debugger.GetAsync()),
          deadline(Clock::now() + std::chrono::microseconds(microseconds))
    {
        debugger.SetAsync(false);
        host.is_in_timed_run = host.has_had_timed_run = true;
        has_sigint = false;
        struct sigaction noting = {};
        noting.sa_handler = note_sigint;
        noting.sa_flags = SA_RESTART;
        sigaction(SIGINT, &noting, &on_sigint);
    }
    ~TimedRun()
    {
        sigaction(SIGINT, &on_sigint, nullptr);
        host.is_in_timed_run = false;
        debugger.SetAsync(was_async);
    }
    TimedRun(const TimedRun &) = delete;
    TimedRun &operator=(const TimedRun &) = delete;

    error *run(run_ending *ending)
    {
        lldb::tid_t selected = process.GetSelectedThread().GetThreadID();
        do {
            lldb::SBError failure = resume();
            *ending = RUN_EXITED;
            if (process.GetState() == lldb::eStateExited || process.GetState() == lldb::eStateDetached)
                return nullptr;
            if (failure.Fail())
                return error_new(ERROR_SYSTEM, "lldb cannot continue the process: %s", failure.GetCString());
            *ending = RUN_STOPPED;
            if (select_thread_with_news())
                return nullptr;
        } while (!is_interrupted && Clock::now() < deadline);
        process.SetSelectedThreadByID(selected);
        *ending = is_interrupted || has_sigint ? RUN_INTERRUPTED : RUN_TIMED_OUT;
        return nullptr;
    }

  private:
    lldb::SBError resume()
    {
        std::future<lldb::SBError> stop;
        try {
            stop = std::async(std::launch::async, [this] { return process.Continue(); });
        } catch (const std::system_error &cause) {
            lldb::SBError failure;
            failure.SetErrorString(cause.what());
            return failure;
        }
        host.mutex.unlock(); // for hooks, which come on that thread
        has_asked = false;
        Clock::time_point next = std::min(deadline, Clock::now() + poll_interval);
        for (; stop.wait_until(next) != std::future_status::ready;) {
            is_interrupted |= has_sigint || debugger.GetCommandInterpreter().WasInterrupted();
            has_asked = is_interrupted || Clock::now() >= deadline;
            // Again and again, since lldb drops a request that comes while it has stopped for a hook.
            if (has_asked)
                process.SendAsyncInterrupt();
            next = Clock::now() + poll_interval;
            next = has_asked ? next : std::min(deadline, next);
        }
        host.mutex.lock();
        return stop.get();
    }

    bool is_halt(lldb::SBThread &thread)
    {
        return thread.GetStopReason() == lldb::eStopReasonSignal &&
               static_cast<int32_t>(thread.GetStopReasonDataAtIndex(0)) ==
                   process.GetUnixSignals().GetSignalNumberFromName("SIGSTOP");
    }

    // A halt shows whatever lldb was in the middle of, such as a step off a breakpoint.
    static bool is_lldbs_own(lldb::SBThread &thread)
    {
        lldb::StopReason reason = thread.GetStopReason();
        if (reason != lldb::eStopReasonBreakpoint)
            return reason == lldb::eStopReasonTrace || reason == lldb::eStopReasonPlanComplete;
        for (uint32_t i = 0; i < thread.GetStopReasonDataCount(); i += 2) {
            if (static_cast<lldb::break_id_t>(thread.GetStopReasonDataAtIndex(i)) > 0)
                return false;
        }
        return true;
    }

    bool select_thread_with_news()
    {
        bool has_news = false;
        for (uint32_t i = 0; i < process.GetNumThreads(); i++) {
            lldb::SBThread thread = process.GetThreadAtIndex(i);
            host.hooks.catch_up(thread);
            if (is_halt(thread)) {
                is_interrupted |= !has_asked; // by a script or an IDE
            } else if (!has_news && !is_lldbs_own(thread) && host.judge(thread) == LldbHost::NEWS) {
                has_news = true;
                process.SetSelectedThread(thread);
            }
        }
        return has_news;
    }

    LldbHost &host;
    lldb::SBDebugger debugger;
    lldb::SBProcess process;
    bool was_async;
    Clock::time_point deadline;
    struct sigaction on_sigint = {};
    bool has_asked = false;
    bool is_interrupted = false;
};

} // namespace

error *timed_run(LldbHost &host, uint64_t microseconds, run_ending *ending)
{
    TRY(TimedRun(host, microseconds).run(ending));
    if (*ending == RUN_TIMED_OUT || *ending == RUN_INTERRUPTED)
        return nullptr;
    host.refresh_symbols();
    lldb::SBCommandReturnObject status;
    host.debugger.GetCommandInterpreter().HandleCommand("process status", status);
    if (host.result && status.GetOutput())
        host.result->Printf("%s", status.GetOutput());
    return nullptr;
}
