using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

namespace Tasks;

/// <summary>What the scenes say about themselves.</summary>
public static class Report
{
    public static readonly Dictionary<string, int> Lines = [];
    public static readonly Dictionary<string, long> Handles = [];
    public static readonly List<object?> Kept = [];

    /// <summary>Notes where a method awaits. The last await that it reaches is the one that holds it.</summary>
    [MethodImpl(MethodImplOptions.NoInlining)]
    public static T At<T>(T awaited, [CallerMemberName] string method = "", [CallerLineNumber] int line = 0)
    {
        lock (Lines)
            Lines[method] = line;
        return awaited;
    }

    public static T Named<T>(string name, T value) where T : class
    {
        Handles[name] = GCHandle.ToIntPtr(GCHandle.Alloc(value));
        return value;
    }

    public static Task<int> Never(string name) => Named(name, new TaskCompletionSource<int>().Task);
}
