using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Text.Json.Nodes;

namespace Roots;

public sealed class Spun
{
    public long Value = 1;

    // The JIT would put one that does not escape on the stack.
    [MethodImpl(MethodImplOptions.NoInlining)]
    public static Spun New() => new();
}

/// <summary>Threads that never rest, so that a dump finds them anywhere in their code. Each always holds two Spun.</summary>
public static class Spinners
{
    const MethodImplOptions Optimized = MethodImplOptions.NoInlining | MethodImplOptions.AggressiveOptimization;
    static volatile bool stop = false;

    public static JsonNode Start() => Scenes.Run([Loop, Calls, Returns, StackArguments, Stores, Exceptions]);

    // With no call in its loop, it is fully interruptible.
    [MethodImpl(Optimized)]
    static void Loop()
    {
        Spun a = Spun.New(), b = Spun.New();
        Scenes.Arrive();
        while (!stop)
        {
            (a, b) = (b, a);
            a.Value += b.Value;
        }
    }

    [MethodImpl(Optimized)]
    static void Calls()
    {
        Spun a = Spun.New(), b = Spun.New();
        Scenes.Arrive();
        while (!stop)
            (a, b) = (Pass(b, 2), Pass(a, 3));
    }

    [MethodImpl(Optimized)]
    static Spun Pass(Spun spun, int depth)
    {
        var result = depth > 0 ? Pass(spun, depth - 1) : spun;
        result.Value++;
        return result;
    }

    record struct Two(Spun First, Spun Second);

    // The GC stops it by hijacking a return, at which the only references are in the two result registers.
    [MethodImpl(Optimized)]
    static void Returns()
    {
        Two two = new(Spun.New(), Spun.New());
        Scenes.Arrive();
        while (!stop)
            two = Swap(two);
    }

    [MethodImpl(Optimized)]
    static Two Swap(Two two)
    {
        two.First.Value = (long)Math.Sqrt(Math.Sqrt(Math.Sqrt(Math.Sqrt(two.Second.Value + 9))));
        return new(two.Second, two.First);
    }

    [MethodImpl(Optimized)]
    static void StackArguments()
    {
        Two two = new(Spun.New(), Spun.New());
        Scenes.Arrive();
        while (!stop)
            two = Late(1, 2, 3, 4, 5, 6, two.First, two.Second);
    }

    [MethodImpl(Optimized)]
    static Two Late(long a, long b, long c, long d, long e, long f, Spun first, Spun second) => Swap(new(first, second));

    // In the write barrier and the allocator.
    [MethodImpl(Optimized)]
    static void Stores()
    {
        Spun a = Spun.New(), b = Spun.New();
        var box = new StrongBox<object>();
        Scenes.Arrive();
        for (int i = 0; !stop; i++)
        {
            Keep(box, i % 1024 == 0 ? new long[20] : box);
            (a, b) = (b, a);
            a.Value++;
        }
    }

    [MethodImpl(Optimized)]
    static void Keep(StrongBox<object> box, object value) => box.Value = value;

    static void Exceptions()
    {
        Spun a = Spun.New(), b = Spun.New();
        Scenes.Arrive();
        while (!stop)
        {
            Handle(a);
            Handle(b);
        }
    }

    [MethodImpl(Optimized)]
    static void Handle(Spun spun)
    {
        try
        {
            try
            {
                throw new FormatException();
            }
            finally
            {
                spun.Value++;
            }
        }
        catch (FormatException) when (spun.Value != 0)
        {
            spun.Value++;
        }
    }

    [DllImport("libc", EntryPoint = "read"), SuppressGCTransition]
    static extern unsafe nint ReadInCooperativeMode(int file, byte* buffer, nint size);

    /// <summary>Starts a GC that stops every thread at a safe point, but cannot begin until a byte comes on standard input.</summary>
    public static unsafe JsonNode Hold()
    {
        int id = 0;
        var blocker = new Thread(() =>
        {
            byte input;
            ReadInCooperativeMode(0, &input, 0);
            Volatile.Write(ref id, Scenes.gettid());
            ReadInCooperativeMode(0, &input, 1);
        })
        { Name = "blocker" };
        blocker.Start();
        while (Volatile.Read(ref id) == 0 || !File.ReadAllText($"/proc/self/task/{id}/stat").Contains(") S "))
            Thread.Sleep(1);
        GC.Collect(0);
        blocker.Join();
        return true;
    }
}
