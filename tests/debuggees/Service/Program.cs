// A web service that keeps itself busy over loopback. It reports once it has served some requests.
// "finish" ends the load and gives a tally of all requests. "misbehave" spoils two, to show that it counts them.
// With the argument "once" it only starts, serves one request and ends.
using System.Net;
using System.Text.Json;
using System.Text.RegularExpressions;

ThreadPool.SetMinThreads(24, 24);
var builder = WebApplication.CreateBuilder();
builder.Logging.ClearProviders();
builder.WebHost.UseUrls("http://127.0.0.1:0");
var app = builder.Build();
var gate = new object();
var words = new Regex(@"(\w+)\s(\w+)", RegexOptions.Compiled);

int received = 0, toCorrupt = 0, toAbort = 0;
app.Use((context, next) =>
{
    Interlocked.Increment(ref received);
    if (Interlocked.Exchange(ref toCorrupt, 0) == 1)
        return context.Response.WriteAsync("wrong");
    if (Interlocked.Exchange(ref toAbort, 0) == 0)
        return next(context);
    context.Response.ContentLength = 100;
    return context.Response.WriteAsync("cut short");
});
app.MapGet("/json/{count}", (int count) => Enumerable.Range(0, count).Select(i => new { Id = i, Name = $"item {i}" }).OrderBy(item => item.Name));
app.MapGet("/wait", async () => await Task.Run(() => Thread.Sleep(5)));
app.MapGet("/lock", () =>
{
    lock (gate)
        return words.Replace(string.Join(' ', Enumerable.Range(0, 2000)), "$2 $1");
});
app.MapGet("/throw", string (string? absent) => absent!.ToUpperInvariant());
await app.StartAsync();

var expected = new Dictionary<string, (HttpStatusCode, string)>
{
    ["/json/500"] = (HttpStatusCode.OK, JsonSerializer.Serialize(Enumerable.Range(0, 500).Select(i => new { id = i, name = $"item {i}" }).OrderBy(item => item.name))),
    ["/wait"] = (HttpStatusCode.OK, ""),
    ["/lock"] = (HttpStatusCode.OK, string.Join(' ', Enumerable.Range(0, 2000).Select(i => i ^ 1))),
    ["/throw"] = (HttpStatusCode.InternalServerError, ""),
};
int sent = 0, served = 0, wrong = 0, failed = 0;
bool isFinishing = false;
var client = new HttpClient(new SocketsHttpHandler { UseProxy = false }) { BaseAddress = new Uri(app.Urls.Single()) };
if (args is ["once"])
{
    Console.WriteLine(await client.GetStringAsync("/json/1"));
    return;
}
var callers = Enumerable.Repeat(expected.Keys, 4).SelectMany(paths => paths).Select(path => Task.Run(async () =>
{
    while (!Volatile.Read(ref isFinishing))
    {
        Interlocked.Increment(ref sent);
        try
        {
            using var response = await client.GetAsync(path);
            bool isRight = (response.StatusCode, await response.Content.ReadAsStringAsync()) == expected[path];
            Interlocked.Increment(ref isRight ? ref served : ref wrong);
        }
        catch (Exception exception) when (exception is HttpRequestException or TaskCanceledException)
        {
            Interlocked.Increment(ref failed);
        }
    }
})).ToArray();
while (served < 200)
    await Task.Delay(10);
Console.WriteLine(JsonSerializer.Serialize(new { version = Environment.Version.ToString() }));
while (Console.ReadLine() is { } command)
{
    if (command == "misbehave")
    {
        toCorrupt = toAbort = 1;
        SpinWait.SpinUntil(() => Volatile.Read(ref toCorrupt) + Volatile.Read(ref toAbort) == 0);
    }
    if (command != "finish")
    {
        Console.WriteLine(served);
        continue;
    }
    Volatile.Write(ref isFinishing, true);
    await Task.WhenAll(callers);
    Console.WriteLine(JsonSerializer.Serialize(new { sent, received, served, wrong, failed }));
}
