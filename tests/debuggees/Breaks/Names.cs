using System.Runtime.CompilerServices;
using static System.Runtime.CompilerServices.MethodImplOptions;
using static Breaks.Program;

namespace Breaks;

/// <summary>Methods that the compiler renames, and a constructor whose lines lie around others.</summary>
public class Names : IShape, IComparable<int>, IDisposable
{
    readonly int size = Environment.ProcessId;

    [MethodImpl(NoInlining)]
    int IShape.Area()
    {
        Count("Names.Area");
        return size;
    }

    // between two methods
    [MethodImpl(NoInlining)]
    int IComparable<int>.CompareTo(int other)
    {
        Count("Names.System.IComparable<int>.CompareTo");
        return 0;
    }

    [MethodImpl(NoInlining)]
    public void Dispose() => Count("Names.Dispose");

    [MethodImpl(NoInlining)]
    void IDisposable.Dispose() => Dispose();

    // before the constructor
    public Names()
    {
        Calls.Sum++;
        // inside the constructor
        Calls.Sum++;
    }

    public static void Run()
    {
        using var names = new Names();
        int shared = ((IShape)names).Area() + ((IComparable<int>)names).CompareTo(1);
        Local();
        new Action(Captures)();

        [MethodImpl(NoInlining)]
        static void Local() => Count("Names.Local");

        [MethodImpl(NoInlining)]
        void Captures() => Count(shared > 0 ? "Names.Captures" : "");
    }

    [MethodImpl(NoInlining)]
    public static void Loop()
    {
        for (int i = 0; i < 3; i++) // the loop's head
            Calls.Sum += i; // the loop's body
    }
}
