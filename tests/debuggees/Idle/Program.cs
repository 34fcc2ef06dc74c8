// Does nothing, except what makes it hard to attach to.
using System.Runtime.InteropServices;

Console.WriteLine($$"""{"pid": {{Environment.ProcessId}}, "version": "{{Environment.Version}}"}""");
while (Console.ReadLine()?.Split('=') is { } command)
{
    const int SetDumpable = 4;
    if (command[0] == "undumpable")
        Console.WriteLine(prctl(SetDumpable, 0));
    else if (command[0] == "vfork")
        new Thread(() => SpawnThrough(command[1])) { Name = "vfork", IsBackground = true }.Start();
    else
        Console.WriteLine("pong");
}

// posix_spawn uses vfork, so this thread sleeps uninterruptibly until somebody opens the pipe's other end.
static void SpawnThrough(string pipe)
{
    IntPtr actions = Marshal.AllocHGlobal(256);
    posix_spawn_file_actions_init(actions);
    posix_spawn_file_actions_addopen(actions, 0, pipe, 0, 0);
    Console.WriteLine(gettid());
    Console.WriteLine($"spawned {posix_spawn(out _, "/bin/true", actions, 0, ["true", null], [null])}");
}

[DllImport("libc")] static extern int prctl(int option, long value);
[DllImport("libc")] static extern int gettid();
[DllImport("libc")] static extern int posix_spawn_file_actions_init(IntPtr actions);
[DllImport("libc")] static extern int posix_spawn_file_actions_addopen(IntPtr actions, int descriptor, string path, int flags, int mode);
[DllImport("libc")] static extern int posix_spawn(out int pid, string path, IntPtr actions, IntPtr attributes, string?[] arguments, string?[] environment);
