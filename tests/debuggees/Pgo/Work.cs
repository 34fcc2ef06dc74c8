using System.Runtime.CompilerServices;
using static System.Runtime.CompilerServices.MethodImplOptions;

namespace Pgo;

public enum Tag : byte { None }
public interface IShape { int Area(); }
public abstract class Shape : IShape
{
    public abstract int Area();
    public virtual int Corners() => 0;
}
public class Circle : Shape { public override int Area() => 3; }
public class Square : Shape
{
    public override int Area() => 4;
    public override int Corners() => 4;
}
public class Triangle : Shape
{
    public override int Area() => 5;
    public override int Corners() => 3;
}
public class Box<T> : Shape
{
    public class Lid<U> : Shape { public override int Area() => 7; }
    public override int Area() => 6;
}

/// <summary>The tests find lines by the comments at their ends.</summary>
public static class Work
{
    public static int Sink;

    [MethodImpl(NoInlining)]
    public static int Dominated(IShape shape) => shape.Area(); // dominated

    [MethodImpl(NoInlining)]
    public static int Mixed(Shape shape) => shape.Corners(); // mixed

    [MethodImpl(NoInlining)]
    public static int Exotic(object item) => item.GetHashCode();

    // Called less often than its tables have slots, so they hold every call.
    [MethodImpl(NoInlining)]
    public static int Few(Shape shape, IShape face, Func<int> function, object item)
    {
        int sum = shape.Corners(); // few virtual
        sum += face.Area(); // few interface
        sum += function(); // few delegate
        return sum + (item is Shape ? 1 : 0); // few cast
    }

    [MethodImpl(NoInlining)]
    public static int Unloadable(object item) => item.GetHashCode();

    // Its length is sampled in the framework's own code.
    [MethodImpl(NoInlining)]
    public static bool Same(ReadOnlySpan<Tag> left, ReadOnlySpan<Tag> right) => left.SequenceEqual(right);

    [MethodImpl(NoInlining)]
    public static int Hotter(Shape shape, int number) => number < 0 ? 0 : shape.Corners();

    [MethodImpl(NoInlining)]
    public static void Branches(int number)
    {
        if (number % 4 == 0)
            Sink += 1; // quarter
        else
            Sink += 2; // rest
        for (int i = 0; i < 2; i++)
        {
            if (number % 10 == 0)
                Sink += 3; // tenth of a loop
        }
        switch (number % 5)
        {
            case 0:
                Sink += 4; // fifth
                break;
            case 1:
            case 2:
                Sink += 5; // two fifths
                break;
            case 3:
                return; // early
        }
        if (number < 0)
            throw new ArgumentException("negative"); // never
        Sink += 6; // end
    }

    [MethodImpl(NoInlining)]
    public static void Guarded(int number)
    {
        try
        {
            if (number % 8 == 0)
                Sink += 1; // eighth in try
            if (number % 1000 == 0)
                throw new InvalidOperationException(); // thrown
        }
        catch (InvalidOperationException)
        {
            Sink += 2; // caught
        }
        finally
        {
            if (number % 2 == 0)
                Sink += 3; // half in finally
        }
        Sink += 4; // after finally
    }

    [MethodImpl(NoInlining)]
    public static void Filtered(int number)
    {
        try
        {
            try
            {
                Fail(number % 1000 == 0);
            }
            catch (InvalidOperationException) when (number % 2000 == 0)
            {
                Sink += 1; // filtered
            }
        }
        catch (InvalidOperationException)
        {
            Sink += 2; // passed on
        }
        Sink += 3; // after filter
    }

    static void Fail(bool fails)
    {
        if (fails)
            throw new InvalidOperationException();
    }

    [MethodImpl(NoInlining)]
    public static int Generic<T>(T item, int number) => number % 2 == 0 ? 1 : item!.GetHashCode();

    [MethodImpl(NoInlining)]
    public static int Overloaded(int number) => number % 2 == 0 ? Sink : 0;

    [MethodImpl(NoInlining)]
    public static unsafe int Overloaded(ref List<int[]> list, int[,]? grid, delegate*<int, void> call, in long wide, Box<int>.Lid<string>? lid) =>
        grid == null ? Sink : list.Count;

    [MethodImpl(NoInlining)]
    public static int Plugged(IShape shape, int number) => number % 2 == 0 ? shape.Area() : 0;

    [MethodImpl(NoInlining)]
    public static int NeverCalled(IShape shape) => shape.Area();

    // Optimised at once, so that it is never replaced in the middle of its loop.
    [MethodImpl(AggressiveOptimization)]
    public static unsafe void Run(int rounds)
    {
        Shape circle = new Circle(), square = new Square(), triangle = new Triangle();
        object[] exotic = [new Box<int>.Lid<List<string>>(), new Box<Circle[]>(), new int[1, 1], new Circle[1]];
        Func<int> area = circle.Area, corners = square.Corners;
        var tags = new Tag[24];
        List<int[]> list = [];
        var random = new Random(1);
        for (int i = 0; i < rounds; i++)
        {
            // The runtime samples at regular steps, which a regular pattern could fall in with.
            int chance = random.Next(120);
            Dominated(chance < 117 ? circle : square);
            Mixed(chance < 40 ? circle : chance < 80 ? square : triangle);
            Exotic(exotic[chance % 4]);
            Hotter(chance < 40 ? circle : chance < 80 ? square : triangle, i);
            if (i < 20)
            {
                Few(i < 10 ? circle : i < 16 ? square : triangle, i < 19 ? square : circle, i < 5 ? area : corners, i < 12 ? "text" : circle);
                Same(tags.AsSpan(0, i < 15 ? 24 : 0), tags.AsSpan(0, i < 15 ? 24 : 0));
            }
            Filtered(i);
            Branches(i);
            Guarded(i);
            Generic(i, i);
            Generic("text", i);
            Overloaded(i);
            Overloaded(ref list, null, null, 0, null);
        }
        Upsets.Run();
    }

    [MethodImpl(AggressiveOptimization)]
    public static void RunPlugged(int rounds)
    {
        var circle = new Circle();
        for (int i = 0; i < rounds; i++)
            Plugged(circle, i);
    }
}
