using System.Diagnostics;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Text.Json.Nodes;

namespace Stacks;

/// <summary>Exceptions to look at, and the ways for a process to die.</summary>
public static class Failures
{
    static readonly List<GCHandle> Kept = [];

    [DllImport("libc")]
    static extern nint strlen(nint text);

    [DllImport("libc")]
    static extern void abort();

    public static void Crash(string how)
    {
        var thread = new Thread(() => Die(how), 8 << 20) { Name = "victim" };
        thread.Start();
        thread.Join();
    }

    static void Die(string how)
    {
        Console.WriteLine(Parking.gettid());
        switch (how)
        {
            case "unhandled":
                Wrap();
                break;
            case "null":
                Scenes.Sink += Scenes.LengthOfNothing();
                break;
            case "failfast":
                Environment.FailFast("the books do not balance");
                break;
            case "overflow":
                Scenes.Sink += Even(0);
                break;
            case "memory":
                Hoard();
                break;
            case "native":
                Scenes.Sink += (int)strlen(8);
                break;
            case "wild":
                Scenes.Sink += ReadWild();
                break;
            case "assert":
                Trace.Assert(how == "", "the assertion");
                break;
            case "handler":
                FailInHandler();
                break;
            case "abort":
                abort();
                break;
        }
    }

    static void FailInHandler()
    {
        try
        {
            Scenes.Throw("the last straw");
        }
        catch (InvalidOperationException error)
        {
            Environment.FailFast("giving up", error);
        }
    }

    // Long and not optimised, since lldb searches all that comes before a fault for the pointer's origin.
    [MethodImpl(MethodImplOptions.NoInlining)]
    static unsafe int ReadWild()
    {
        long[] a = [0];
        long place = 0x12345678000 + a[a[a[a[a[a[a[a[a[a[a[a[a[a[a[a[a[a[a[a[a[a[a[a[0]]]]]]]]]]]]]]]]]]]]]]]];
        return *(int*)place;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int Even(int depth) => Odd(depth + 1) + 1;

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int Odd(int depth) => Even(depth + 1) + 1;

    static void Hoard()
    {
        var hoard = new List<byte[]>();
        while (true)
            hoard.Add(new byte[8 << 20]);
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Wrap()
    {
        try
        {
            Scenes.Throw("the cause");
        }
        catch (InvalidOperationException cause)
        {
            throw new ArgumentException("the effect", cause);
        }
    }

    static async Task FailLater()
    {
        await Task.Yield();
        Scenes.Throw("later");
    }

    static async Task AwaitFailure() => await FailLater();

    static Exception Catch(Action action)
    {
        try
        {
            action();
        }
        catch (Exception error)
        {
            return error;
        }
        throw new UnreachableException();
    }

    static JsonObject Describe(Exception error)
    {
        var handle = GCHandle.Alloc(error);
        Kept.Add(handle);
        IEnumerable<Exception> inner = error is AggregateException all ? all.InnerExceptions : error.InnerException is { } one ? [one] : [];
        return new JsonObject
        {
            ["handle"] = (long)GCHandle.ToIntPtr(handle),
            ["type"] = error.GetType().FullName,
            ["message"] = error is AggregateException ? null : error.Message,
            ["hresult"] = error.HResult,
            ["frames"] = Parking.Frames(new StackTrace(error, true)),
            ["inner"] = new JsonArray([.. inner.Select(Describe)]),
        };
    }

    public static JsonObject Samples() => new()
    {
        ["wrapped"] = Describe(Catch(Wrap)),
        ["null"] = Describe(Catch(() => Scenes.Sink += Scenes.LengthOfNothing())),
        ["dynamic"] = Describe(Catch(Scenes.Emit(typeof(Scenes).GetMethod("ThrowPlainly")!))),
        ["async"] = Describe(Catch(() => AwaitFailure().GetAwaiter().GetResult())),
        ["aggregate"] = Describe(new AggregateException(Catch(Wrap), new TimeoutException("never thrown\n\u001b[2J"))),
    };
}
