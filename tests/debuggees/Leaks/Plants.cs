using System.Runtime.InteropServices;
using System.Runtime.Loader;

namespace Leaks;

public sealed class Listener
{
    readonly byte[] buffer = new byte[10_000];

    public void Hear() => buffer[0]++;
}

public sealed record Order(int Id, byte[] Lines);

public sealed class Poller
{
    readonly byte[] buffer = new byte[10_000];
    readonly Timer timer;

    public Poller() => timer = new Timer(_ => buffer[0]++, null, TimeSpan.FromDays(1), TimeSpan.FromDays(1));
}

public sealed class Native
{
    public readonly byte[] Buffer = new byte[10_000];
}

/// <summary>What a plug-in does when it forgets to unsubscribe.</summary>
public sealed class Tenant
{
    static readonly byte[] Hoard = new byte[50_000_000];

    public Tenant() => AppDomain.CurrentDomain.ProcessExit += Leave;

    void Leave(object? sender, EventArgs arguments) => Hoard[0]++;

    public static int Size() => Hoard.Length;
}

/// <summary>In the order of the switch, each leak is larger than those before it.</summary>
public static class Plants
{
    static event Action? Changed;
    static readonly Dictionary<int, Order> Cache = [];

    public static void Add(string kind)
    {
        switch (kind)
        {
            case "event":
                Repeat(500, _ => Changed += new Listener().Hear);
                break;
            case "cache":
                Repeat(1000, i => Cache[i] = new Order(i, new byte[10_000]));
                break;
            case "timer":
                Repeat(2000, _ => new Poller());
                break;
            case "handle":
                var natives = new List<Native>();
                Repeat(4000, _ => natives.Add(new Native()));
                GCHandle.Alloc(natives);
                break;
            case "context":
                var context = new AssemblyLoadContext("tenant", isCollectible: true);
                var type = context.LoadFromAssemblyPath(typeof(Tenant).Assembly.Location).GetType(typeof(Tenant).FullName!)!;
                Activator.CreateInstance(type);
                type.GetMethod(nameof(Tenant.Size))!.Invoke(null, null);
                context.Unload();
                break;
            case "release":
                Changed = null;
                break;
            default:
                throw new ArgumentException(kind);
        }
    }

    public static void Raise() => Changed?.Invoke();

    static void Repeat(int count, Action<int> action)
    {
        for (int i = 0; i < count; i++)
            action(i);
    }
}
