using System.Reflection;
using static Tasks.Report;

namespace Tasks;

/// <summary>A pool whose workers are all held, with work in every kind of queue; timers; and tasks in every state.</summary>
public static class Pool
{
    const int Workers = 3;
    static readonly ManualResetEventSlim Forever = new();
    static readonly CountdownEvent Held = new(Workers), Queued = new(Workers);
    static readonly List<int> WorkerIds = [];

    sealed class Item : IThreadPoolWorkItem
    {
        public void Execute() { }
    }

    static void Global(object? state) { }
    static void Typed(int state) { }
    static void Local() { }
    static void Fair() { }
    static void Tick(object? state) { }
    static void Once(object? state) { }

    static async Task Yields()
    {
        await At(Task.Yield());
        Kept.Add(null);
    }

    static void Hold()
    {
        Held.Signal();
        Held.Wait();
        lock (WorkerIds)
            WorkerIds.Add(int.Parse(new DirectoryInfo("/proc/thread-self").LinkTarget!.Split('/')[^1]));
        // More than a local queue's first array holds.
        for (int i = 0; i < 40; i++)
            Task.Run(Local);
        Queued.Signal();
        Forever.Wait();
    }

    public static object Fill()
    {
        if (!ThreadPool.SetMinThreads(Workers, Workers) || !ThreadPool.SetMaxThreads(Workers, Workers))
            throw new InvalidOperationException("the pool refuses its limits");
        Named("running", Task.Run(Hold));
        for (int i = 1; i < Workers; i++)
            Task.Run(Hold);
        Queued.Wait();
        // Several segments of the global queue.
        for (int i = 0; i < 100; i++)
            ThreadPool.QueueUserWorkItem(Global);
        ThreadPool.UnsafeQueueUserWorkItem(Typed, 1, false);
        Named("waiting", Task.Run(Fair));
        Kept.Add(Yields());
        typeof(ThreadPool).GetMethod("UnsafeQueueHighPriorityWorkItemInternal", BindingFlags.NonPublic | BindingFlags.Static)!
            .Invoke(null, [Named("urgent", new Item())]);
        FillAssignable();
        ThreadPool.GetMinThreads(out int min, out _);
        ThreadPool.GetMaxThreads(out int max, out _);
        ThreadPool.GetAvailableThreads(out int available, out _);
        return new { min, max, total = ThreadPool.ThreadCount, running = max - available, queued = ThreadPool.PendingWorkItemCount, workers = WorkerIds };
    }

    // A machine with more than 32 processors has these queues, which only workers write to.
    static void FillAssignable()
    {
        const BindingFlags Hidden = BindingFlags.NonPublic | BindingFlags.Static | BindingFlags.Instance;
        object all = typeof(ThreadPool).GetField("s_workQueue", Hidden)!.GetValue(null)!;
        foreach (object queue in (Array)all.GetType().GetField("_assignableWorkItemQueues", Hidden)!.GetValue(all)!)
            queue.GetType().GetMethod("Enqueue")!.Invoke(queue, [new Item()]);
    }

    public static long StartTimers()
    {
        for (int i = 0; i < 3; i++)
            Kept.Add(new Timer(Tick, "state", 3_600_000, 7_200_000));
        Kept.Add(new Timer(Once, null, 4_000_000, Timeout.Infinite));
        Kept.Add(new Timer(Once, null, Timeout.Infinite, Timeout.Infinite));
        new Timer(Once, null, 1_000_000, 1).Dispose();
        Named("delay", Task.Delay(5_000_000));
        return Timer.ActiveCount;
    }

    public static Dictionary<string, string> Statuses()
    {
        Named("created", new Task(Fair));
        Named("faulted", Task.FromException(new InvalidOperationException()));
        Named("canceled", Task.FromCanceled(new CancellationToken(true)));
        var parent = Named("parent", Task.Factory.StartNew(
            () => Kept.Add(new TaskCompletionSource(TaskCreationOptions.AttachedToParent)), TaskCreationOptions.LongRunning));
        SpinWait.SpinUntil(() => parent.Status == TaskStatus.WaitingForChildrenToComplete);
        return Handles.Select(pair => (pair.Key, Task: System.Runtime.InteropServices.GCHandle.FromIntPtr((nint)pair.Value).Target as Task))
            .Where(pair => pair.Task is not null).ToDictionary(pair => pair.Key, pair => pair.Task!.Status.ToString());
    }
}
