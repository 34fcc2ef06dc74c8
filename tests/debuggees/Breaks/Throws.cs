using System.Runtime.CompilerServices;
using System.Runtime.ExceptionServices;
using static System.Runtime.CompilerServices.MethodImplOptions;
using static Breaks.Program;

namespace Breaks;

public class Trouble(string message) : InvalidOperationException(message);

public class Trouble<T>() : Trouble("generic");

public static class Throws
{
    static int[]? nothing = null;
    static int zero = 0;

    [MethodImpl(NoInlining)]
    static void Plain() => throw new Trouble("plain");

    [MethodImpl(NoInlining)]
    static void Null() => Calls.Sum += nothing!.Length;

    [MethodImpl(NoInlining)]
    static void Divide() => Calls.Sum /= zero;

    [MethodImpl(NoInlining)]
    static void Again()
    {
        try
        {
            throw new Trouble<int>();
        }
        catch (Trouble)
        {
            throw;
        }
    }

    [MethodImpl(NoInlining)]
    static void Wrap()
    {
        try
        {
            int.Parse("no");
        }
        catch (FormatException error)
        {
            throw new ArgumentException("wrapped", error);
        }
    }

    // The runtime's native code throws this one.
    [MethodImpl(NoInlining)]
    static void Native() => System.Runtime.InteropServices.NativeLibrary.Load("no such library");

    [MethodImpl(NoInlining)]
    static void Captured() => ExceptionDispatchInfo.Throw(new Trouble("captured"));

    static void Note(object? sender, FirstChanceExceptionEventArgs throwing)
    {
        for (Type type = throwing.Exception.GetType(); type != typeof(object); type = type.BaseType!)
            Count($"throw {type.Namespace}.{type.Name}");
    }

    public static void Run()
    {
        AppDomain.CurrentDomain.FirstChanceException += Note;
        foreach (Action action in new[] { Plain, Null, Divide, Again, Wrap, Native, Captured })
        {
            try
            {
                action();
            }
            catch (Exception)
            {
                Count("caught");
            }
        }
        AppDomain.CurrentDomain.FirstChanceException -= Note;
    }
}
