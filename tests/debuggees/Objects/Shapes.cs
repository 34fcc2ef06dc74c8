using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

namespace Objects;

public enum Colour : byte { Red, Green, Blue = 200 }

public enum Signed : long { Least = long.MinValue, MinusOne = -1 }

[Flags]
public enum Access : short { Read = 1, Write = 2, Both = 3, Run = 8, Top = short.MinValue }

public record struct Point(int X, int Y);

public record struct Labelled<T>(byte Tag, T Content, string Label);

public record struct Triple(byte A, byte B, byte C);

[InlineArray(5)]
public struct Five<T> { T first; }

public unsafe struct Packet
{
    public short Before;
    public fixed int Words[3];
    public fixed char Letters[2];
    public byte After;
}

[StructLayout(LayoutKind.Explicit)]
public struct Overlay
{
    [FieldOffset(16)] public Labelled<string> Inner;
    [FieldOffset(0)] public long Whole;
    [FieldOffset(4)] public int High;
    [FieldOffset(0)] public double Real;
    [FieldOffset(8)] public string Text;
}

[StructLayout(LayoutKind.Sequential, Pack = 1)]
public record struct Packed(byte Small, long Large, short Middle);

public unsafe class Numbers
{
    public bool Yes = true, No;
    public char Letter = 'é', Nul, Half = '\ud800';
    public sbyte I1 = sbyte.MinValue;
    public byte U1 = byte.MaxValue;
    public short I2 = -2;
    public ushort U2 = ushort.MaxValue;
    public int I4 = int.MinValue;
    public uint U4 = uint.MaxValue;
    public long I8 = long.MinValue, Safe = (1L << 53) - 1, Unsafe = (1L << 53) + 1;
    public ulong U8 = ulong.MaxValue;
    public float R4 = 0.1f, Endless = float.NegativeInfinity;
    public double R8 = -1.5e300, NotANumber = double.NaN, MinusZero = -0.0, Tiny = double.Epsilon, Round = 3;
    public nint Native = -5;
    public nuint NativeUnsigned = 0x1234;
    public int* Pointer = (int*)0x5678;
    public delegate*<int, void> Function = (delegate*<int, void>)0x9abc;
    public volatile int Volatile = 7;
}

public class Familiar
{
    public Colour Named = Colour.Blue, Unnamed = (Colour)7;
    public Signed Least = Signed.Least, Negative = (Signed)(-7);
    public Access Several = Access.Both | Access.Run | Access.Top, None, Stray = Access.Read | (Access)64;
    public FileShare Foreign = FileShare.Read | FileShare.Delete;
    public DateTime Utc = new(2024, 2, 29, 23, 59, 58, 123, DateTimeKind.Utc), Local = new(1999, 12, 31, 1, 2, 3, DateTimeKind.Local);
    public DateTime First = DateTime.MinValue, Last = DateTime.MaxValue;
    public DateTimeOffset East = new(2000, 1, 1, 0, 10, 0, TimeSpan.FromMinutes(345)), West = new(2100, 2, 28, 23, 0, 0, TimeSpan.FromMinutes(-30));
    public TimeSpan Short = TimeSpan.FromSeconds(61), Backwards = TimeSpan.MinValue, Long = new(3, 4, 5, 6, 7);
    public Guid Id = new("f00dcafe-8001-fedc-ba98-0123456789ab");
    public decimal Price = 12.50m, Most = decimal.MaxValue, Smallest = -0.0000000000000000000000000001m, Zero = 0.00m;
    public int? Some = -3, Nothing;
    public Colour? SomeColour = Colour.Green;
    public Point? SomePoint = new Point(1, 2);
    public DateTime? SomeDay = new DateTime(1900, 3, 1);
    public object BoxedNumber = 42L, BoxedEnum = Access.Write, BoxedStruct = new Point(3, 4), BoxedDate = TimeSpan.FromDays(1);
    public string Plain = "plain", Empty = "", Awkward = "a\0b\n\"c\"\\ \u001b[31m \U0001F600 \udc00";
    public string? Missing;
}

public class Layouts
{
    public Five<int> Integers;
    public Five<string> Strings;
    public Five<Triple> Triples;
    public Five<Labelled<object>> Mixed;
    public Packet Packet;
    public Overlay Overlay = new() { Whole = 0x4009_21fb_5444_2d18, Text = "overlay", Inner = new(1, "content", "label") };
    public Packed Packed = new(1, -2, 3);

    public unsafe Layouts()
    {
        for (int i = 0; i < 5; i++)
        {
            Integers[i] = -i;
            Strings[i] = $"string {i}";
            Triples[i] = new((byte)i, (byte)(i + 10), (byte)(i + 20));
            Mixed[i] = new((byte)i, i, $"mixed {i}");
        }
        Packet = new() { Before = 1, After = 2 };
        (Packet.Words[0], Packet.Words[1], Packet.Words[2], Packet.Letters[0], Packet.Letters[1]) = (7, 8, 9, 'o', 'k');
    }
}

public class Base<T>(T inherited)
{
    readonly int hidden = 1;
    public T Inherited = inherited;
    public virtual int Hidden => hidden;
    public T ByGetter => Inherited;
}

/// <summary>Nothing makes the runtime load the exact types of its last fields, until they are reflected on.</summary>
public class Derived<TKey, TValue>(TKey key, TValue value) : Base<Labelled<TValue>>(new(1, value, "base"))
    where TKey : notnull
{
    public enum Mood { Calm, Cross }

    readonly int hidden = 2;
    public TKey Key = key;
    public Mood State = Mood.Cross;
    public KeyValuePair<TKey, Labelled<TValue[]>> Unused;
    public SortedDictionary<TKey, Uri[,]>[]? Unloaded;
    public override int Hidden => hidden;
}

public class Order(int id)
{
    public int Id { get; } = id;
    public Customer? Customer { get; set; }
    public int Twice => Id * 2;
}

public class Customer(string name)
{
    readonly List<Order> _orders = [];
    public List<Order> Orders => _orders;
    public event Action? Changed;

    public string Greet() => name;

    public void Change() => Changed?.Invoke();
}

public class Shelf : List<string>
{
    public string Title = "shelf";
}

public static class Cache<T>
{
    public static T? Item;
    public static int Hits;
    [ThreadStatic] public static T? Mine;
}

public static class Statics
{
    public static long Number = -9;
    public static Colour Colour = Colour.Green;
    public static string Text = "static";
    public static Labelled<string> Struct = new(2, "in a", "box");
    public static int? Optional = 4;
    public static Guid Id = new("00000000-0000-0000-0000-000000000001");

    public static decimal Property { get; set; } = 1.5m;

    public static ReadOnlySpan<byte> Data => [0xde, 0xad, 0xbe, 0xef, 1, 2, 3, 4, 5, 6, 7];

    public static class Nested
    {
        public static int Deep = 11;
    }
}

public static class PerThread
{
    [ThreadStatic] public static int Number;
    [ThreadStatic] public static string? Text;
    [ThreadStatic] public static Point Place;
}

/// <summary>Its thread statics are too large to lie in the runtime's own data of a thread.</summary>
public static class PerThreadWide
{
    [ThreadStatic] public static long A, B, C, D, E, F, G, H;
}

public static class Untouched
{
    public static string Text;

    static Untouched() => Text = "never";
}

public static class Failing
{
    public static int Before;

    static Failing()
    {
        Before = 1;
        throw new InvalidOperationException("in the class constructor");
    }
}

/// <summary>Its class constructor never ends, so its thread statics stay in flight.</summary>
public static class Stuck
{
    [ThreadStatic] public static string? Text;

    static Stuck()
    {
        Text = "in flight";
        Program.Ready.Release();
        Thread.Sleep(Timeout.Infinite);
    }
}
