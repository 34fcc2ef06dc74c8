namespace Shop;

static class Prices
{
    public static event Action? Changed;

    public static void Change() => Changed?.Invoke();
}

// The leak: a cart subscribes, and never unsubscribes.
class Cart
{
    readonly byte[] _preview = new byte[20_000];

    public Cart() => Prices.Changed += Refresh;

    public int Total => _preview.Length;

    void Refresh() => Array.Clear(_preview);
}
