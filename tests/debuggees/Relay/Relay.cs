using System.Runtime.CompilerServices;

namespace Relays;

/// <summary>Stacks calls back through copies of this: precompiled, with an embedded PDB, and from bytes.</summary>
public static class Relay
{
    public static int Cleanups;

    // With hot/cold splitting, the catch moves to the cold part.
    [MethodImpl(MethodImplOptions.NoInlining)]
    public static void Pass(Action action)
    {
        try
        {
            Cleanups += Inner(Cleanups + 41);
        }
        catch (InvalidOperationException)
        {
            action();
            Cleanups++;
        }
        finally
        {
            Console.Out.Flush();
            Cleanups++;
        }
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int Inner(int seed)
    {
        if (seed > 40)
            throw new InvalidOperationException($"seed {seed}");
        return seed * 3;
    }
}
