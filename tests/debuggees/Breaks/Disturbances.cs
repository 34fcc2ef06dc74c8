using System.Diagnostics;
using System.Runtime.InteropServices;

namespace Breaks;

/// <summary>What else can happen in a process while its threads stand at a breakpoint.</summary>
public static class Disturbances
{
    const int ChildSignal = 17;

    [DllImport("libc")]
    static extern int kill(int process, int signal);

    public static void Signals()
    {
        using var handler = PosixSignalRegistration.Create((PosixSignal)ChildSignal, _ => { });
        CallDuring(() => kill(Environment.ProcessId, ChildSignal));
    }

    public static void Children() => CallDuring(() =>
    {
        using var child = Process.Start("/bin/true");
        child.WaitForExit();
        Program.Count(child.ExitCode == 0 ? "child" : "failed child");
    });

    // The main thread calls too, since the kernel offers it a signal first.
    static void CallDuring(Action disturb)
    {
        bool isDone = false;
        var caller = new Thread(Call);
        var disturber = new Thread(() =>
        {
            for (int i = 0; i < 200 && !Volatile.Read(ref isDone); i++, Thread.Sleep(5))
                disturb();
        });
        disturber.Start();
        caller.Start();
        Call();
        caller.Join();
        Volatile.Write(ref isDone, true);
        disturber.Join();
    }

    static void Call()
    {
        for (int i = 0; i < 150; i++, Thread.Sleep(1))
            Calls.Shared();
    }
}
