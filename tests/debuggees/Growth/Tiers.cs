using System.Runtime.CompilerServices;
using static System.Runtime.CompilerServices.MethodImplOptions;

namespace Growth;

/// <summary>Methods that stop at different points on their way through the tiers.</summary>
public static class Tiers
{
    const int Long = 1_000_000;
    public static long Sink;

    [MethodImpl(NoInlining)]
    static int Cold(int value) => value + 1;

    [MethodImpl(NoInlining)]
    static int Warm(int value) => value > 5 ? value + 2 : value;

    [MethodImpl(NoInlining)]
    static int Hot(int value) => value > 5 ? value + 3 : value;

    // Each instantiation is a method of its own, with its own versions.
    static class Loop<T> where T : struct
    {
        [MethodImpl(NoInlining)]
        public static long Run(int count, Action? first = null)
        {
            first?.Invoke();
            long sum = 0;
            for (int i = 0; i < count; i++)
                sum += i ^ sum;
            return sum;
        }
    }

    struct Once;
    struct ThenWarm;
    struct WarmThenLong;
    struct LongAcrossWarming;
    struct ThenHot;

    // Stops as soon as one newer version is due, so that its calls do not earn another.
    static void Promote(params Action[] calls)
    {
        foreach (var call in calls)
            call();
        Program.WaitForQuietJit();
        for (int i = 0; i < 31; i++)
        {
            foreach (var call in calls)
                call();
        }
        Program.WaitForQuietJit();
    }

    public static void Run()
    {
        Sink += Cold(1) + Loop<Once>.Run(Long) + Loop<ThenWarm>.Run(Long) + Loop<ThenHot>.Run(Long);
        Action[] hot = [() => Hot(1), () => Loop<ThenHot>.Run(1)];
        Action[] warm = [() => Warm(1), () => Loop<ThenWarm>.Run(1), () => Loop<WarmThenLong>.Run(1), () => Loop<LongAcrossWarming>.Run(1)];

        // This call is still in tier 0 when the instrumented version takes over, and only then loops.
        Sink += Loop<LongAcrossWarming>.Run(Long, () => Promote([.. hot, .. warm]));
        Sink += Loop<WarmThenLong>.Run(Long);
        Promote(hot);
    }
}
