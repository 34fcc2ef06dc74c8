// The web service of the manual's walk-throughs, with one defect for each. It reports its address, and
// ends with its standard input.
using System.Text.Json;
using Shop;

var builder = WebApplication.CreateBuilder();
builder.Logging.ClearProviders();
builder.WebHost.UseUrls("http://127.0.0.1:0");
var app = builder.Build();
app.MapGet("/order", (string country) => Orders.Submit(new Order(1042, country)));
app.MapGet("/transfer", (int from, int to) => Bank.Transfer(Bank.Accounts[from], Bank.Accounts[to], 10));
app.MapGet("/waiting", () => Bank.Arrived);
app.MapGet("/cart", () => new Cart().Total);
app.MapGet("/search", (string text) => Catalog.Nearest(text));
await app.StartAsync();
Orders.StartWorker();
Console.WriteLine(JsonSerializer.Serialize(new { version = Environment.Version.ToString(), url = app.Urls.Single() }));
while (Console.ReadLine() is not null)
{
    GC.Collect();
    Console.WriteLine("collected");
}
