using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Text.Json.Nodes;

namespace Hangs;

/// <summary>Sets up the scenes that standard input names, and answers with what each of their threads is about to wait for.</summary>
public static class Program
{
    static readonly JsonObject Threads = [];
    static int pending;

    [DllImport("libc")]
    static extern int gettid();

    public static void Main()
    {
        Console.WriteLine(new JsonObject { ["version"] = Environment.Version.ToString() }.ToJsonString());
        while (Console.ReadLine() is { } line)
        {
            if (line == "pause")
            {
                Console.WriteLine(Pauses.TakeLongest());
                continue;
            }
            string[] words = line.Split('=');
            typeof(Scenes).GetMethod(words[0])!.Invoke(null, [.. words[1..].Select(word => (object)int.Parse(word))]);
            SpinWait.SpinUntil(() => Volatile.Read(ref pending) == 0);
            lock (Threads)
                Console.WriteLine(Threads.ToJsonString());
        }
    }

    /// <summary>The thread must call Note once.</summary>
    public static Thread Start(string name, ThreadStart work)
    {
        Interlocked.Increment(ref pending);
        var thread = new Thread(work, 256 * 1024) { Name = name, IsBackground = true };
        thread.Start();
        return thread;
    }

    public static void ExpectNote() => Interlocked.Increment(ref pending);

    /// <summary>Call it on the line that waits.</summary>
    public static T Note<T>(T subject, [CallerLineNumber] int line = 0)
    {
        var note = new JsonObject
        {
            ["os_id"] = gettid(),
            ["id"] = Environment.CurrentManagedThreadId,
            ["line"] = line,
            ["handle"] = (long)GCHandle.ToIntPtr(GCHandle.Alloc(subject)),
        };
        // No lock is waited for, so that the scenes have no other waits than their own.
        SpinWait.SpinUntil(() => Monitor.TryEnter(Threads));
        Threads[Thread.CurrentThread.Name!] = note;
        Monitor.Exit(Threads);
        Interlocked.Decrement(ref pending);
        return subject;
    }
}
