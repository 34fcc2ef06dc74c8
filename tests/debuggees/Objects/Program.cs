using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Text.Json.Nodes;

namespace Objects;

/// <summary>
/// Makes the samples and prints where they are. It describes them only when asked, since reflection loads
/// types that a dump from before must do without.
/// </summary>
public static class Program
{
    public static readonly SemaphoreSlim Ready = new(0);
    static readonly JsonObject Threads = [];

    [DllImport("libc")]
    static extern int gettid();

    public static void Main()
    {
        Samples.Make();
        (Cache<int>.Item, Cache<int>.Hits, Cache<string>.Item, Cache<string>.Hits, Cache<Point>.Item) = (1, 2, "cached", 3, new(4, 5));
        (Cache<Customer>.Hits, Cache<string>.Mine) = (6, "the main thread's");
        Statics.Number += Statics.Data.Length - Statics.Nested.Deep;
        GC.KeepAlive(typeof(Untouched));
        SetThreadStatics(1);
        for (int i = 2; i <= 3; i++)
        {
            int number = i;
            Start(() =>
            {
                SetThreadStatics(number);
                Ready.Release();
                Thread.Sleep(Timeout.Infinite);
            });
        }
        Start(() => RuntimeHelpers.RunClassConstructor(typeof(Stuck).TypeHandle));
        GC.Collect();

        Console.WriteLine(new JsonObject
        {
            ["version"] = Environment.Version.ToString(),
            ["threads"] = Threads,
            ["handles"] = Map(Samples.All, value => (long)GCHandle.ToIntPtr(GCHandle.Alloc(value))),
            ["method_tables"] = Map(Samples.All, value => (long)value.GetType().TypeHandle.Value),
            ["native_code"] = (long)Samples.NativeCode,
        }.ToJsonString());
        while (Console.ReadLine() is not null)
            Console.WriteLine(Describe().ToJsonString());
    }

    static JsonObject Map<T>(Dictionary<string, T> values, Func<T, JsonNode?> describe) => new(values.Select(each => KeyValuePair.Create(each.Key, describe(each.Value))));

    static JsonObject Describe()
    {
        Type[] owners =
        [
            typeof(Statics), typeof(Statics.Nested), typeof(Cache<int>), typeof(Cache<string>), typeof(Cache<Point>), typeof(Cache<Customer>),
            Samples.All["emitted"].GetType(), Samples.All["collectible"].GetType(),
        ];
        return new JsonObject
        {
            ["values"] = Map(Samples.All, value => Report.Describe(value)),
            ["declared_types"] = Map(Samples.All, Report.DeclaredTypes),
            ["statics"] = Map(owners.ToDictionary(Report.Name), Report.StaticsOf),
            ["delegates"] = Map(Samples.Delegates, Report.Calls),
            ["exceptions"] = new JsonArray([.. Samples.Exceptions.Select(each => new JsonObject
            {
                ["type"] = Report.Name(each.GetType()),
                ["message"] = each.Message,
                ["method"] = each.TargetSite?.Name,
            })]),
        };
    }

    static void SetThreadStatics(int number)
    {
        (PerThread.Number, PerThread.Text, PerThread.Place, PerThreadWide.H) = (number, $"thread {number}", new(number, -number), number * 100);
        Threads[gettid().ToString()] = number;
    }

    static void Start(ThreadStart work)
    {
        new Thread(work) { IsBackground = true }.Start();
        Ready.Wait();
    }
}
