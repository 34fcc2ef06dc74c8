using System.Runtime;
using System.Text.Json.Nodes;

namespace Growth;

/// <summary>Makes code grow in each way that a service's does, and reports what it made and who holds it.</summary>
public static class Program
{
    public static void Main()
    {
        var report = new JsonObject { ["version"] = Environment.Version.ToString() };
        Tiers.Run();
        Plugins.Load();
        Emitted.MakeLasting();
        for (int round = 0; round < 5; round++)
        {
            GC.Collect();
            GC.WaitForPendingFinalizers();
        }
        if (Emitted.Collected.Concat(Plugins.Collected).Any(each => each.IsAlive))
            throw new InvalidOperationException("what was dropped is still alive");

        // No collection may follow, so that this garbage keeps its code.
        GC.TryStartNoGCRegion(64 << 20);
        Emitted.MakeGarbage();
        report["dynamic"] = Emitted.Report.ToJson();
        report["collectible"] = Plugins.Report.ToJson();
        Console.WriteLine(report.ToJsonString());
        while (Console.ReadLine() is { } line)
        {
            WaitForQuietJit();
            Console.WriteLine(line);
        }
    }

    /// <summary>Returns once the background compiler has done nothing for longer than its own delay.</summary>
    public static void WaitForQuietJit()
    {
        long seen;
        do
        {
            seen = JitInfo.GetCompiledMethodCount();
            Thread.Sleep(250);
        } while (seen != JitInfo.GetCompiledMethodCount());
    }
}

/// <summary>For each group, how many of its members each static field holds.</summary>
public sealed class Ledger
{
    public const string Nothing = "nothing";
    readonly JsonObject _groups = [];

    public void Add(string group, string holder)
    {
        JsonNode holders = _groups[group] ??= new JsonObject();
        holders[holder] = ((int?)holders[holder] ?? 0) + 1;
    }

    public JsonNode ToJson() => _groups;
}
