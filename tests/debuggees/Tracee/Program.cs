// Causes one of every kind of compilation, and prints what it saw of them as its last line.
// With the argument "wait" it first reports, and waits until a file "go" appears in its folder.
using System.Diagnostics;
using System.Runtime;
using System.Runtime.CompilerServices;
using System.Text.Json.Nodes;

namespace Tracee;

public static class Program
{
    static readonly JsonObject Stacks = [];

    public static int Main(string[] args)
    {
        if (args.Contains("wait"))
        {
            File.Exists("go");
            WaitForQuietJit();
            Console.WriteLine($$"""{"version":"{{Environment.Version}}"}""");
            while (!File.Exists("go"))
                Thread.Sleep(20);
        }
        if (args.Contains("crash"))
            Scenes.Crash();
        var report = new JsonObject { ["pid"] = Environment.ProcessId, ["stacks"] = Stacks, ["timed"] = Scenes.Time() };
        Scenes.Generics();
        Scenes.Callers();
        Scenes.Recurse(1100);
        report["sum"] = Scenes.Crowd() + Scenes.Tiers() + Transients.DynamicMethods() + Transients.Plugins();
        Console.WriteLine(report.ToJsonString());
        WaitForQuietJit();
        return 7;
    }

    /// <summary>Notes the stack above the caller, which is on its first call.</summary>
    [MethodImpl(MethodImplOptions.NoInlining)]
    public static void Witness([CallerMemberName] string label = "")
    {
        var frames = new StackTrace(2, true).GetFrames().Select(frame => new JsonArray(frame.GetMethod()!.Name, frame.GetFileLineNumber()));
        Stacks[label] = new JsonArray([.. frames]);
    }

    // Methods are promoted 100 ms after the last new one was called.
    [MethodImpl(MethodImplOptions.AggressiveOptimization)]
    public static void WaitForQuietJit()
    {
        for (long seen = -1, rounds = 0; rounds < 3; Thread.Sleep(120))
        {
            long count = JitInfo.GetCompiledMethodCount();
            rounds = count == seen ? rounds + 1 : 0;
            seen = count;
        }
    }
}
