using System.Collections.Concurrent;
using System.Reflection;
using System.Reflection.Emit;
using System.Runtime.InteropServices;
using System.Text;

namespace Objects;

/// <summary>The values that the report describes, by name.</summary>
public static class Samples
{
    public static readonly Dictionary<string, object> All = [];
    public static readonly Dictionary<string, Delegate> Delegates = [];
    public static readonly List<Exception> Exceptions = [];
    public static readonly Customer Customer = new("Ada");
    public static readonly int[] Many = [.. Enumerable.Range(0, 250)];
    public static readonly string LongText = string.Concat(Enumerable.Range(0, 20_000).Select(i => $"{i:d5}"));
    public static object? Chain;

    public static void Make()
    {
        All["numbers"] = new Numbers();
        All["familiar"] = new Familiar();
        All["layouts"] = new Layouts();
        All["shared"] = new Derived<string, Customer?>("key", null);
        All["unshared"] = new Derived<short, double>(5, 2.5);
        All["anonymous"] = new { Name = "anonymous", Pair = (1, "two") };
        All["emitted"] = Emit(AssemblyBuilderAccess.Run, "Lasting");
        All["collectible"] = Emit(AssemblyBuilderAccess.RunAndCollect, "Passing");
        All["box"] = -1.25f;
        All["string"] = "a string";
        var random = new Random(1);
        All["dates"] = Enumerable.Range(0, 100).Select(_ => new DateTime(random.NextInt64(DateTime.MaxValue.Ticks))).ToArray();
        All["decimals"] = Enumerable.Range(0, 100).Select(i => new decimal(random.Next(), random.Next(i % 2 * 99999), random.Next(i % 3 / 2 * 99999), i % 5 == 0, (byte)(i % 29))).ToArray();
        All["flags"] = Enumerable.Range(0, 100).Select(i => (FileAttributes)(1 << (i % 20) | i / 4)).ToArray();
        MakeArrays();
        MakeCollections();
        MakeDelegates();
        MakeExceptions();
        for (int i = 0; i < 5; i++)
            Customer.Orders.Add(new Order(100 + i) { Customer = Customer });
        Customer.Changed += Static;
        Customer.Changed += Customer.Change;
        for (int i = 0; i < 100; i++)
            Chain = new[] { new Labelled<Labelled<object?>>(0, new(0, Chain, ""), "") };
    }

    static void MakeArrays()
    {
        All["empty array"] = Array.Empty<Guid>();
        All["references"] = new object?[] { "text", null, 1, new Point(1, 2), new int[] { 1, 2 } };
        All["structs"] = new Labelled<string>[] { new(1, "a", "b"), new(2, "c", "d") };
        All["triples"] = new Triple[] { new(1, 2, 3), new(4, 5, 6), new(7, 8, 9) };
        All["optionals"] = new short?[] { 1, null, -1 };
        All["colours"] = new[] { Colour.Blue, Colour.Red };
        All["jagged"] = new[] { new nint[] { -1 }, [] };
        All["of grids"] = new[] { new nuint[1, 1] };
        All["grid"] = new[,] { { "a", "b", "c" }, { "d", "e", "f" } };
        var cube = Array.CreateInstance(typeof(Point), [2, 1, 3], [-1, 5, 10]);
        for (int i = 0; i < 6; i++)
            cube.SetValue(new Point(i, -i), i / 3 - 1, 5, 10 + i % 3);
        All["cube"] = cube;
        var shifted = Array.CreateInstance(typeof(long), [3], [7]);
        shifted.SetValue(80L, 8);
        All["shifted"] = shifted;
    }

    static void MakeCollections()
    {
        var list = new List<Point> { new(1, 2), new(3, 4), new(5, 6) };
        list.RemoveAt(0);
        All["list"] = list;
        All["shelf"] = new Shelf { "first", "second" };
        var words = Enumerable.Range(0, 20).ToDictionary(i => $"key {i}", i => i);
        words.Remove("key 0");
        words.Remove("key 7");
        words.Remove("key 19");
        words["a.b[c]d"] = -1;
        All["dictionary"] = words;
        All["by number"] = new Dictionary<long, Labelled<string>> { [-5] = new(1, "minus", "five"), [16] = new(2, "plus", "sixteen") };
        All["by enum"] = new Dictionary<Colour, string> { [Colour.Blue] = "sky" };
        All["by struct"] = new Dictionary<Point, string?> { [new(1, 2)] = null };
        All["empty dictionary"] = new Dictionary<int, int>();
        var set = Enumerable.Range(0, 10).ToHashSet();
        set.ExceptWith([0, 4, 9]);
        All["set"] = set;
        var queue = new Queue<int>([1, 2, 3, 4]);
        queue.Enqueue(queue.Dequeue() + 10);
        queue.Enqueue(queue.Dequeue() + 10);
        All["queue"] = queue;
        All["empty queue"] = new Queue<string>();
        var stack = new Stack<string>(["bottom", "top", "popped"]);
        stack.Pop();
        All["stack"] = stack;
        var concurrent = new ConcurrentDictionary<string, Point>(Enumerable.Range(0, 60).Select(i => KeyValuePair.Create($"c{i}", new Point(i, i))));
        concurrent.TryRemove("c3", out _);
        All["concurrent"] = concurrent;
        var builder = new StringBuilder(4);
        for (int i = 0; i < 30; i++)
            builder.Append(i).Append(' ');
        All["builder"] = builder.Insert(5, "inserted").Remove(40, 3);
    }

    static object Emit(AssemblyBuilderAccess access, string name)
    {
        var builder = AssemblyBuilder.DefineDynamicAssembly(new(name), access).DefineDynamicModule(name).DefineType($"Emitted.{name}", TypeAttributes.Public);
        builder.DefineField("Pair", typeof(Labelled<string>), FieldAttributes.Public);
        builder.DefineField("Day", typeof(DayOfWeek), FieldAttributes.Public);
        builder.DefineField("Shared", typeof(string), FieldAttributes.Public | FieldAttributes.Static);
        builder.DefineField("Count", typeof(int), FieldAttributes.Public | FieldAttributes.Static);
        builder.DefineField("Mine", typeof(string), FieldAttributes.Public | FieldAttributes.Static)
            .SetCustomAttribute(new(typeof(ThreadStaticAttribute).GetConstructor([])!, []));
        var type = builder.CreateType();
        var made = Activator.CreateInstance(type)!;
        type.GetField("Pair")!.SetValue(made, new Labelled<string>(1, name, "emitted"));
        type.GetField("Day")!.SetValue(made, DayOfWeek.Friday);
        type.GetField("Shared")!.SetValue(null, $"shared by {name}");
        type.GetField("Count")!.SetValue(null, name.Length);
        type.GetField("Mine")!.SetValue(null, $"mine in {name}");
        return made;
    }

    static void Static() { }

    static void NeverCalled() { }

    static T Generic<T>(T value) => value;

    static int Extension(this string text) => text.Length;

    static void MakeDelegates()
    {
        Action called = Static;
        called();
        Delegates["static"] = called;
        Delegates["not compiled"] = new Action(NeverCalled);
        Delegates["instance"] = new Func<string>(Customer.Greet);
        Delegates["virtual"] = new Func<string?>(((object)new Version(1, 2)).ToString);
        Delegates["of a struct"] = new Func<string>(new Point(1, 2).ToString);
        int captured = 3;
        Delegates["lambda"] = () => captured;
        Delegates["generic"] = new Func<int, int>(Generic);
        Delegates["shared generic"] = new Func<string, string>(Generic);
        Delegates["of a generic type"] = new Action<string>(new List<string>().Add);
        Delegates["intrinsic"] = new Func<double, double>(Math.Cbrt);
        Delegates["closed static"] = new Func<int>("text".Extension);
        Delegates["open"] = typeof(Customer).GetMethod("Greet")!.CreateDelegate<Func<Customer, string>>();
        Delegates["open virtual"] = typeof(object).GetMethod("ToString")!.CreateDelegate<Func<object, string>>();
        Delegates["open interface"] = typeof(IDisposable).GetMethod("Dispose")!.CreateDelegate<Action<IDisposable>>();
        var dynamic = new DynamicMethod("Dynamic", null, null);
        dynamic.GetILGenerator().Emit(OpCodes.Ret);
        Delegates["dynamic"] = dynamic.CreateDelegate<Action>();
        Action three = called + Customer.Change + NeverCalled;
        Delegates["multicast"] = three;
        Delegates["longer multicast"] = three + Static;
        Delegates["native"] = Marshal.GetDelegateForFunctionPointer<Action>(NativeCode);
    }

    public static nint NativeCode => NativeLibrary.GetExport(NativeLibrary.GetMainProgramHandle(), "getpid");

    static void MakeExceptions()
    {
        Exceptions.Add(new TimeoutException("never thrown"));
        Catch(() => throw new SampleException<int>("line one\nline two"));
        Catch(() => _ = Failing.Before);
    }

    static void Catch(Action action)
    {
        try
        {
            action();
        }
        catch (Exception exception)
        {
            Exceptions.Add(exception);
        }
    }
}

public class SampleException<T>(string message) : InvalidOperationException(message);
