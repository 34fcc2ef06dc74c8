// A web service that keeps itself busy over loopback. It reports once it has served some requests.
using System.Text.Json;
using System.Text.RegularExpressions;

ThreadPool.SetMinThreads(24, 24);
var builder = WebApplication.CreateBuilder();
builder.Logging.ClearProviders();
builder.WebHost.UseUrls("http://127.0.0.1:0");
var app = builder.Build();
var gate = new object();
var words = new Regex(@"(\w+)\s(\w+)", RegexOptions.Compiled);

app.MapGet("/json/{count}", (int count) => Enumerable.Range(0, count).Select(i => new { Id = i, Name = $"item {i}" }).OrderBy(item => item.Name));
app.MapGet("/wait", async () => await Task.Run(() => Thread.Sleep(5)));
app.MapGet("/lock", () =>
{
    lock (gate)
        return words.Replace(string.Join(' ', Enumerable.Range(0, 2000)), "$2 $1");
});
app.MapGet("/throw", string (string? absent) => absent!.ToUpperInvariant());
await app.StartAsync();

int served = 0;
var client = new HttpClient(new SocketsHttpHandler { UseProxy = false }) { BaseAddress = new Uri(app.Urls.Single()) };
foreach (string path in Enumerable.Repeat<string[]>(["/json/500", "/wait", "/lock", "/throw"], 4).SelectMany(paths => paths))
{
    _ = Task.Run(async () =>
    {
        while (true)
        {
            using var response = await client.GetAsync(path);
            Interlocked.Increment(ref served);
        }
    });
}
while (served < 200)
    await Task.Delay(10);
Console.WriteLine(JsonSerializer.Serialize(new { version = Environment.Version.ToString() }));
while (Console.ReadLine() is not null)
    Console.WriteLine(served);
