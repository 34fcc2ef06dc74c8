// Spends its time in known ways. Each command on standard input starts threads, and is answered once they run.
// "times" gives the CPU nanoseconds that each kind of work has had, and "stop" ends the threads.
using System.Runtime.InteropServices;
using System.Text.Json;

namespace Burn;

public static class Program
{
    static readonly List<Thread> Threads = [];
    public static volatile bool IsStopping;

    public static void Main()
    {
        Console.WriteLine($$"""{"version":"{{Environment.Version}}"}""");
        while (Console.ReadLine()?.Split('=') is { } command)
            Console.WriteLine(Obey(command[0], command.Length > 1 ? long.Parse(command[1]) : 1));
    }

    static string Obey(string name, long number)
    {
        switch (name)
        {
            case "times":
                return JsonSerializer.Serialize(Work.Times);
            case "fixed":
                return Work.Fixed((int)number).ToString();
            case "stop":
                IsStopping = true;
                Threads.ForEach(thread => thread.Join());
                Threads.Clear();
                IsStopping = false;
                return name;
            case "exit":
                new Thread(() => { Thread.Sleep((int)number); _exit(0); }).Start();
                return name;
        }
        var work = typeof(Work).GetMethod(name)!.CreateDelegate<Action<long>>();
        Threads.Add(new Thread(() => work(number)) { Name = name, IsBackground = true });
        Threads[^1].Start();
        return name;
    }

    [DllImport("libc")]
    static extern void _exit(int status);
}
