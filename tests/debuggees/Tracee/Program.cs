// Causes one of every kind of compilation, and prints what it saw of them as its last line.
// With the argument "wait" it first reports, and waits for a byte on standard input before it begins and ends.
using System.Diagnostics;
using System.Reflection;
using System.Runtime;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Text;
using System.Text.Json.Nodes;

namespace Tracee;

public static class Program
{
    static readonly JsonObject Stacks = [];

    public static int Main(string[] args)
    {
        if (args.Contains("wait"))
            ReportAndWait();
        if (args.Contains("crash"))
            Scenes.Crash();
        if (args.Contains("child"))
            Process.Start("/bin/true").WaitForExit();
        var report = new JsonObject { ["pid"] = Environment.ProcessId, ["stacks"] = Stacks, ["timed"] = Scenes.Time() };
        Scenes.Generics();
        Scenes.Callers();
        Scenes.Recurse(1100);
        report["sum"] = Scenes.Crowd() + Scenes.Tiers() + Transients.DynamicMethods() + Transients.Plugins();
        Console.WriteLine(report.ToJsonString());
        WaitForQuietJit();
        if (args.Contains("wait"))
            read(0, new byte[1], 1);
        return 7;
    }

    [DllImport("libc")]
    static extern nint read(int file, byte[] bytes, nint count);

    [DllImport("libc")]
    static extern nint write(int file, byte[] bytes, nint count);

    // Nothing is compiled from the report until the byte comes.
    static void ReportAndWait()
    {
        var line = Encoding.UTF8.GetBytes($$"""{"version":"{{Environment.Version}}"}""" + "\n");
        read(0, line, 0);
        write(1, line, 0);
        WaitForQuietJit();
        write(1, line, line.Length);
        read(0, line, 1);
    }

    /// <summary>Notes the stack above the caller, which is on its first call.</summary>
    [MethodImpl(MethodImplOptions.NoInlining)]
    public static void Witness([CallerMemberName] string label = "")
    {
        var frames = new StackTrace(2, true).GetFrames()
            .Where(frame => !frame.GetMethod()!.Attributes.HasFlag(MethodAttributes.PinvokeImpl))
            .Select(frame => new JsonArray(frame.GetMethod()!.Name, frame.GetFileLineNumber()));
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
