using System.Collections;
using System.Runtime;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Text.Json.Nodes;

namespace Roots;

public sealed class Handled;

public sealed class Secondary;

/// <summary>Makes handles of each kind on every processor, since a server GC has a table for each.</summary>
public static class Handles
{
    static readonly List<object> Kept = [];

    [DllImport("libc")]
    static extern int sched_setaffinity(int thread, nint size, in UInt128 mask);

    public static JsonObject Make(int count)
    {
        Dictionary<string, JsonArray> made = [];
        void Note(string kind, nint handle) => (made.TryGetValue(kind, out var list) ? list : made[kind] = []).Add((long)handle & ~3L);

        for (int processor = 0; processor < Math.Min(Environment.ProcessorCount, 4); processor++)
        {
            var thread = new Thread(() =>
            {
                sched_setaffinity(0, 16, UInt128.One << processor);
                for (int i = 0; i < count; i++)
                {
                    var target = new Handled();
                    Kept.Add(target);
                    Note("WeakShort", (nint)GCHandle.Alloc(target, GCHandleType.Weak));
                    Note("WeakLong", (nint)GCHandle.Alloc(target, GCHandleType.WeakTrackResurrection));
                    Note("Strong", (nint)GCHandle.Alloc(target));
                    Note("Pinned", (nint)GCHandle.Alloc(target, GCHandleType.Pinned));
                    var dependent = new DependentHandle(target, new Secondary());
                    Note("Dependent", Unsafe.As<DependentHandle, nint>(ref dependent));
                    GCHandle.Alloc(target).Free();
                }
            });
            thread.Start();
            thread.Join();
        }
        var wrapping = new Thread(Wrap) { Name = "wrappers" };
        wrapping.Start();
        wrapping.Join();
        return new(made.Select(each => KeyValuePair.Create(each.Key, (JsonNode?)each.Value)));
    }

    // The handle of a wrapper is a root for as long as native code counts a reference to it.
    static void Wrap()
    {
        var wrappers = new Wrappers();
        Kept.Add(wrappers);
        wrappers.GetOrCreateComInterfaceForObject(Witnesses.New("counted"), CreateComInterfaceFlags.None);
        Marshal.Release(wrappers.GetOrCreateComInterfaceForObject(Witnesses.New("released"), CreateComInterfaceFlags.None));
    }

    sealed unsafe class Wrappers : ComWrappers
    {
        protected override ComInterfaceEntry* ComputeVtables(object value, CreateComInterfaceFlags flags, out int count)
        {
            count = 0;
            return null;
        }

        protected override object CreateObject(nint external, CreateObjectFlags flags) => throw new NotSupportedException();

        protected override void ReleaseObjects(IEnumerable objects) => throw new NotSupportedException();
    }
}
