using System.Runtime.CompilerServices;
using System.Text.Json.Nodes;
using static Roots.Witnesses;

namespace Roots;

/// <summary>Threads that never rest, so that a dump finds them anywhere in their code. Their witnesses always live.</summary>
public static class Spinners
{
    const MethodImplOptions Optimized = MethodImplOptions.NoInlining | MethodImplOptions.AggressiveOptimization;
    static volatile bool stop = false;

    public static JsonNode Start() => Scenes.Run([Loop, Calls, Allocations, Exceptions]);

    // With no call in its loop, it is fully interruptible.
    [MethodImpl(Optimized)]
    static void Loop()
    {
        Witness a = New("a"), b = New("b");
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
        Witness a = New("a"), b = New("b");
        Scenes.Arrive();
        while (!stop)
            (a, b) = (Pass(b, 2), Pass(a, 3));
    }

    [MethodImpl(Optimized)]
    static Witness Pass(Witness witness, int depth)
    {
        var result = depth > 0 ? Pass(witness, depth - 1) : witness;
        result.Value++;
        return result;
    }

    [MethodImpl(Optimized)]
    static void Allocations()
    {
        var a = New("a");
        Scenes.Arrive();
        while (!stop)
            a = Boxed(a)[0];
    }

    [MethodImpl(Optimized)]
    static Witness[] Boxed(Witness witness) => [witness, new()];

    [MethodImpl(Optimized)]
    static void Exceptions()
    {
        var a = New("a");
        Scenes.Arrive();
        while (!stop)
            Handle(a);
    }

    [MethodImpl(Optimized)]
    static void Handle(Witness witness)
    {
        try
        {
            try
            {
                throw new FormatException();
            }
            finally
            {
                witness.Value++;
            }
        }
        catch (FormatException) when (witness.Value != 0)
        {
            witness.Value++;
        }
    }
}
