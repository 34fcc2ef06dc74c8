// Runs methods whose branches and receivers are known, until the runtime has profiled them.
using System.Reflection;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Runtime.Loader;
using System.Text.Json;

namespace Pgo;

public static class Program
{
    const int Rounds = 4000;

    // PGO_PAUSES repeats the work, with time in between for the runtime to recompile what is hot.
    [MethodImpl(MethodImplOptions.AggressiveOptimization)]
    public static unsafe void Main(string[] arguments)
    {
        if (arguments is ["mibc", string path])
        {
            Mibc.Write(path);
            return;
        }
        Work.Run(Rounds);
        for (int left = int.Parse(Environment.GetEnvironmentVariable("PGO_PAUSES") ?? "0"); left > 0; left--)
        {
            AwaitQuietJit();
            Work.Run(Rounds);
        }
        var context = new AssemblyLoadContext("plug-in", isCollectible: true);
        Type plugged = context.LoadFromAssemblyPath(typeof(Program).Assembly.Location).GetType("Pgo.Work")!;
        plugged.GetMethod("RunPlugged")!.Invoke(null, [Rounds]);
        Func<object, int> emitted = Emit(out long emittedHandle);
        Work.Unloadable(Activator.CreateInstance(plugged.Assembly.GetType("Pgo.Circle")!)!);

        var methods = typeof(Work).GetMethods().Where(each => each.DeclaringType == typeof(Work))
            .GroupBy(each => each.Name).ToDictionary(each => each.Key, each => (long)each.First().MethodHandle.Value);
        methods["collectible"] = plugged.GetMethod("Overloaded", [typeof(int)])!.MethodHandle.Value;
        methods["emitted"] = emittedHandle;
        var types = new[] { typeof(Circle), typeof(Square), typeof(Triangle) }.ToDictionary(each => each.FullName!, each => (long)each.TypeHandle.Value);
        string report = JsonSerializer.Serialize(new { version = Environment.Version.ToString(), rounds = Rounds, methods, types });
        byte[] line = System.Text.Encoding.UTF8.GetBytes(report + "\n");
        AwaitQuietJit();
        // No managed code runs while it waits, so the counts stand still.
        fixed (byte* bytes = line)
        {
            write(1, bytes, line.Length);
            read(0, bytes, 1);
        }
        GC.KeepAlive(plugged);
        GC.KeepAlive(emitted);
    }

    [MethodImpl(MethodImplOptions.AggressiveOptimization)]
    static void AwaitQuietJit()
    {
        for (long seen = -1; seen != (seen = System.Runtime.JitInfo.GetCompiledMethodCount());)
            Thread.Sleep(150);
    }

    static Func<object, int> Emit(out long handle)
    {
        var method = new DynamicMethod("Emitted", typeof(int), [typeof(object)]);
        ILGenerator il = method.GetILGenerator();
        Label other = il.DefineLabel();
        il.Emit(OpCodes.Ldarg_0);
        il.Emit(OpCodes.Isinst, typeof(string));
        il.Emit(OpCodes.Brfalse_S, other);
        il.Emit(OpCodes.Ldarg_0);
        il.Emit(OpCodes.Callvirt, typeof(object).GetMethod("GetHashCode")!);
        il.Emit(OpCodes.Ret);
        il.MarkLabel(other);
        il.Emit(OpCodes.Ldc_I4_0);
        il.Emit(OpCodes.Ret);
        var function = method.CreateDelegate<Func<object, int>>();
        function("text");
        MethodInfo describe = typeof(DynamicMethod).GetMethod("GetMethodDescriptor", BindingFlags.Instance | BindingFlags.NonPublic)!;
        handle = ((RuntimeMethodHandle)describe.Invoke(method, null)!).Value;
        return function;
    }

    [DllImport("libc")] static extern unsafe nint read(int descriptor, byte* buffer, nint size);
    [DllImport("libc")] static extern unsafe nint write(int descriptor, byte* buffer, nint size);
}
