// Pending async methods, a full thread pool, and timers. TASKS_DEPTH adds one long chain.
using System.Text.Json;
using Tasks;

Awaits.Start();
if (int.TryParse(Environment.GetEnvironmentVariable("TASKS_DEPTH"), out int depth))
    Awaits.StartDeep(depth);
object pool = Pool.Fill();
long timers = Pool.StartTimers();
var statuses = Pool.Statuses();
Console.WriteLine(JsonSerializer.Serialize(new { version = Environment.Version.ToString(), lines = Report.Lines, handles = Report.Handles, pool, timers, statuses }));
Console.ReadLine();
