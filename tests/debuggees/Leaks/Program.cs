using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Text.Json.Nodes;

namespace Leaks;

/// <summary>Holds objects in known ways, reports on one line, then plants the leaks that standard input names.</summary>
public static class Program
{
    static readonly JsonObject Handles = [];

    public static void Main()
    {
        var report = new JsonObject { ["version"] = Environment.Version.ToString(), ["handles"] = Handles, ["web"] = Web.Build() };
        OnOwnThread(Holds.Build);
        GC.Collect();
        GC.WaitForPendingFinalizers();
        GC.Collect();
        OnOwnThread(Holds.AddGarbage);
        report["locker"] = Holds.Lock();
        Console.WriteLine(report.ToJsonString());
        while (Console.ReadLine() is { } line)
        {
            OnOwnThread(() => Plants.Add(line));
            GC.Collect();
            GC.WaitForPendingFinalizers();
            GC.Collect();
            Console.WriteLine("planted");
        }
    }

    // Nothing is left in a frame of a thread that has ended.
    public static void OnOwnThread(Action action)
    {
        var thread = new Thread(() => action());
        thread.Start();
        thread.Join();
    }

    // A weak handle tells the tests where the object is, and keeps nothing alive.
    public static T Known<T>(string name, T value) where T : class
    {
        Handles[name] = (long)GCHandle.ToIntPtr(GCHandle.Alloc(value, GCHandleType.Weak));
        return value;
    }
}

public sealed class Link
{
    public Link? Next;
    public object? Load;
}

public sealed class Item;

public sealed class Guarded
{
    ~Guarded() => GC.KeepAlive(this);
}

public record struct Slot(int Number, object Content);

public static class Shelf<T>
{
    public static object? Top;
}

public static class Holds
{
    public const int ChainLength = 50_000;

    static Link? Chain;
    static Link? Near;
    static Link? Far;
    static Slot[,]? Grid;
    static object? Key;
    static object? Twice;
    static object? Again;
    static object[]? Held;
    static Item[]? Items;
    static Link? ItemList;
    static string[]? Texts;
    static readonly ConditionalWeakTable<object, object> Attached = [];
    static readonly object Gate = new();

    [ThreadStatic]
    static object? PerThread;

    public static void Build()
    {
        Chain = new Link { Load = Program.Known("deep", new object()) };
        for (int i = 1; i < ChainLength; i++)
            Chain = new Link { Next = Chain };

        var shared = Program.Known("shared", new byte[3000]);
        Near = Program.Known("near", new Link { Load = shared, Next = new Link { Next = new Link { Load = shared } } });
        Far = new Link { Next = new Link { Next = new Link { Load = shared } } };

        Twice = Again = new byte[2_000_000];
        Grid = new Slot[3, 4];
        Grid[2, 1] = new Slot(7, Program.Known("cell", new object()));
        Shelf<Guid>.Top = Program.Known("generic", new object());
        Key = Program.Known("key", new object());
        Attached.Add(Key, Program.Known("attached", new long[500]));

        Held = [Program.Known("kept-error", new TimeoutException()), Program.Known("kept-stream", new Guarded())];
        Items = [.. Enumerable.Range(0, 30).Select(_ => new Item())];
        for (int i = 0; i < 20; i++)
            ItemList = new Link { Next = ItemList, Load = new Item() };
        for (int i = 0; i < 10; i++)
            GCHandle.Alloc(new Item());

        // The long ones differ only beyond what a listing shows.
        Texts = [.. Enumerable.Range(0, 700).Select(i => i < 500 ? new string('d', 40) : new string('e', 5000) + i % 100)];
    }

    public static void AddGarbage()
    {
        var first = Program.Known("garbage", new Link { Load = Near!.Load });
        first.Next = new Link { Next = first, Load = new Item[] { new(), new(), new() } };
        Program.Known("lost-error", new TimeoutException());
        Program.Known("lost-stream", new Guarded());
    }

    public static int Lock()
    {
        PerThread = Program.Known("per-thread", new object());
        for (int i = 0; i < 3; i++)
            Monitor.Enter(Gate);
        Program.Known("gate", Gate);
        return Environment.CurrentManagedThreadId;
    }
}
