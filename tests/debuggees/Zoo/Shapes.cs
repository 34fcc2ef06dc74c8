using System.Runtime.CompilerServices;
using static System.Runtime.CompilerServices.MethodImplOptions;

namespace Zoo;

// Every shape that a type or method name can take.

public interface IAnimal
{
    int Legs();
}

public abstract class Animal : IAnimal
{
    public abstract int Legs();

    public virtual string Sound() => "...";

    public override string ToString() => Sound();
}

public sealed class Cat : Animal
{
    public override int Legs() => 4;

    public override string Sound() => "miaow";

    public int NeverCalled() => 9;
}

public struct Bird : IAnimal
{
    public int Wings;

    [MethodImpl(NoInlining)]
    public readonly int Legs() => 2 + Wings;
}

public enum Diet : byte
{
    Plants,
    Meat,
}

public class Cage<T>
{
    [MethodImpl(NoInlining)]
    public int Hold(T item, List<T> others) => others.Count;

    [MethodImpl(NoInlining)]
    public static int Swap<TOther>(T item, TOther other, TOther[] more) => more.Length;

    public class Door<TKey> where TKey : notnull
    {
        [MethodImpl(NoInlining)]
        public int Open(T item, TKey key, Dictionary<TKey, T[]>? keys) => keys?.Count ?? 0;
    }
}

public class Aviary : Cage<Bird>;

public static class NeverLoaded
{
    public static int Overloaded(int value) => value;

    public static int Overloaded(string value) => value.Length;
}

public static class Outer
{
    public static class Middle
    {
        public class Inner
        {
            [MethodImpl(NoInlining)]
            public static int Deep(Inner? inner, Diet diet) => (int)diet;
        }
    }
}

public static unsafe class Signatures
{
    [MethodImpl(NoInlining)]
    public static int Primitives(bool a, char b, sbyte c, byte d, short e, ushort f, int g, uint h, long i, ulong j,
        float k, double l, nint m, nuint n, string o, object p) => g;

    [MethodImpl(NoInlining)]
    public static int Indirect(ref int a, out string b, in Guid c, byte* d, void** e, delegate*<int, string, long> f)
    {
        b = "";
        return a;
    }

    [MethodImpl(NoInlining)]
    public static int Arrays(int[] a, string[,] b, Cat[][] c, int?[,,]? d) => a.Length;

    [MethodImpl(NoInlining)]
    public static int Generic<T>(T value, Span<T> span) => span.Length;

    [MethodImpl(NoInlining)]
    public static int Größe(int 値) => 値 + 1;

    public static void RunAll()
    {
        int number = 1;
        Primitives(true, 'x', 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, "", "");
        Indirect(ref number, out _, Guid.Empty, null, null, null);
        Arrays([], new string[1, 1], [], null);
        Generic(1, []);
        Generic("", []);
        Generic(Diet.Meat, []);
        Generic(new KeyValuePair<Bird, (int, string)>(), []);
        Größe(1);
        new Cage<int>().Hold(1, []);
        new Cage<string>().Hold("", []);
        new Aviary().Hold(new Bird(), []);
        Cage<long>.Swap(1, "", []);
        Cage<Cat>.Swap(new Cat(), 1.0, []);
        new Cage<Bird>.Door<Guid>().Open(new Bird(), Guid.Empty, null);
        Outer.Middle.Inner.Deep(null, Diet.Plants);
        foreach (var animal in new IAnimal[] { new Cat(), new Bird(), new Cat() })
            number += animal.Legs() + animal.ToString()!.Length;
    }
}
