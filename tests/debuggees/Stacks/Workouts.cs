using System.Diagnostics;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Runtime.Loader;

namespace Stacks;

/// <summary>Work for a debugger to step through, or to be disturbed by.</summary>
public static unsafe class Workouts
{
    static Action? _emitted;
    static AssemblyLoadContext? _context;
    static double _sum;
    static void* _mutex;

    interface IShape
    {
        int Corners();
    }

    sealed class Square : IShape
    {
        public int Corners() => 4;
    }

    sealed class Triangle : IShape
    {
        public int Corners() => 3;
    }

    struct Dot : IShape
    {
        public int Corners() => 0;
    }

    // The tests break on this function of libc, which the runtime does not call.
    [DllImport("libc")]
    static extern int getpgrp();

    [DllImport("libc", EntryPoint = "pthread_mutex_lock"), SuppressGCTransition]
    static extern int LockInCooperativeMode(void* mutex);

    [DllImport("libc", EntryPoint = "write"), SuppressGCTransition]
    static extern nint WriteInCooperativeMode(int file, byte* bytes, nint count);

    [DllImport("libc")]
    static extern int raise(int signal);

    [UnmanagedCallersOnly]
    static int Compare(int* left, int* right) => *left - *right;

    [MethodImpl(MethodImplOptions.AggressiveOptimization | MethodImplOptions.NoInlining)]
    static int TailCall(int value) => value > 3 ? Crowded(value, 2, 3, 4) : Scenes.Divide(value, 1);

    [MethodImpl(MethodImplOptions.AggressiveOptimization | MethodImplOptions.NoInlining)]
    static int Crowded(int a, int b, int c, int d) => Scenes.Divide(a, b) + Scenes.Divide(b, c) + Scenes.Divide(c, d) + a + d;

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int Roomy(int size)
    {
        Span<byte> bytes = size > 0 ? stackalloc byte[size] : [];
        try
        {
            bytes[0] = 1;
        }
        finally
        {
            Scenes.Sink++;
        }
        return bytes[0];
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static long Loop(int count)
    {
        long sum = 0;
        for (int i = 0; i < count; i++)
            sum += TailCall(i % 8);
        return sum;
    }

    public static void Nothing() => Scenes.Sink++;

    static void Exercise(IShape[] shapes, Action emitted, int loops)
    {
        foreach (var shape in shapes)
            Scenes.Sink += shape.Corners() + TailCall(shape.Corners()) + Roomy(40);
        emitted();
        int* items = stackalloc int[] { 3, 1, 2 };
        Scenes.qsort(items, 3, sizeof(int), &Compare);
        Scenes.Sink += (int)Loop(loops);
        var words = new Dictionary<string, int>();
        foreach (string word in "one two three".Split(' '))
            words[word.ToUpperInvariant()] = int.Parse(word.Length.ToString());
    }

    /// <summary>Warms up, so that steps are not spent in the JIT, then runs again between two marks.</summary>
    public static void Steps()
    {
        IShape[] shapes = [new Square(), new Triangle(), new Dot()];
        var emitted = Scenes.Emit(typeof(Workouts).GetMethod("Nothing")!);
        for (int i = 0; i < 300; i++)
            Exercise(shapes, emitted, i == 0 ? 100_000 : 1);
        getpgrp();
        for (int i = 0; i < 2; i++)
            Exercise(shapes, emitted, 12);
        getpgrp();
    }

    /// <summary>Raises every signal that is the runtime's own business.</summary>
    public static void Signals()
    {
        Action[] faults =
        [
            () => Scenes.Sink += Scenes.LengthOfNothing(),
            () => Scenes.Sink += Scenes.Divide(1, 0),
            () => Store(null!, new object()),
            () => Scenes.Sink += CornersOf(null!),
        ];
        Scenes.Sink += CornersOf(new Square());
        foreach (var fault in faults)
        {
            try
            {
                fault();
                throw new UnreachableException();
            }
            catch (SystemException)
            {
            }
        }
        raise(13);
        bool isDone = false;
        var spinner = new Thread(() => { while (!Volatile.Read(ref isDone)) Scenes.Sink++; });
        spinner.Start();
        for (int i = 0; i < 20; i++)
            GC.Collect();
        isDone = true;
        spinner.Join();
    }

    [MethodImpl(MethodImplOptions.AggressiveOptimization | MethodImplOptions.NoInlining)]
    static void Store(StrongBox<object> box, object value) => box.Value = value;

    [MethodImpl(MethodImplOptions.AggressiveOptimization | MethodImplOptions.NoInlining)]
    static int CornersOf(IShape shape) => shape.Corners() + 1;

    [MethodImpl(MethodImplOptions.AggressiveOptimization | MethodImplOptions.NoInlining)]
    static void SpinInLoop()
    {
        while (true)
            Volatile.Write(ref Scenes.Sink, 1);
    }

    [MethodImpl(MethodImplOptions.AggressiveOptimization | MethodImplOptions.NoInlining)]
    static void SpinInCalls()
    {
        while (true)
            Crowded(int.MaxValue, 3, 2, 1);
    }

    [MethodImpl(MethodImplOptions.AggressiveInlining)]
    static double Dawdle(double x) => Math.Sqrt(Math.Sqrt(Math.Sqrt(Math.Sqrt(Math.Sqrt(Math.Sqrt(Math.Sqrt(Math.Sqrt(x + 9))))))));

    [MethodImpl(MethodImplOptions.AggressiveInlining)]
    static long Around(long* place) => RuntimeInformation.ProcessArchitecture == Architecture.X64 ? Sum(place + 1) : Sum(place - 4);

    // To stop a method that has no safe point, the GC replaces its return address. This one notices.
    [MethodImpl(MethodImplOptions.AggressiveOptimization | MethodImplOptions.NoInlining)]
    static void BlockOnceHijacked()
    {
        long marker = 0;
        long before = Around(&marker);
        Volatile.Write(ref _sum, Dawdle(Dawdle(Dawdle(Dawdle(Dawdle(Dawdle(Dawdle(Dawdle(_sum)))))))));
        if (_sum < 0 || Around(&marker) == before) // An emulator takes signals only at branches.
            return;
        fixed (byte* news = "hijacked\n"u8)
            WriteInCooperativeMode(1, news, 9);
        LockInCooperativeMode(_mutex);
    }

    [MethodImpl(MethodImplOptions.AggressiveOptimization | MethodImplOptions.NoInlining)]
    static void HoldUpTheCollector()
    {
        while (true)
            BlockOnceHijacked();
    }

    [MethodImpl(MethodImplOptions.AggressiveOptimization | MethodImplOptions.NoInlining)]
    static void SpinWith(double wide, float narrow)
    {
        while (true)
            Volatile.Write(ref _sum, wide * Scenes.Sink + narrow * Volatile.Read(ref Scenes.Sink) + 1);
    }

    /// <summary>Gives the id of a thread that stays in a loop.</summary>
    public static int Spin()
    {
        int id = 0;
        new Thread(() => { id = Parking.gettid(); SpinWith(1.5, -2.25f); }) { IsBackground = true }.Start();
        while (Volatile.Read(ref _sum) == 0)
            Thread.Yield();
        return id;
    }

    /// <summary>Starts a GC that stops every thread but one, and so never ends.</summary>
    public static void StuckCollection()
    {
        _mutex = NativeMemory.AllocZeroed(64);
        Marshal.PrelinkAll(typeof(Workouts));
        LockInCooperativeMode(_mutex);
        foreach (var work in new ThreadStart[] { SpinInLoop, SpinInCalls, SpinInCalls, HoldUpTheCollector })
            new Thread(work) { Name = work.Method.Name, IsBackground = true }.Start();
        while (_sum == 0)
            Thread.Sleep(100);
        while (true)
        {
            Thread.Sleep(100);
            GC.Collect();
        }
    }

    /// <summary>Makes code that can go again: a dynamic method and a collectible assembly.</summary>
    [MethodImpl(MethodImplOptions.NoInlining)]
    public static void Load()
    {
        _emitted = Scenes.Emit(typeof(Workouts).GetMethod("Nothing")!, "Passing");
        _emitted();
        _context = new AssemblyLoadContext("passing", isCollectible: true);
        string path = Path.Combine(Environment.GetEnvironmentVariable("STACKS_RELAYS")!, "relay/Relay.dll");
        _context.LoadFromAssemblyPath(path).GetType("Relays.Relay")!.GetMethod("Pass")!.Invoke(null, [(Action)Nothing]);
    }

    public static void Unload()
    {
        _context!.Unload();
        (_context, _emitted) = (null, null);
        for (int i = 0; i < 10; i++)
        {
            GC.Collect();
            GC.WaitForPendingFinalizers();
        }
    }

    public static void Mark() => getpgrp();

    [MethodImpl(MethodImplOptions.AggressiveInlining)]
    static long Sum(long* words) => Volatile.Read(ref words[0]) + Volatile.Read(ref words[1]) + Volatile.Read(ref words[2]) + Volatile.Read(ref words[3]);
}
