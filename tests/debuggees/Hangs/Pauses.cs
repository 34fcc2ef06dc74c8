using System.Diagnostics;

namespace Hangs;

/// <summary>How long the process was held, as one of its own threads feels it.</summary>
public static class Pauses
{
    static long longest;

    static Pauses() => new Thread(Watch) { IsBackground = true }.Start();

    /// <summary>In seconds, since the last call.</summary>
    public static double TakeLongest()
    {
        Thread.Sleep(20);
        return (double)Interlocked.Exchange(ref longest, 0) / Stopwatch.Frequency;
    }

    static void Watch()
    {
        for (long last = Stopwatch.GetTimestamp(); ; Thread.Sleep(1))
        {
            long now = Stopwatch.GetTimestamp();
            Volatile.Write(ref longest, Math.Max(Volatile.Read(ref longest), now - last));
            last = now;
        }
    }
}
