// What native/host.c calls on its own threads.
using System.Diagnostics;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Text.Json;

namespace Guest;

sealed class Marker;

public static unsafe class Entry
{
    static readonly List<Marker> markers = [];
    static readonly Dictionary<int, string[]> stacks = [];

    [DllImport("libc")]
    static extern int gettid();

    // Inlined, the call would leave its name in the frame, and StackTrace would give that for the call of the host.
    [MethodImpl(MethodImplOptions.NoInlining)]
    static int ThreadId() => gettid();

    // Goes back to the host, which calls this again until `depth` runs out, and then sleeps for good.
    [UnmanagedCallersOnly]
    public static void Visit(int depth, delegate* unmanaged<int, void> host) => Descend(depth, host);

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Descend(int depth, delegate* unmanaged<int, void> host)
    {
        var marker = new Marker();
        var methods = new StackTrace().GetFrames().Select(frame => frame.GetMethod()!);
        lock (markers)
        {
            markers.Add(marker);
            stacks[ThreadId()] = [.. methods.Select(method => $"{method.DeclaringType}.{method.Name}")];
        }
        host(depth);
        GC.KeepAlive(marker);
    }

    [UnmanagedCallersOnly]
    public static void Report()
    {
        var report = new
        {
            version = Environment.Version.ToString(),
            library = Path.Combine(RuntimeEnvironment.GetRuntimeDirectory(), "libcoreclr.so"),
            markers = markers.Count,
            stacks,
        };
        Console.WriteLine(JsonSerializer.Serialize(report));
    }
}
