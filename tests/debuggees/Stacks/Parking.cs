using System.Diagnostics;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Text.Json.Nodes;

namespace Stacks;

/// <summary>Holds threads still, each after it has written down its own stack.</summary>
public static class Parking
{
    public static readonly JsonObject Threads = [];
    static readonly SemaphoreSlim Arrived = new(0);

    [DllImport("libc")]
    public static extern int gettid();

    public static JsonArray Frames(StackTrace trace) => new([.. trace.GetFrames().Select(frame => new JsonObject
    {
        ["name"] = frame.GetMethod()?.Name,
        ["file"] = frame.GetFileName(),
        ["line"] = frame.GetFileLineNumber(),
    })]);

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static void Park()
    {
        var thread = Thread.CurrentThread;
        var record = new JsonObject
        {
            ["os_id"] = gettid(),
            ["id"] = thread.ManagedThreadId,
            ["background"] = thread.IsBackground,
            ["frames"] = Frames(new StackTrace(1, true)),
        };
        lock (Threads)
            Threads[thread.Name ?? "unnamed"] = record;
        Arrived.Release();
        Thread.Sleep(Timeout.Infinite);
    }

    public static void AwaitArrival() => Arrived.Wait();

    public static void Start(string name, ThreadStart work)
    {
        var thread = new Thread(work) { Name = name, IsBackground = true };
        thread.Start();
        AwaitArrival();
        while (!thread.ThreadState.HasFlag(System.Threading.ThreadState.WaitSleepJoin))
            Thread.Yield();
    }
}
