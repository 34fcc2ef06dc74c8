using System.Runtime.CompilerServices;
using static System.Runtime.CompilerServices.MethodImplOptions;
using static Breaks.Program;

namespace Breaks;

/// <summary>The tests find each line by the name that it counts, or by its comment.</summary>
public static class Lines
{
    public static void Run()
    {
        for (int i = 0; i < 5; i++)
            Count("line loop");
        Action lambda = [MethodImpl(NoInlining)] () =>
        {
            Count("line lambda");
        };
        lambda();
        lambda();
        Later().Wait();
        foreach (int each in Items())
            Calls.Sum += each;
        Guarded();
        Either<int>();
        Either<string>();
        Calls.Sum += Folded(3);
    }

    static async Task Later()
    {
        for (int i = 0; i < 3; i++)
        {
            await Task.Yield();
            Count("line async");
        }
    }

    static IEnumerable<int> Items()
    {
        for (int i = 0; i < 4; i++)
        {
            yield return i;
            Count("line iterator");
        }
    }

    [MethodImpl(NoInlining)]
    static void Guarded()
    {
        try
        {
            Calls.Sum += int.Parse("no");
        }
        catch (FormatException)
        {
            Count("line catch");
        }
        finally
        {
            // no statement
            Count("line finally");
        }
    }

    [MethodImpl(NoInlining)]
    static void Either<T>()
    {
        Count("line generic");
    }

    [MethodImpl(NoInlining | AggressiveOptimization)]
    static int Folded(int number)
    {
        Count("line optimised");
        if (IntPtr.Size == 2)
            Count("line dead");
        return number;
    }
}
