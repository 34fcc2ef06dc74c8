using System.Text.Json.Nodes;

namespace Stacks;

/// <summary>
/// Prints a report on one line, then obeys commands from its arguments and from standard input, and
/// answers each with one line.
/// </summary>
public static class Program
{
    public static void Main(string[] args)
    {
        Console.WriteLine(new JsonObject { ["version"] = Environment.Version.ToString() }.ToJsonString());
        foreach (string command in args)
            Console.WriteLine(Obey(command.Split('=')));
        while (Console.ReadLine() is { } line)
            Console.WriteLine(Obey(line.Split('=')));
    }

    static string Obey(string[] command)
    {
        switch (command[0])
        {
            case "scenes":
                Scenes.StartAll();
                return Parking.Threads.ToJsonString();
            case "exceptions":
                return Failures.Samples().ToJsonString();
            case "threads":
                for (int i = int.Parse(command[1]); i > 0; i--)
                    Parking.Start($"idle {i}", Scenes.Plain);
                break;
            case "bulk":
                Bulk.Compile(int.Parse(command[1]));
                break;
            case "steps":
                Workouts.Steps();
                break;
            case "signals":
                Workouts.Signals();
                break;
            case "spin":
                return Workouts.Spin().ToString();
            case "collect":
                Workouts.StuckCollection();
                break;
            case "load":
                Workouts.Load();
                break;
            case "unload":
                Workouts.Unload();
                break;
            case "mark":
                Workouts.Mark();
                break;
            case "crash":
                Failures.Crash(command[1]);
                break;
            case "exit":
                Environment.Exit(0);
                break;
            default:
                throw new ArgumentException(command[0]);
        }
        return $"{command[0]} done";
    }
}
