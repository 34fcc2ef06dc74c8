using System.Runtime;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using static System.Runtime.CompilerServices.MethodImplOptions;

namespace Zoo;

/// <summary>Methods that end up compiled in every way the JIT has.</summary>
public static unsafe class Tiers
{
    public static long Sink;

    [MethodImpl(NoInlining)]
    public static int Cold(int value) => value + 1;

    [MethodImpl(NoInlining)]
    public static int Hot(IAnimal animal) => animal.Legs() > 2 ? 1 : 0;

    [MethodImpl(NoInlining)]
    public static long LongLoop(int count)
    {
        long sum = 0;
        for (int i = 0; i < count; i++)
            sum += i ^ sum;
        return sum;
    }

    [MethodImpl(NoInlining | AggressiveOptimization)]
    public static int AlwaysOptimized(int value) => value * 5;

    [MethodImpl(NoInlining | NoOptimization)]
    public static int NeverOptimized(int value) => value * 6;

    // On-stack replacement cannot leave a loop that has a stackalloc, so the JIT skips tier 0.
    [MethodImpl(NoInlining)]
    public static int SkipsTier0(int count)
    {
        int* numbers = stackalloc int[count];
        for (int i = 0; i < count; i++)
            numbers[i] = i;
        return numbers[count - 1];
    }

    [MethodImpl(NoInlining)]
    public static int WithFunclets(string text)
    {
        try
        {
            return int.Parse(text);
        }
        catch (FormatException) when (text.Length > 0)
        {
            return -1;
        }
        finally
        {
            Sink++;
        }
    }

    [MethodImpl(NoInlining)]
    public static int Late(int value) => value - 1;

    delegate int Comparison(int* left, int* right);

    [DllImport("libc", EntryPoint = "qsort")]
    static extern void Sort(int[] items, nuint count, nuint size, Comparison compare);

    [DllImport("libc", EntryPoint = "strlen")]
    public static extern nuint Length([MarshalAs(UnmanagedType.LPUTF8Str)] string text);

    public static void RunAll()
    {
        Sink += Cold(1) + AlwaysOptimized(1) + NeverOptimized(1) + WithFunclets("x") + LongLoop(1_000_000);
        Sink += SkipsTier0(4) + (long)Length("interop");
        Sort([3, 1, 2], 3, sizeof(int), (left, right) => *left - *right);

        // Hot reaches tier 1 through an instrumented version, each after a delay and thirty calls.
        var cat = new Cat();
        for (int round = 0; round < 5; round++)
        {
            for (int call = 0; call < 100; call++)
                Sink += Hot(cat) + string.Concat("a", call.ToString()).Length;
            WaitForQuietJit();
        }
    }

    /// <summary>Returns once the background compiler has done nothing for longer than its own delay.</summary>
    public static void WaitForQuietJit()
    {
        long seen;
        do
        {
            seen = JitInfo.GetCompiledMethodCount();
            Thread.Sleep(250);
        } while (seen != JitInfo.GetCompiledMethodCount());
    }
}
