using System.Runtime.CompilerServices;

namespace RuntimeAsync;

/// <summary>Each method that returns a task has a second MethodDesc, with the async calling convention.</summary>
public static class Program
{
    public static void Main()
    {
        Awaits().Wait();
        Console.WriteLine($$"""{"pid": {{Environment.ProcessId}}, "version": "{{Environment.Version}}"}""");
        Console.ReadLine();
    }

    // Its IL is compiled for the variant, and callers that want a task go through a thunk.
    [MethodImpl(MethodImplOptions.NoInlining)]
    public static async Task<int> Awaits()
    {
        await Task.Yield();
        return await ReturnsTask();
    }

    // The other way round.
    [MethodImpl(MethodImplOptions.NoInlining)]
    public static Task<int> ReturnsTask() => Task.Run(() => 1);
}
