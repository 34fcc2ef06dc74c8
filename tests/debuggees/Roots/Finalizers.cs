using System.Runtime.CompilerServices;
using System.Runtime.ConstrainedExecution;
using System.Text.Json.Nodes;

namespace Roots;

public class Finalizable
{
    static int finalized;

    ~Finalizable() => finalized++;
}

public sealed class Old : Finalizable;

public sealed class Middle : Finalizable;

public sealed class Young : Finalizable;

public sealed class Suppressed : Finalizable;

public sealed class Ready : Finalizable;

public sealed class ReadyCritical : CriticalFinalizerObject;

/// <summary>Fills each part of the finalizer queue, behind a finalizer that never returns.</summary>
public static class Finalizers
{
    static readonly List<object> Kept = [];
    static readonly SemaphoreSlim Blocked = new(0);

    sealed class Blocker
    {
        ~Blocker()
        {
            Blocked.Release();
            Thread.Sleep(Timeout.Infinite);
        }
    }

    public static JsonObject Make()
    {
        var counts = new JsonObject();
        Add<Blocker>([], 1, keep: false);
        GC.Collect();
        Blocked.Wait();
        Add<Ready>(counts, 7, keep: false);
        Add<ReadyCritical>(counts, 3, keep: false);
        Add<Old>(counts, 11, keep: true);
        Promote<Old>(2);
        Add<Middle>(counts, 5, keep: true);
        Promote<Middle>(1);
        Add<Young>(counts, 13, keep: true);
        Add<Suppressed>(counts, 2, keep: true);
        Kept.OfType<Suppressed>().ToList().ForEach(GC.SuppressFinalize);
        return counts;
    }

    // A GC may leave an object in its generation, so no fixed number of them will do.
    static void Promote<T>(int generation) where T : class
    {
        while (Kept.OfType<T>().Any(each => GC.GetGeneration(each) < generation))
            GC.Collect(generation - 1);
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Add<T>(JsonObject counts, int count, bool keep) where T : class, new()
    {
        counts[typeof(T).FullName!] = count;
        for (int i = 0; i < count; i++)
        {
            var made = new T();
            if (keep)
                Kept.Add(made);
        }
    }
}
