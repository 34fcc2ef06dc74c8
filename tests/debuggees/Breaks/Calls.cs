using System.Runtime.CompilerServices;
using static System.Runtime.CompilerServices.MethodImplOptions;
using static Breaks.Program;

namespace Breaks;

public interface IShape
{
    int Area();
}

public struct Square : IShape
{
    // An interface call comes through an unboxing stub, which must not count too.
    [MethodImpl(NoInlining)]
    public int Area()
    {
        Count("Square.Area");
        return 4;
    }
}

public class Box<T>
{
    [MethodImpl(NoInlining)]
    public Box() => Count("Box..ctor");

    [MethodImpl(NoInlining)]
    public static void Put(T item) => Count("Box.Put");

    public class Lid
    {
        [MethodImpl(NoInlining)]
        public virtual void Close<U>(U how) => Count("Box.Lid.Close");
    }
}

public static class Calls
{
    public static int Sum;

    static readonly int round = Environment.ProcessId;

    // At tier 1 the field is a constant, so this no longer sees it change.
    [MethodImpl(NoInlining)]
    public static int Hot()
    {
        Count("Calls.Hot");
        return round;
    }

    public static void TierUp()
    {
        for (int more = 3; more > 0; Thread.Sleep(40))
        {
            int now = Interlocked.Increment(ref Unsafe.AsRef(in round));
            for (int i = 0; i < 10; i++)
                Sum += Hot();
            more -= Hot() == now ? 0 : 1;
        }
    }

    // One call, which goes on in an OSR body.
    [MethodImpl(NoInlining)]
    public static void Spin()
    {
        Count("Calls.Spin");
        for (int i = 0; i < 300_000; i++)
            Sum += i;
    }

    // It needs no frame, so the loop begins at its first instruction.
    [MethodImpl(NoInlining | AggressiveOptimization)]
    public static int Drain(int left)
    {
        do
            left >>= 1;
        while (left > 3);
        return left;
    }

    [MethodImpl(NoInlining)]
    public static void Pick<T>(T item) => Count("Calls.Pick");

    [MethodImpl(NoInlining)]
    public static void Twice(int number) => Count("Calls.Twice");

    [MethodImpl(NoInlining)]
    public static void Twice(string text) => Count("Calls.Twice");

    [MethodImpl(NoInlining)]
    public static int Descend(int depth)
    {
        Count("Calls.Descend");
        return depth == 0 ? 0 : 1 + Descend(depth - 1);
    }

    public static void Shapes()
    {
        Spin();
        Sum += Drain(1000) + Descend(3);
        Count("Calls.Drain");
        Twice(1);
        Twice("");
        Pick(1);
        Pick("");
        Pick(new object());
        Pick((1.5, ""));
        Pick(new Square());
        new Action<Version>(Pick)(new Version());
        Box<int>.Put(1);
        Box<string>.Put("");
        Box<Square>.Put(default);
        new Box<Square>.Lid().Close("");
        new Box<string>.Lid().Close(1);
        GC.KeepAlive(new Box<long>());
        Measure(new Square());
        new Square().Area();
        Fill();
    }

    [MethodImpl(NoInlining)]
    static void Measure(IShape shape) => Sum += shape.Area();

    // The framework's code, over a type of ours.
    static void Fill()
    {
        new Stack<Square>().TrimExcess();
        new Stack<string>().TrimExcess();
        Count("Stack.TrimExcess");
        Count("Stack.TrimExcess");
        // The first push must grow it, in a method that is never inlined.
        new Stack<Square>().Push(default);
        Count("Stack.PushWithResize");
    }

    [MethodImpl(NoInlining)]
    public static void Shared() => Count("Calls.Shared");

    // The GC's signal reaches the threads while they stand at the breakpoint.
    public static void Threads(int collections)
    {
        Thread[] threads = [new(CallShared), new(CallShared), new(CallShared)];
        Array.ForEach(threads, thread => thread.Start());
        while (Array.Exists(threads, thread => !thread.Join(1)))
        {
            if (collections-- > 0)
                GC.Collect();
        }
    }

    static void CallShared()
    {
        for (int i = 0; i < 20; i++)
            Shared();
    }

    public static void Small() => Count("Calls.Small");

    [MethodImpl(NoInlining | AggressiveOptimization)]
    public static void Inline() => Small();

    // Each resumes twice.
    [MethodImpl(NoInlining)]
    public static async Task<int> Awaits()
    {
        Count("Calls.Awaits");
        await Task.Yield();
        await Task.Delay(1);
        return 1;
    }

    [MethodImpl(NoInlining)]
    public static Task<int> ReturnsTask()
    {
        Count("Calls.ReturnsTask");
        return Task.Run(() => 1);
    }

    public static async Task Async()
    {
        Sum += await Awaits() + await ReturnsTask();
        Sum += Awaits().Result + ReturnsTask().Result;
    }
}
