using System.Collections.Concurrent;
using System.Diagnostics;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using static System.Runtime.CompilerServices.MethodImplOptions;

namespace Burn;

public static unsafe class Work
{
    const int ThreadCpuClock = 3;
    public static readonly ConcurrentDictionary<string, long> Times = new();
    static long sink;

    [DllImport("libc")]
    static extern int clock_gettime(int clock, long* time);

    [DllImport("libc")]
    static extern void qsort(int* items, nint count, nint size, delegate* unmanaged<int*, int*, int> compare);

    [DllImport("libc")]
    static extern nint getrandom(byte* bytes, nint count, int flags);

    static long CpuTime()
    {
        long* time = stackalloc long[2];
        clock_gettime(ThreadCpuClock, time);
        return time[0] * 1_000_000_000 + time[1];
    }

    // An optimised leaf, which has no frame pointer.
    [MethodImpl(NoInlining | AggressiveOptimization)]
    public static long Churn(long seed)
    {
        for (int i = 0; i < 20_000; i++)
            seed = seed * 6364136223846793005 + 1442695040888963407;
        return seed;
    }

    [MethodImpl(NoInlining | AggressiveOptimization)]
    static void SpinUntil(long end, [CallerMemberName] string kind = "")
    {
        long began = CpuTime(), now = began;
        for (; now < end; now = CpuTime())
            sink = Churn(sink);
        Times[kind] = Times.GetValueOrDefault(kind) + now - began;
    }

    // What follows each call keeps it from being a jump.
    [MethodImpl(NoInlining)]
    static void Large(long end) { SpinUntil(end); sink++; }

    [MethodImpl(NoInlining)]
    static void Medium(long end) { SpinUntil(end); sink++; }

    [MethodImpl(NoInlining)]
    static void Small(long end) { SpinUntil(end); sink++; }

    /// <summary>60, 30 and 10 percent of each beat of the thread's CPU time.</summary>
    public static void Split(long beat)
    {
        for (long start = CpuTime(); !Program.IsStopping; start += beat)
        {
            Large(start + beat * 6 / 10);
            Medium(start + beat * 9 / 10);
            Small(start + beat);
        }
    }

    /// <summary>Threads that each live for that many nanoseconds.</summary>
    public static void Brief(long life)
    {
        while (!Program.IsStopping)
        {
            var thread = new Thread(() => Medium(life)) { Name = "Mayfly" };
            thread.Start();
            thread.Join();
        }
    }

    public static void Sleep(long milliseconds)
    {
        while (!Program.IsStopping)
            Thread.Sleep((int)milliseconds);
    }

    [MethodImpl(NoInlining)]
    static void Nap() { Thread.Sleep(30); sink++; }

    [MethodImpl(NoInlining)]
    static void Doze() { Thread.Sleep(10); sink++; }

    /// <summary>Two waits that differ only in their callers.</summary>
    public static void Alternate(long _)
    {
        while (!Program.IsStopping)
        {
            Nap();
            Doze();
        }
    }

    [UnmanagedCallersOnly]
    static int Compare(int* left, int* right)
    {
        byte* bytes = stackalloc byte[16384];
        getrandom(bytes, 16384, 0);
        return *left - *right;
    }

    /// <summary>Managed, native, managed and native code, and then the kernel.</summary>
    public static void Layers(long _)
    {
        int* items = stackalloc int[2];
        while (!Program.IsStopping)
            qsort(items, 2, sizeof(int), &Compare);
    }

    /// <summary>Each level takes about a kilobyte of stack.</summary>
    [MethodImpl(NoInlining)]
    public static void Deep(long depth)
    {
        byte* room = stackalloc byte[1000];
        if (depth > 0)
            Deep(depth - 1);
        while (!Program.IsStopping)
            sink = Churn(sink + room[0]);
    }

    public static void Faults(long _)
    {
        const int Size = 40 << 20;
        while (!Program.IsStopping)
        {
            byte* block = (byte*)NativeMemory.Alloc(Size);
            for (int i = 0; i < Size; i += 4096)
                block[i] = 1;
            NativeMemory.Free(block);
        }
    }

    public static void Allocate(long _)
    {
        var kept = new object[5000];
        for (int i = 0; !Program.IsStopping; i++)
            kept[i % kept.Length] = new string('x', i % 100);
    }

    static Func<long, long> Emit(string name, string callee)
    {
        var method = new DynamicMethod(name, typeof(long), [typeof(long)]);
        var il = method.GetILGenerator();
        il.Emit(OpCodes.Ldarg_0);
        il.Emit(OpCodes.Call, typeof(Work).GetMethod(callee)!);
        il.Emit(OpCodes.Neg);
        il.Emit(OpCodes.Ret);
        return method.CreateDelegate<Func<long, long>>();
    }

    public static void Markup(long _)
    {
        var run = Emit("</text><script>alert(\"x\")</script>&amp; ];'é\u0001\n", nameof(Churn));
        while (!Program.IsStopping)
            sink = run(sink);
    }

    [MethodImpl(NoInlining)]
    public static long ForEven(long seed) => Churn(seed) + 1;

    [MethodImpl(NoInlining)]
    public static long ForOdd(long seed) => Churn(seed) + 1;

    [MethodImpl(NoInlining)]
    static void RunEmitted(int round, long nanoseconds)
    {
        var run = Emit((round % 2 == 0 ? "Even" : "Odd") + round, round % 2 == 0 ? nameof(ForEven) : nameof(ForOdd));
        for (long end = CpuTime() + nanoseconds; CpuTime() < end;)
            sink = run(sink);
    }

    /// <summary>Dynamic methods of two names that take each other's addresses.</summary>
    public static void Reuse(long life)
    {
        var keeper = Emit("Keeper", nameof(Churn));
        keeper(0);
        for (int round = 0; !Program.IsStopping; round++)
        {
            RunEmitted(round, life);
            for (int i = 0; i < 3; i++)
            {
                GC.Collect();
                GC.WaitForPendingFinalizers();
            }
        }
        keeper(0);
    }

    [DllImport("libz.so.1")]
    static extern nuint crc32(nuint sum, byte* bytes, uint count);

    /// <summary>Works in a library that nothing has loaded before.</summary>
    public static void Library(long _)
    {
        byte* bytes = (byte*)NativeMemory.AllocZeroed(1 << 20);
        while (!Program.IsStopping)
            crc32(0, bytes, 1 << 20);
    }

    /// <summary>The seconds that a fixed amount of work takes on that many threads at once.</summary>
    public static double Fixed(int threads)
    {
        var watch = Stopwatch.StartNew();
        var workers = Enumerable.Range(0, threads).Select(_ => new Thread(() => Descend(30))).ToList();
        workers.ForEach(worker => worker.Start());
        workers.ForEach(worker => worker.Join());
        return watch.Elapsed.TotalSeconds;
    }

    [MethodImpl(NoInlining | AggressiveOptimization)]
    static long Descend(int depth)
    {
        long seed = depth > 0 ? Descend(depth - 1) : 0;
        for (int i = 0; depth == 0 && i < 6_000; i++)
            seed = Churn(seed);
        return seed;
    }
}
