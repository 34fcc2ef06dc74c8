using System.Diagnostics;
using System.Runtime.CompilerServices;
using System.Runtime.Loader;
using System.Text;

namespace Breaks;

/// <summary>Plays the scenes that its arguments name, and counts for itself what a breakpoint should count.</summary>
public static class Program
{
    static readonly Dictionary<string, int> counts = [];

    public static void Main(string[] scenes)
    {
        Console.WriteLine($$"""{"pid": {{Environment.ProcessId}}, "version": "{{Environment.Version}}"}""");
        foreach (string scene in scenes)
        {
            if (scene != "listen")
                Play(scene);
            while (scene == "listen" && Console.ReadLine() is { } line and not "exit")
            {
                foreach (string each in line.Split(' '))
                    Play(each);
                Report();
            }
        }
        Report();
    }

    static void Report()
    {
        var report = new StringBuilder("{\"counts\": {");
        foreach (var (name, count) in counts)
            report.Append('"').Append(name).Append("\": ").Append(count).Append(", ");
        Console.WriteLine(report.Append("\"\": 0}}").ToString());
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static void Count(string name)
    {
        lock (counts)
            counts[name] = counts.GetValueOrDefault(name) + 1;
    }

    /// <summary>The test stops here.</summary>
    [MethodImpl(MethodImplOptions.NoInlining)]
    public static void Done() => Count("Done");

    static void Play(string scene)
    {
        switch (scene.Split('='))
        {
            case ["done"]: Done(); break;
            case ["reset"]: counts.Clear(); break;
            case ["tiers"]: Calls.TierUp(); break;
            case ["shapes"]: Calls.Shapes(); break;
            case ["threads", var collections]: Calls.Threads(int.Parse(collections)); break;
            case ["inline"]: Calls.Inline(); break;
            case ["async"]: Calls.Async().Wait(); break;
            case ["lines"]: Lines.Run(); break;
            case ["throws"]: Throws.Run(); break;
            case ["spawn"]: Process.Start("/bin/true").WaitForExit(); break;
            case ["signals"]: Disturbances.Signals(); break;
            case ["children"]: Disturbances.Children(); break;
            case ["names"]: Names.Run(); break;
            case ["loop"]: Names.Loop(); break;
            case ["load", var path, var inner]: PlayInCopy(path, inner, false); break;
            case ["unload", var path, var inner]: AwaitUnloading(PlayInCopy(path, inner, true)); break;
            default: throw new ArgumentException(scene);
        }
    }

    public static Dictionary<string, int> PlayAsCopy(string scenes)
    {
        foreach (string scene in scenes.Split(','))
            Play(scene);
        return counts;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static WeakReference PlayInCopy(string path, string scene, bool isCollectible)
    {
        var context = new AssemblyLoadContext(null, isCollectible);
        Type program = context.LoadFromAssemblyPath(path).GetType("Breaks.Program")!;
        var play = program.GetMethod(nameof(PlayAsCopy))!.CreateDelegate<Func<string, Dictionary<string, int>>>();
        foreach (var (name, count) in play(scene))
            counts[name] = counts.GetValueOrDefault(name) + count;
        if (isCollectible)
            context.Unload();
        return new WeakReference(context, trackResurrection: true);
    }

    // The runtime frees the code a few collections after the context.
    static void AwaitUnloading(WeakReference context)
    {
        for (int more = 4; more > 0; more -= context.IsAlive ? 0 : 1)
        {
            GC.Collect();
            GC.WaitForPendingFinalizers();
        }
    }
}
