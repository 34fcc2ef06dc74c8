using System.Reflection;
using System.Runtime.CompilerServices;
using static Roots.Witnesses;

namespace Roots;

// Scenes in exception handlers, which run on top of the frames that the exception is leaving.
public static partial class Scenes
{
    static Witness? nothing = null;

    // What its frame holds is alive during the search for a handler, and dead once a handler runs.
    [MethodImpl(Apart)]
    static void Throw(string name)
    {
        var triple = new Triple(New($"{name} on the stack"), 1, Threads);
        var held = New($"{name} in a register");
        Raise(name, ref triple.Between);
        Use(held, triple);
    }

    [MethodImpl(Apart)]
    static void Raise(string name, ref long count)
    {
        var triple = new Triple(New($"{name} at the throw"), count, Threads);
        Count(ref triple.Between);
        if (triple.Between > 0)
            throw Watch($"{name} exception", new FormatException());
    }

    [MethodImpl(Apart)]
    static void Count(ref long count)
    {
        count++;
    }

    static void Catch()
    {
        Witness inTry = New("used in try"), inCatch = New("used in catch"), after = New("used after");
        try
        {
            Throw("thrower");
            Use(inTry);
        }
        catch (FormatException)
        {
            var own = New("own");
            Park();
            Use(inCatch, own);
        }
        Use(after);
    }

    static void Finally()
    {
        var outer = New("outer");
        try
        {
            ParkInFinally("thrower");
        }
        catch (FormatException)
        {
            Use(outer);
        }
    }

    [MethodImpl(Apart)]
    static void ParkInFinally(string? thrower)
    {
        Witness inTry = New("used in try"), inFinally = New("used in finally");
        try
        {
            if (thrower != null)
                Throw(thrower);
            Use(inTry);
        }
        finally
        {
            var own = New("own");
            Park();
            Use(inFinally, own);
        }
    }

    static void NormalFinally() => ParkInFinally(null);

    static void Filter()
    {
        Witness inTry = New("used in try"), inFilter = New("used in filter"), inCatch = New("used in catch");
        try
        {
            Throw("thrower");
            Use(inTry);
        }
        catch (FormatException) when (Park() && inFilter.Value > 0)
        {
            Use(inCatch);
        }
    }

    static void CatchInCatch()
    {
        var after = New("used after");
        try
        {
            Throw("first");
        }
        catch (FormatException)
        {
            var between = New("between");
            try
            {
                Throw("second");
            }
            catch (FormatException)
            {
                Park();
            }
            Use(between);
        }
        Use(after);
    }

    static void Around(Action action)
    {
        var after = New("used after");
        try
        {
            action();
        }
        catch (Exception)
        {
            Park();
        }
        Use(after);
    }

    static void ThrowFromCatch() => Around(() =>
    {
        var left = New("left behind");
        try
        {
            Throw("first");
        }
        catch (FormatException)
        {
            Throw("second");
        }
        Use(left);
    });

    static void ThrowFromFinally() => Around(() =>
    {
        var left = New("left behind");
        try
        {
            Throw("first");
        }
        finally
        {
            Throw("second");
            Use(left);
        }
    });

    static void Rethrown() => Around(() =>
    {
        var left = New("left behind");
        try
        {
            Throw("first");
        }
        catch (FormatException)
        {
            Use(left);
            throw;
        }
    });

    static void ThroughReflection() => Around(() =>
        typeof(Scenes).GetMethod(nameof(Throw), BindingFlags.NonPublic | BindingFlags.Static)!.Invoke(null, ["thrower"]));

    static void CatchInFilter()
    {
        try
        {
            Throw("first");
        }
        catch (FormatException) when (CatchAndPark())
        {
        }
    }

    [MethodImpl(Apart)]
    static bool CatchAndPark()
    {
        Catch();
        return true;
    }

    static void FinallyInCatch()
    {
        var after = New("used after");
        try
        {
            Throw("first");
        }
        catch (FormatException)
        {
            Finally();
        }
        Use(after);
    }

    // The second exception leaves a finally block that the first one runs, and is in a finally block of the same method.
    static void FinallyInFinally()
    {
        Witness inner = New("used in the inner"), outer = New("used in the outer"), inCatch = New("used in catch");
        try
        {
            try
            {
                try
                {
                    Throw("first");
                }
                finally
                {
                    Throw("second");
                    Use(inner);
                }
            }
            finally
            {
                Park();
                Use(outer);
            }
        }
        catch (FormatException)
        {
            Use(inCatch);
        }
    }

    static void AfterCatch()
    {
        try
        {
            Throw("thrower");
        }
        catch (FormatException)
        {
        }
        Park();
    }

    [MethodImpl(Apart)]
    static void Fault()
    {
        var triple = new Triple(New("faulting on the stack"), 1, Threads);
        var held = New("faulting in a register");
        held.Value = nothing!.Value;
        Count(ref triple.Between);
    }

    static void NullReference() => Around(Fault);

    static void NullReferenceFilter()
    {
        var after = New("used after");
        try
        {
            Fault();
        }
        catch (NullReferenceException) when (Park())
        {
        }
        Use(after);
    }

    static void FirstChance()
    {
        AppDomain.CurrentDomain.FirstChanceException += (_, _) => _ = Thread.CurrentThread.Name == nameof(FirstChance) && Park();
        Around(() => Throw("thrower"));
    }
}
