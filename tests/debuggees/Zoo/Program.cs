using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

namespace Zoo;

/// <summary>
/// Runs one of every kind of managed code, prints a report on one line, then obeys commands from
/// standard input and answers each with one line. Arguments are commands too, obeyed first.
/// </summary>
public static class Program
{
    static int _signals;
    static readonly List<PosixSignalRegistration> Registrations = [];

    public static void Main(string[] args)
    {
        var report = new Report();
        Signatures.RunAll();
        Emitted.RunAll(report);
        Describe(report);
        string text = report.ToString();
        Tiers.RunAll();
        Console.WriteLine(text);

        foreach (string command in args)
            Console.WriteLine(Obey(command.Split('=')));
        while (Console.ReadLine() is { } line)
            Console.WriteLine(Obey(line.Split('=')));
    }

    static void Describe(Report report)
    {
        foreach (string name in new[] { "Cold", "Hot", "LongLoop", "AlwaysOptimized", "NeverOptimized", "SkipsTier0", "WithFunclets", "Late", "Length" })
            report.Method(name, typeof(Tiers).GetMethod(name)!);
        report.Method("NeverCalled", typeof(Cat).GetMethod("NeverCalled")!);
        report.Method("Deep", typeof(Outer.Middle.Inner).GetMethod("Deep")!);
        report.Method("HoldInt", typeof(Cage<int>).GetMethod("Hold")!);
        report.Method("GenericString", typeof(Signatures).GetMethod("Generic")!.MakeGenericMethod(typeof(string)));
        report.Method("GenericInt", typeof(Signatures).GetMethod("Generic")!.MakeGenericMethod(typeof(int)));
        report.Method("BirdLegs", typeof(Bird).GetMethod("Legs")!);
        Type[] types =
        [
            typeof(Cat), typeof(Animal), typeof(IAnimal), typeof(Bird), typeof(Diet), typeof(Aviary), typeof(Tiers),
            typeof(Cage<>), typeof(Cage<int>), typeof(Cage<string>), typeof(Cage<Bird>.Door<Guid>), typeof(Outer.Middle.Inner),
            typeof(string), typeof(object), typeof(int[]), typeof(string[,]), typeof(Cat[][]), typeof(int*[]),
            typeof(Func<int, string>), typeof(Dictionary<string, List<int?[]>>),
        ];
        foreach (var type in types)
            report.Type(type.ToString(), type);
    }

    static string Obey(string[] command)
    {
        switch (command[0])
        {
            case "ping":
                return "pong";
            case "quiet":
                Tiers.WaitForQuietJit();
                return "quiet";
            case "late":
                return $"late {Tiers.Late(1)}";
            case "bulk":
                Emitted.Bulk(int.Parse(command[1]));
                return "bulk";
            case "il":
                return IlReport.Write(command[1]);
            case "edit":
                return HotReload.Edit(int.Parse(command[1]));
            case "spin":
                return StartSpinner();
            case "threads":
                new Thread(ChurnThreads) { IsBackground = true }.Start();
                return "threads";
            case "listen":
                // A real-time signal is queued, not merged, so every one sent must be counted.
                Registrations.Add(PosixSignalRegistration.Create((PosixSignal)int.Parse(command[1]), context =>
                {
                    context.Cancel = true;
                    Interlocked.Increment(ref _signals);
                }));
                return "listening";
            case "signals":
                return _signals.ToString();
            case "break":
                return $"resumed {raise(5)}";
            case "crash":
                throw new InvalidOperationException("Zoo was told to crash");
            case "exit":
                Environment.Exit(0);
                return "";
            default:
                return $"unknown command {command[0]}";
        }
    }

    static volatile int _spinner;

    /// <summary>Starts a thread whose program counter stays inside Spin, and returns its OS id.</summary>
    static string StartSpinner()
    {
        new Thread(() => Spin(gettid())) { IsBackground = true, Name = "spinner" }.Start();
        while (_spinner == 0)
            Thread.Yield();
        return _spinner.ToString();
    }

    [MethodImpl(MethodImplOptions.NoInlining | MethodImplOptions.AggressiveOptimization)]
    static void Spin(int threadId)
    {
        _spinner = threadId;
        while (_spinner != 0)
        {
        }
    }

    static void ChurnThreads()
    {
        while (true)
        {
            var thread = new Thread(() => Tiers.Sink++);
            thread.Start();
            thread.Join();
        }
    }

    [DllImport("libc")]
    static extern int gettid();

    [DllImport("libc")]
    static extern int raise(int signal);
}
