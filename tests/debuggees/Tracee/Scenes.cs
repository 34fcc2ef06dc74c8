using System.Runtime;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Text.Json.Nodes;
using static System.Runtime.CompilerServices.MethodImplOptions;

namespace Tracee;

public struct Box<T>;

public class Outer<T>
{
    public class Middle
    {
        public struct Inner<U>
        {
            [MethodImpl(NoInlining)]
            public static void Take<V, W>() { }
        }
    }
}

public static class Scenes
{
    [MethodImpl(NoInlining)]
    static int Timed(int seed) => seed * 31 + 7;

    public static JsonObject Time()
    {
        JitInfo.GetCompilationTime(true);
        long before = JitInfo.GetCompilationTime(true).Ticks;
        Timed(1);
        long ticks = JitInfo.GetCompilationTime(true).Ticks - before;
        int size = new Func<int, int>(Timed).Method.GetMethodBody()!.GetILAsByteArray()!.Length;
        return new JsonObject { ["nanoseconds"] = ticks * 100, ["il_size"] = size };
    }

    [MethodImpl(NoInlining)]
    static void Nested<T>() { }

    public static void Generics()
    {
        Outer<int>.Middle.Inner<Box<long>>.Take<KeyValuePair<byte, Box<Box<char>>>, string>();
        var type = typeof(int);
        for (int depth = 0; depth < 150; depth++)
            type = typeof(Box<>).MakeGenericType(type);
        new Action(Nested<int>).Method.GetGenericMethodDefinition().MakeGenericMethod(type).CreateDelegate<Action>()();
    }

    static class Settings
    {
        static Settings() => Program.Witness("Initializer");

        [MethodImpl(NoInlining)]
        public static void Touch() { }
    }

    [MethodImpl(NoInlining)]
    static void Direct() => Program.Witness();

    [MethodImpl(NoInlining)]
    static void InHandler() => Program.Witness();

    [MethodImpl(NoInlining)]
    static int FromFramework(int left, int right)
    {
        Program.Witness();
        return left - right;
    }

    [UnmanagedCallersOnly]
    static unsafe int FromNative(int* left, int* right)
    {
        Program.Witness();
        return *left - *right;
    }

    [DllImport("libc")]
    static extern unsafe void qsort(int* items, nint count, nint size, delegate* unmanaged<int*, int*, int> compare);

    // A place for a native breakpoint: nothing else calls it.
    [DllImport("libc")]
    static extern int getpgrp();

    [MethodImpl(NoInlining)]
    static int Fault(string? text) => text!.Length;

    public static unsafe void Callers()
    {
        Direct();
        Settings.Touch();
        getpgrp();
        new List<int> { 2, 1 }.Sort(FromFramework);
        fixed (int* items = new[] { 2, 1 })
            qsort(items, 2, sizeof(int), &FromNative);
        try
        {
            Fault(null);
        }
        catch (NullReferenceException)
        {
            InHandler();
        }
    }

    [MethodImpl(NoInlining)]
    static int AtTheBottom() => 1;

    [MethodImpl(NoInlining)]
    public static int Recurse(int depth) => depth == 0 ? AtTheBottom() : Recurse(depth - 1) + 1;

    [MethodImpl(NoInlining)]
    static int Climb<T>(int steps) => steps == 0 ? 0 : Climb<Box<T>>(steps - 1) + 1;

    /// <summary>Threads that all compile at once, with collections between.</summary>
    public static int Crowd()
    {
        Func<int, int>[] climbers = [Climb<byte>, Climb<sbyte>, Climb<short>, Climb<ushort>, Climb<int>, Climb<uint>, Climb<long>, Climb<ulong>];
        var start = new Barrier(climbers.Length + 1);
        int sum = 0;
        var threads = climbers.Select(climb => new Thread(() =>
        {
            start.SignalAndWait();
            Interlocked.Add(ref sum, climb(12));
        })).ToList();
        threads.ForEach(thread => thread.Start());
        start.SignalAndWait();
        GC.Collect();
        threads.ForEach(thread => thread.Join());
        return sum;
    }

    [MethodImpl(NoInlining)]
    static int Hot(int seed) => seed % 5;

    [MethodImpl(NoInlining)]
    static int LongLoop()
    {
        int sum = 0;
        for (int i = 0; i < 200_000; i++)
            sum += i & 1;
        return sum;
    }

    // The JIT will not give tier 0 to a loop beside a stackalloc.
    [MethodImpl(NoInlining)]
    static int Overruled(int count)
    {
        Span<int> room = stackalloc int[count];
        for (int i = 0; i < count; i++)
            room[i] = i;
        return room[^1];
    }

    public static int Tiers()
    {
        int sum = LongLoop() + Overruled(4) + Transients.TooLargeToOptimize();
        for (int round = 0; round < 3; round++)
        {
            for (int call = 0; call < 40; call++)
                sum += Hot(call);
            Program.WaitForQuietJit();
        }
        return sum;
    }

    [DllImport("libc")]
    static extern int kill(int process, int signal);

    [MethodImpl(NoInlining)]
    public static void Crash() => kill(Environment.ProcessId, 9);
}
