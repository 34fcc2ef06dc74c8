using System.Runtime.CompilerServices;

namespace Plugins;

/// <summary>Loaded by Zoo from bytes, into a collectible context, and precompiled.</summary>
public static class Entry
{
    public static int Cleanups;

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static int Run(int seed) => Guarded(seed) + Rarely(seed) + 1;

    // The catch and the finally become funclets.
    [MethodImpl(MethodImplOptions.NoInlining)]
    public static int Guarded(int seed)
    {
        try
        {
            return int.Parse(seed > 0 ? "not a number" : "1");
        }
        catch (FormatException error)
        {
            return error.Message.Length;
        }
        finally
        {
            Console.Out.Flush();
            Cleanups++;
        }
    }

    // With hot/cold splitting, the block that throws moves to the cold part.
    [MethodImpl(MethodImplOptions.NoInlining)]
    public static int Rarely(int seed)
    {
        if (seed == 12345)
            throw new InvalidOperationException($"seed {seed} after {Cleanups} cleanups");
        return seed * 3;
    }

    // Never called: its precompiled code must not be taken for its neighbour's.
    public static int Unused(int seed) => seed * 7 + Cleanups;
}
