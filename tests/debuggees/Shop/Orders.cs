using System.Collections.Concurrent;

namespace Shop;

record Order(int Id, string Country);

// The crash: an order from a country without a rate ends the worker, and with it the process.
static class Orders
{
    static readonly BlockingCollection<Order> Pending = [];
    static readonly Dictionary<string, decimal> Rates = new() { ["DE"] = 0.19m, ["FR"] = 0.20m };

    public static void Submit(Order order) => Pending.Add(order);

    public static void StartWorker() => new Thread(Work) { Name = "billing", IsBackground = true }.Start();

    static void Work()
    {
        foreach (var order in Pending.GetConsumingEnumerable())
            Bill(order);
    }

    static decimal Bill(Order order) => 100 * (1 + Rates[order.Country]);
}
