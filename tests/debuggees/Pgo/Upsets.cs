using System.Runtime.CompilerServices;
using static System.Runtime.CompilerServices.MethodImplOptions;

namespace Pgo;

/// <summary>Methods whose runs leave a block by other ways than its edges.</summary>
public static class Upsets
{
    static int sink;

    [MethodImpl(NoInlining)]
    static void Throw() => throw new InvalidOperationException();

    [MethodImpl(NoInlining)]
    public static int Catches(int number)
    {
        int sum = 0;
        try
        {
            if (number % 10 == 0)
                Throw();
            sum++;
        }
        catch (InvalidOperationException)
        {
            sum += 2;
        }
        if (number % 2 == 0)
            sum++;
        return sum;
    }

    [MethodImpl(NoInlining)]
    public static void Unwinds(int number)
    {
        try
        {
            if (number % 10 == 0)
                Throw();
            sink++;
        }
        finally
        {
            sink++;
        }
    }

    // More runs enter the call than reach the end.
    [MethodImpl(NoInlining)]
    public static void MostlyFails(int number)
    {
        if (number % 10 != 0)
            Throw();
        sink++;
    }

    [MethodImpl(NoInlining)]
    public static void CatchesNothing(object item, int number)
    {
        sink += item.GetHashCode();
        try
        {
            if (number % 10 == 0)
                sink++;
        }
        catch (InvalidOperationException)
        {
            sink += 2;
        }
        finally
        {
            sink++;
        }
    }

    [MethodImpl(NoInlining)]
    public static void LoopsOnce(int rounds)
    {
        for (int i = 0; i < rounds; i++)
            sink++;
    }

    [MethodImpl(NoInlining)]
    public static void LoopsOften(int rounds)
    {
        for (int i = 0; i < rounds; i++)
            sink++;
    }

    [MethodImpl(AggressiveOptimization)]
    public static void Run()
    {
        for (int i = 0; i < 100; i++)
        {
            Catches(i);
            CatchesNothing("text", i);
            try { Unwinds(i); } catch (InvalidOperationException) { }
            try { MostlyFails(i); } catch (InvalidOperationException) { }
            // The last call is long enough to go on in OSR code.
            LoopsOften(i < 99 ? 1 : 1000000);
        }
        LoopsOnce(1000000);
    }
}
