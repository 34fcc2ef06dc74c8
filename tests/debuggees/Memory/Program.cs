// Uses memory of every kind, and reports where each thing is.
using System.IO.MemoryMappedFiles;
using System.Reflection;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Runtime.Loader;
using System.Text.Json;

namespace Memory;

struct Point
{
    public int X;
    public short Y;
}

class Order
{
    public long Total;
    public Point Place;
    public string? Note { get; set; } = "note";
}

static unsafe class Program
{
    const int Megabyte = 1 << 20;
    static readonly Dictionary<string, long> Places = [];
    static readonly List<object> Kept = [];

    static void Main()
    {
        UseNativeMemory();
        UseCode();
        using var parked = new ManualResetEventSlim();
        new Thread(() => Park(parked), Megabyte) { IsBackground = true }.Start();
        parked.Wait();
        UseObjects();
        string report = JsonSerializer.Serialize(new { version = Environment.Version.ToString(), places = Places });
        Console.WriteLine(report);
        while (Console.ReadLine() is { } command)
        {
            if (command == "look-alike")
                *(long*)(Places["mmap"] + 8) = 0x2000 | 2;
            Console.WriteLine(command == "burst" ? CommittedAfterBurst() : mallinfo2().MappedBytes);
        }
    }

    // Leaves a workstation GC with free regions that are still committed.
    static long CommittedAfterBurst()
    {
        for (int i = 0; i < 1000; i++)
            Kept.Add(new byte[i % 20 == 0 ? Megabyte : 50_000]);
        Kept.RemoveRange(Kept.Count - 1000, 1000);
        // A server GC would go on giving memory back after the report.
        if (System.Runtime.GCSettings.IsServerGC)
            GC.Collect(2, GCCollectionMode.Aggressive, true, true);
        else
            GC.Collect();
        return GC.GetGCMemoryInfo().TotalCommittedBytes;
    }

    static long Fill(void* block, int size)
    {
        new Span<byte>(block, size).Fill(1);
        return (long)block;
    }

    static void UseNativeMemory()
    {
        Places["small block"] = (long)NativeMemory.Alloc(100);
        Places["large block"] = Fill(NativeMemory.Alloc(40 * Megabyte), 3 * Megabyte);
        Places["aligned block"] = (long)NativeMemory.AlignedAlloc(33 * Megabyte, 1 << 16);
        // The kernel joins this with the block above. Its pages are only read, and so are not resident.
        Places["mmap"] = mmap(0, 4 * Megabyte, 3, 0x22, -1, 0);
        for (int offset = 0; offset < 4 * Megabyte; offset += 4096)
            Volatile.Read(ref *(byte*)(Places["mmap"] + offset));

        nint libc = NativeLibrary.Load("libc.so.6");
        Places["function"] = NativeLibrary.GetExport(libc, "getpid");
        Places["variable"] = NativeLibrary.GetExport(libc, "optind");
        string library = Path.Combine(RuntimeEnvironment.GetRuntimeDirectory(), "libclrjit.so");
        var view = MemoryMappedFile.CreateFromFile(File.OpenRead(library), null, 0, MemoryMappedFileAccess.Read, 0, false)
            .CreateViewAccessor(0, 0, MemoryMappedFileAccess.Read);
        Kept.Add(view);
        Places["library as data"] = view.SafeMemoryMappedViewHandle.DangerousGetHandle();
    }

    static void UseCode()
    {
        MethodInfo park = typeof(Program).GetMethod(nameof(Park), BindingFlags.Static | BindingFlags.NonPublic)!;
        Places["method table"] = typeof(Order).TypeHandle.Value;
        Places["method desc"] = park.MethodHandle.Value;
        Places["stub"] = park.MethodHandle.GetFunctionPointer();

        var assembly = AssemblyBuilder.DefineDynamicAssembly(new("Collectible"), AssemblyBuilderAccess.RunAndCollect);
        Type type = assembly.DefineDynamicModule("Collectible").DefineType("Passing").CreateType();
        Kept.Add(type);
        Places["collectible method table"] = type.TypeHandle.Value;
        using var bytes = new MemoryStream(File.ReadAllBytes(typeof(Program).Assembly.Location));
        Kept.Add(new AssemblyLoadContext("bytes", true).LoadFromStream(bytes));
    }

    static void Park(ManualResetEventSlim parked)
    {
        long local = 0;
        Places["local"] = (long)&local;
        Places["thread"] = gettid();
        Places["thread's block"] = (long)NativeMemory.Alloc(5000);
        parked.Set();
        Thread.Sleep(Timeout.Infinite);
    }

    static long AddressOf(object value) => *(long*)Unsafe.AsPointer(ref value);

    // Nothing moves after the last collection here.
    static void UseObjects()
    {
        var order = new Order { Total = 1, Place = new Point { X = 2, Y = 3 } };
        var large = new byte[Megabyte];
        Point[] points = GC.AllocateArray<Point>(10, pinned: true);
        GC.Collect();
        GC.Collect();
        var young = new Order();
        Kept.AddRange([order, large, points, young]);
        Places["handle"] = (nint)GCHandle.Alloc(order);
        Places["gen2"] = AddressOf(order);
        Places["gen0"] = AddressOf(young);
        Places["large"] = AddressOf(large);
        Places["pinned"] = AddressOf(points);
        Places["frozen"] = AddressOf("note");
        Places[".Total"] = (long)Unsafe.AsPointer(ref order.Total);
        Places[".Place.Y"] = (long)Unsafe.AsPointer(ref order.Place.Y);
        Places["[7].X"] = (long)Unsafe.AsPointer(ref points[7].X);
        Places["[2]"] = (long)Unsafe.AsPointer(ref Unsafe.AsRef(in "note".AsSpan()[2]));
    }

    [StructLayout(LayoutKind.Explicit, Size = 80)]
    struct MallocInfo
    {
        [FieldOffset(32)] public long MappedBytes;
    }

    [DllImport("libc")] static extern MallocInfo mallinfo2();
    [DllImport("libc")] static extern nint mmap(nint address, nint size, int protection, int flags, int file, long offset);
    [DllImport("libc")] static extern int gettid();
}
