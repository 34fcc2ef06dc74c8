using System.Reflection;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Text.Json.Nodes;

namespace Heap;

public sealed class Node(Node? next)
{
    public readonly Node? Next = next;
    public long Weight;
}

public record struct Pair(long Before, string Left, long Between, object Right);

public sealed class Box<T>
{
    public T? Content;
    public object? Next;
}

/// <summary>Fills the heap, prints a report on one line, then obeys commands from standard input.</summary>
public static class Program
{
    const int Nodes = 5000;
    static readonly List<object> Kept = [];

    public static void Main()
    {
        var handles = new JsonObject();
        void Keep(string name, object value) => handles[name] = (long)GCHandle.ToIntPtr(GCHandle.Alloc(value));

        Node? chain = null;
        for (int i = 0; i < Nodes; i++)
            chain = new Node(chain) { Weight = i };
        Keep("gen2", chain!);
        Keep("pairs", Enumerable.Range(0, 100).Select(i => new Pair(-1, $"left {i}", -1, new object())).ToArray());
        Kept.Add(new Dictionary<string, List<int?[]>> { ["key"] = [[1, null]] });
        Kept.Add(new string[3, 4]);
        GC.Collect();
        GC.Collect();
        Keep("gen1", new Box<int>());
        GC.Collect(0);
        Keep("gen0", new Box<string>());
        Keep("large", new long[100_000]);
        Keep("pinned", GC.AllocateArray<byte>(1000, pinned: true));
        Keep("frozen", "a literal");
        Console.WriteLine(new JsonObject { ["version"] = Environment.Version.ToString(), ["handles"] = handles, ["nodes"] = Nodes }.ToJsonString());
        while (Console.ReadLine() is { } line)
            Console.WriteLine(Obey(line.Split('=')));
    }

    static string Obey(string[] command)
    {
        switch (command[0])
        {
            case "flat":
                AddFlat(int.Parse(command[1]));
                break;
            case "varied":
                AddVaried(int.Parse(command[1]));
                break;
            case "mark":
                return Mark();
            case "churn":
                new Thread(Churn) { IsBackground = true }.Start();
                break;
            case "sweep":
                new Thread(Sweep) { IsBackground = true }.Start();
                break;
            default:
                throw new ArgumentException(command[0]);
        }
        return "done";
    }

    // Weak handles to the far end of the middle array or chain, and to an object that nothing holds.
    static string Mark()
    {
        object deep = Kept[Kept.Count / 2] is object[] flat ? flat[^1] : Kept[Kept.Count / 2];
        while (deep is Link { Next: { } next })
            deep = next;
        return string.Join(' ', new[] { deep, new Box<byte>() }.Select(each => (long)GCHandle.ToIntPtr(GCHandle.Alloc(each, GCHandleType.Weak))));
    }

    static void AddFlat(int count)
    {
        for (; count > 0; count -= 10_000)
            Kept.Add(Enumerable.Range(0, 10_000).Select(i => i % 4 == 0 ? new string('x', i % 23 + 1) : (object)new Node(null)).ToArray());
    }

    // Thousands of types in no order, in chains of 100,000 objects.
    static void AddVaried(int count)
    {
        var module = AssemblyBuilder.DefineDynamicAssembly(new("Varied"), AssemblyBuilderAccess.Run).DefineDynamicModule("Varied");
        var types = Enumerable.Range(0, 3000).Select(i =>
        {
            var type = module.DefineType($"Varied.Type{i}", TypeAttributes.Public, typeof(Link));
            for (int field = 0; field < i % 5; field++)
                type.DefineField($"Field{field}", typeof(long), FieldAttributes.Public);
            return type.CreateType();
        }).ToArray();
        var chance = new Random(1);
        Link? last = null;
        for (int i = 1; i <= count; i++)
        {
            var link = (Link)RuntimeHelpers.GetUninitializedObject(types[chance.Next(types.Length)]);
            (link.Next, last) = (last, link);
            if (i % 100_000 != 0)
                continue;
            Kept.Add(last);
            last = null;
        }
    }

    // Background collections, each of which finds old chains dead that run across regions.
    static void Sweep()
    {
        while (true)
        {
            Link? last = null;
            for (int i = 0; i < 1_000_000; i++)
                last = new Link { Next = last };
            Kept[0] = last!;
            long before = GC.GetGCMemoryInfo(GCKind.Background).Index;
            GC.Collect(2, GCCollectionMode.Forced, blocking: false);
            for (int i = 0; i < 100 && GC.GetGCMemoryInfo(GCKind.Background).Index == before; i++)
                Thread.Sleep(1);
        }
    }

    static void Churn()
    {
        while (true)
        {
            for (int i = 0; i < 20_000; i++)
                Kept[0] = new Box<long> { Next = i % 2 == 0 ? Kept[1] : null };
            GC.Collect(2, GCCollectionMode.Forced, blocking: true, compacting: true);
            Thread.Sleep(1);
        }
    }
}

public class Link
{
    public Link? Next;
}
