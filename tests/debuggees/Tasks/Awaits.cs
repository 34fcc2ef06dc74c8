using System.Runtime.CompilerServices;
using System.Threading.Channels;
using static Tasks.Report;

namespace Tasks;

public sealed class Resource(Task task) : IAsyncDisposable
{
    public ValueTask DisposeAsync() => new(task);
}

public sealed class IdleContext : SynchronizationContext
{
    public override void Post(SendOrPostCallback callback, object? state) => Kept.Add(state);
}

public sealed class Parked : INotifyCompletion
{
    public Parked GetAwaiter() => this;
    public bool IsCompleted => false;
    public void GetResult() { }
    public void OnCompleted(Action continuation) => Kept.Add(continuation);
}

/// <summary>Async methods that stay pending. Each scene hangs from a task that has the scene's name.</summary>
public static class Awaits
{
    const MethodImplOptions Whole = MethodImplOptions.NoInlining;

    public static void Start()
    {
        for (int i = 0; i < 3; i++)
            Named($"outer{i}", Outer(Never($"chain{i}"), $"order {i}"));
        Void(Never("void"));
        Kept.Add(AwaitsValue(Never("value")));
        Kept.Add(AwaitsPooled(Never("pooled")));
        Kept.Add(Consumes(Never("iterator")));
        Kept.Add(All(Never("all0"), Never("all1")));
        Kept.Add(Any(Never("any0"), Never("any1")));
        Kept.Add(Generic(Never("generic"), "text"));
        Kept.Add(InFinally(Never("finally")));
        Kept.Add(Disposes(Never("dispose")));
        Kept.Add(SecondOfTwo(Never("second")));
        Kept.Add(AfterDeadCode(Never("dead")));
        Kept.Add(Task.Run(() => Unwrapped(Never("unwrap"))));
        Named("reads", Reads(Named("channel", Channel.CreateUnbounded<int>())));
        Named("custom", Custom());
        Never("alone");
        StartShared();
        StartResumed();
        StartCycle();
        SynchronizationContext.SetSynchronizationContext(new IdleContext());
        Kept.Add(AboveContext(Never("context")));
        SynchronizationContext.SetSynchronizationContext(null);
        SpinWait.SpinUntil(() => ThreadPool.CompletedWorkItemCount > 0);
    }

    static void StartShared()
    {
        var shared = Never("shared");
        Kept.Add(Left(shared));
        Kept.Add(Right(shared));
        Kept.Add(shared.ContinueWith(Afterwards));
        shared.GetAwaiter().UnsafeOnCompleted(Callback);
        var waiter = new Thread(() => shared.Wait()) { IsBackground = true };
        waiter.Start();
        var field = typeof(Task).GetField("m_continuationObject", (System.Reflection.BindingFlags)36)!;
        SpinWait.SpinUntil(() => ((List<object>)field.GetValue(shared)!).Count == 5);
    }

    // These leave behind a finished method, a pooled box that is free, and an iterator that has yielded.
    static void StartResumed()
    {
        var gate = new TaskCompletionSource<int>();
        var finished = Named("finished", Finishes(gate.Task));
        Kept.Add(ConsumesSlowly(gate.Task, Never("body")));
        gate.SetResult(1);
        finished.Wait();
        SpinWait.SpinUntil(() => Lines.ContainsKey(nameof(ConsumesSlowly)));
    }

    static void StartCycle()
    {
        var other = new TaskCompletionSource<Task>();
        other.SetResult(Pong(Named("cycle", Ping(other.Task))));
        SpinWait.SpinUntil(() => Lines.ContainsKey(nameof(Ping)));
    }

    static void Afterwards(Task task) { }
    static void Callback() { }

    [MethodImpl(Whole)]
    static async Task<int> Outer(Task<int> task, string label)
    {
        int result = await At(Middle(task));
        return result + label.Length;
    }

    [MethodImpl(Whole)]
    static async Task<int> Middle(Task<int> task)
    {
        await Task.CompletedTask;
        await new ValueTask<int>(1);
        int result = await At(Inner(task)).ConfigureAwait(false);
        await Task.Yield();
        return result;
    }

    [MethodImpl(Whole)] static async Task<int> Inner(Task<int> task) => await At(task) + 1;
    [MethodImpl(Whole)] static async void Void(Task task) => await At(task);
    [MethodImpl(Whole)] static async ValueTask<int> Value(Task<int> task) => await At(task) + 1;
    [MethodImpl(Whole)] static async Task<int> AwaitsValue(Task<int> task) => await At(Value(task)) + 1;
    [MethodImpl(Whole)] static async Task<int> AwaitsPooled(Task<int> task) => await At(Pooled(task)) + 1;
    [MethodImpl(Whole)] static async Task<int> Left(Task<int> task) => await At(task) + 1;
    [MethodImpl(Whole)] static async Task<int> Right(Task<int> task) => await At(task) + 1;
    [MethodImpl(Whole)] static async Task<int> Branch(Task<int> task) => await At(task) + 1;
    [MethodImpl(Whole)] static async Task<int> Unwrapped(Task<int> task) => await At(task) + 1;
    [MethodImpl(Whole)] static async Task<int> InContext(Task<int> task) => await At(task) + 1;
    [MethodImpl(Whole)] static async Task<int> AboveContext(Task<int> task) => await At(InContext(task)) + 1;
    [MethodImpl(Whole)] static async Task<int> Finishes(Task<int> task) => await Released(task) + 1;
    [MethodImpl(Whole)] static async Task<int> Reads(Channel<int> channel) => await At(channel.Reader.ReadAsync()) + 1;
    [MethodImpl(Whole)] static async Task<string> Generic<T>(Task<int> task, T value) => $"{await At(task)}{value}";
    [MethodImpl(Whole)] static async Task All(Task<int> a, Task<int> b) => Kept.Add(await At(Task.WhenAll(Branch(a), Branch(b))));
    [MethodImpl(Whole)] static async Task Any(Task<int> a, Task<int> b) => Kept.Add(await At(Task.WhenAny(Branch(a), Branch(b))));

    [MethodImpl(Whole), AsyncMethodBuilder(typeof(PoolingAsyncValueTaskMethodBuilder<>))]
    [RuntimeAsyncMethodGeneration(false)]
    static async ValueTask<int> Pooled(Task<int> task) => await At(task) + 1;

    [MethodImpl(Whole), AsyncMethodBuilder(typeof(PoolingAsyncValueTaskMethodBuilder<>))]
    [RuntimeAsyncMethodGeneration(false)]
    static async ValueTask<int> Released(Task<int> task) => await task + 1;

    [MethodImpl(Whole)]
    static async Task Custom()
    {
        await At(new Parked());
        Kept.Add(null);
    }

    [MethodImpl(Whole)]
    static async Task Ping(Task<Task> source)
    {
        var other = await source;
        await At(other);
        Kept.Add(null);
    }

    [MethodImpl(Whole)]
    static async Task Pong(Task other)
    {
        await At(other);
        Kept.Add(null);
    }

    static async IAsyncEnumerable<int> Produces(Task<int> task)
    {
        yield return 1;
        yield return await At(task);
    }

    [MethodImpl(Whole)]
    static async Task Consumes(Task<int> task)
    {
        await foreach (int item in At(Produces(task)))
            Kept.Add(item);
    }

    static async IAsyncEnumerable<int> Yielded(Task<int> gate)
    {
        yield return await gate;
    }

    [MethodImpl(Whole)]
    static async Task ConsumesSlowly(Task<int> gate, Task body)
    {
        await foreach (int item in Yielded(gate))
            await At(body);
    }

    [MethodImpl(Whole)]
    static async Task InFinally(Task task)
    {
        try
        {
            await Task.CompletedTask;
        }
        finally
        {
            await At(task);
        }
        Kept.Add(null);
    }

    // The await that holds it is not in the source, so it has no line.
    [MethodImpl(Whole)]
    static async Task Disposes(Task task)
    {
        await using var resource = new Resource(task);
        Kept.Add(resource);
    }

    [MethodImpl(Whole)] static async Task<int> SecondOfTwo(Task<int> task) => await Task.FromResult(1) + await At(task);

    // Its states are not the positions of its awaits in the PDB.
    [MethodImpl(Whole)]
    static async Task AfterDeadCode(Task task)
    {
#pragma warning disable CS0162
        if (false)
            await Task.Delay(1);
#pragma warning restore CS0162
        await At(task);
        await Task.Delay(2);
    }

    /// <summary>Each awaits the one before, so no thread's stack is ever deep.</summary>
    public static void StartDeep(int depth)
    {
        Task<int> task = Never("deep");
        for (int i = 0; i < depth; i++)
            task = Link(task);
    }

    [MethodImpl(Whole)] static async Task<int> Link(Task<int> task) => await At(task) + 1;
}
