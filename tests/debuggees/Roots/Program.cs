using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Text.Json.Nodes;

namespace Roots;

/// <summary>Makes roots of every kind, prints a report on one line, then obeys commands from standard input.</summary>
public static class Program
{
    public static void Main()
    {
        Console.WriteLine(new JsonObject { ["version"] = Environment.Version.ToString() }.ToJsonString());
        while (Console.ReadLine() is { } line)
            Console.WriteLine(Obey(line.Split('=')).ToJsonString());
    }

    static JsonNode Obey(string[] command) => command[0] switch
    {
        "handles" => Handles.Make(int.Parse(command[1])),
        "finalizers" => Finalizers.Make(),
        "scenes" => Scenes.Start(),
        "stubs" => Scenes.StartInStubs(),
        "spin" => Spinners.Start(),
        "hold" => Spinners.Hold(),
        "crowd" => Scenes.Crowd(int.Parse(command[1])),
        "witnesses" => Witnesses.Handles(),
        "collect" => Witnesses.Survivors(),
        _ => throw new ArgumentException(command[0]),
    };
}

public sealed class Witness
{
    public long Value = 1;
}

/// <summary>Objects that only a weak handle and the root under test refer to, so that a GC tells whether it is one.</summary>
public static class Witnesses
{
    static readonly Dictionary<string, GCHandle> All = [];

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static T Watch<T>(string name, T value) where T : class
    {
        lock (All)
            All.Add($"{Thread.CurrentThread.Name}: {name}", GCHandle.Alloc(value, GCHandleType.Weak));
        return value;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static Witness New(string name) => Watch(name, new Witness());

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static void Use(object? value) => GC.KeepAlive(value);

    public static JsonObject Handles() => new(All.Select(each => KeyValuePair.Create(each.Key, (JsonNode?)(long)GCHandle.ToIntPtr(each.Value))));

    public static JsonArray Survivors()
    {
        GC.Collect(2, GCCollectionMode.Forced, blocking: true, compacting: true);
        return [.. All.Where(each => each.Value.Target != null).Select(each => (JsonNode)each.Key)];
    }
}
