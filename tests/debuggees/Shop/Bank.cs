namespace Shop;

class Account(string owner)
{
    public readonly string Owner = owner;
    public decimal Balance = 100;
}

// The hang: transfers in opposite directions take their locks in opposite orders.
static class Bank
{
    public static readonly Account[] Accounts = [new("north"), new("south")];
    public static int Arrived;
    static readonly Barrier BothHoldOne = new(2);

    public static void Transfer(Account from, Account to, decimal amount)
    {
        Interlocked.Increment(ref Arrived);
        lock (from)
        {
            BothHoldOne.SignalAndWait();
            lock (to)
            {
                from.Balance -= amount;
                to.Balance += amount;
            }
        }
    }
}
