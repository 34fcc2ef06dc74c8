using System.Reflection;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Runtime.Loader;
using static Stacks.Parking;

namespace Stacks;

/// <summary>One thread for each way in which frames can lie on a stack.</summary>
public static unsafe class Scenes
{
    public static int Sink;
    static readonly string? Nothing = null;

    public static void StartAll()
    {
        Start("plain", Plain);
        Start("twin", Plain);
        Start("catch", InCatch);
        Start("finally", InFinally);
        Start("normal finally", InNormalFinally);
        Start("filter", InFilter);
        Start("nested", InNestedCatch);
        Start("null", AfterNull);
        Start("divide", AfterDivision);
        Start("osr", InLongLoop);
        Start("optimized", () => Sink += Optimized(3, 4));
        Start("stackalloc", () => WithStackalloc(100 + Sink % 2));
        Start("framework", () => new List<int> { 1 }.ForEach(_ => Park()));
        Start("generic", () => new Box<string>().Open(5L, "text"));
        Start("dynamic", () => Emit(typeof(Parking).GetMethod("Park")!)());
        Start("callback", ThroughNativeCode);
        Start("constructor", () => Sink += Slow.Value);
        Start("reflection", () => typeof(Scenes).GetMethod("Plain")!.Invoke(null, null));
        Start("recursion", () => Ping(300));
        Start("variables", () => new Variables().Hold(-7, "höl\"d 😀", 2.5, true, 'x', DayOfWeek.Friday, ref Sink));
        Start("näme\u001b[31m", Plain);
        if (Environment.GetEnvironmentVariable("STACKS_RELAYS") != "")
            StartRelays();
        Task.Run(Awaiting);
        AwaitArrival();
    }

    static void StartRelays()
    {
        static string Folder(string name) => Path.Combine(Environment.GetEnvironmentVariable("STACKS_RELAYS")!, name);
        static void Through(string name, Func<AssemblyLoadContext, Assembly> load)
        {
            var pass = load(new AssemblyLoadContext(name)).GetType("Relays.Relay")!.GetMethod("Pass")!;
            Start(name, () => pass.CreateDelegate<Action<Action>>()(Park));
        }
        Through("precompiled", context => context.LoadFromAssemblyPath(Folder($"precompiled-{Environment.Version}/Relay.dll")));
        Through("embedded", context => context.LoadFromAssemblyPath(Folder("embedded/Relay.dll")));
        Through("bytes", context => context.LoadFromStream(File.OpenRead(Folder("relay/Relay.dll")), File.OpenRead(Folder("relay/Relay.pdb"))));
    }

    public static void Plain()
    {
        Sink++;
        Park();
        Sink++;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static void Throw(string message) => throw new InvalidOperationException(message);

    public static void ThrowPlainly() => Throw("plainly");

    static void InCatch()
    {
        try
        {
            Throw("caught");
        }
        catch (InvalidOperationException)
        {
            Park();
            Sink++;
        }
    }

    static void InFinally()
    {
        try
        {
            try
            {
                Throw("passing");
            }
            finally
            {
                Park();
                Sink++;
            }
        }
        catch (InvalidOperationException)
        {
        }
    }

    static void InNormalFinally()
    {
        try
        {
            Sink++;
        }
        finally
        {
            Park();
            Sink++;
        }
    }

    static bool ParkAndAgree()
    {
        Park();
        return true;
    }

    static void InFilter()
    {
        try
        {
            Throw("filtered");
        }
        catch (InvalidOperationException) when (ParkAndAgree())
        {
        }
    }

    static void InNestedCatch()
    {
        try
        {
            Throw("first");
        }
        catch (InvalidOperationException)
        {
            try
            {
                Throw("second");
            }
            catch (InvalidOperationException)
            {
                Park();
                Sink++;
            }
        }
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static int LengthOfNothing()
    {
        Sink++;
        return Nothing!.Length;
    }

    static void AfterNull()
    {
        try
        {
            Sink += LengthOfNothing();
        }
        catch (NullReferenceException) when (ParkAndAgree())
        {
        }
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static int Divide(int dividend, int divisor) => dividend / divisor;

    static void AfterDivision()
    {
        try
        {
            Sink += Divide(1, 0);
        }
        catch (DivideByZeroException)
        {
            Park();
            Sink++;
        }
    }

    static void InLongLoop()
    {
        long sum = 0;
        for (int i = 0; i < 1_000_000; i++)
        {
            sum += i;
            if (i == 900_000)
                Park();
        }
        Sink += (int)sum;
    }

    [MethodImpl(MethodImplOptions.AggressiveOptimization | MethodImplOptions.NoInlining)]
    static int Optimized(int kept, int dropped)
    {
        Sink += dropped;
        Park();
        return kept + Sink;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void WithStackalloc(int size)
    {
        byte* bytes = stackalloc byte[size];
        Park();
        Sink += bytes[size - 1];
    }

    public static Action Emit(MethodInfo callee, string name = "Emitted")
    {
        var method = new DynamicMethod(name, null, null);
        var il = method.GetILGenerator();
        il.Emit(OpCodes.Call, callee);
        il.Emit(OpCodes.Ldc_I4_1);
        il.Emit(OpCodes.Stsfld, typeof(Scenes).GetField("Sink")!);
        il.Emit(OpCodes.Ret);
        return method.CreateDelegate<Action>();
    }

    [DllImport("libc")]
    public static extern void qsort(int* items, nuint count, nuint size, delegate* unmanaged<int*, int*, int> compare);

    [UnmanagedCallersOnly]
    static int Compare(int* left, int* right)
    {
        Park();
        return *left - *right;
    }

    static void ThroughNativeCode()
    {
        int* items = stackalloc int[] { 2, 1 };
        qsort(items, 2, sizeof(int), &Compare);
        Sink++;
    }

    static void Ping(int depth)
    {
        if (depth == 0)
            Park();
        Pong(depth);
        Sink++;
    }

    static void Pong(int depth)
    {
        Ping(depth - 1);
        Sink++;
    }

    static Task Awaiting() => Awaiter.Resume();
}

static class Awaiter
{
    public static async Task Resume()
    {
        await Task.Yield();
        Thread.CurrentThread.Name = "async";
        Park();
    }
}

sealed class Box<T>
{
    public void Open<U>(U first, T second)
    {
        Park();
        Scenes.Sink += $"{first}{second}".Length;
    }
}

static class Slow
{
    public static readonly int Value;

    static Slow()
    {
        Park();
        Value = 1;
    }
}

sealed class Variables
{
    public void Hold(int number, string text, double ratio, bool flag, char letter, DayOfWeek day, ref int place)
    {
        long big = 1L << 40;
        float half = -0.5f;
        byte small = 200;
        string? none = null;
        var list = new List<int>();
        var id = new Guid(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11);
        for (int gone = 0; gone < 2; gone++)
            Scenes.Sink += gone;
        Park();
        Console.WriteLine($"{big}{half}{small}{none}{list}{id}{number}{text}{ratio}{flag}{letter}{day}{place}");
        Console.WriteLine($"{big}{half}{small}{none}{list}{id}");
    }
}
