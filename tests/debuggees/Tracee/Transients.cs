// Code that is freed, so that later code gets its addresses.
using System.Reflection;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;

namespace Tracee;

public static class Transients
{
    static readonly MethodInfo Leaf = typeof(Transients).GetMethod(nameof(CalledBy))!;

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static int CalledBy<T>() => 1;

    // Each caller has a callee that nobody has called before, known by its depth of boxes.
    static void EmitCall(ILGenerator il, Type seed, int round)
    {
        for (int depth = 0; depth < round; depth++)
            seed = typeof(Box<>).MakeGenericType(seed);
        il.Emit(OpCodes.Call, Leaf.MakeGenericMethod(seed));
        il.Emit(OpCodes.Ldc_I4_1);
        il.Emit(OpCodes.Add);
        il.Emit(OpCodes.Ret);
    }

    static int InRounds(Func<int, int> run)
    {
        int sum = 0;
        for (int round = 0; round < 8; round++)
        {
            sum += run(round);
            for (int i = 0; i < 3; i++)
            {
                GC.Collect();
                GC.WaitForPendingFinalizers();
            }
        }
        return sum;
    }

    static Func<int> Emit(string name, Type seed, int round)
    {
        var method = new DynamicMethod(name, typeof(int), []);
        EmitCall(method.GetILGenerator(), seed, round);
        return method.CreateDelegate<Func<int>>();
    }

    // The runtime would release a heap that is empty, and never use its addresses again.
    public static int DynamicMethods()
    {
        var keeper = Emit("Keeper", typeof(bool), 0);
        return keeper() + InRounds(round => Emit($"Dynamic{round}<a href=\"x\">&;é\n", typeof(float), round)()) + keeper();
    }

    public static int Plugins() => InRounds(round =>
    {
        var assembly = AssemblyBuilder.DefineDynamicAssembly(new($"Plugin{round}"), AssemblyBuilderAccess.RunAndCollect);
        var type = assembly.DefineDynamicModule("Module").DefineType($"Plugins.Type{round}");
        var method = type.DefineMethod($"Run{round}", MethodAttributes.Public | MethodAttributes.Static, typeof(int), []);
        EmitCall(method.GetILGenerator(), typeof(double), round);
        return type.CreateType().GetMethod($"Run{round}")!.CreateDelegate<Func<int>>()();
    });

    public static int TooLargeToOptimize()
    {
        var method = new DynamicMethod("Giant", typeof(int), []);
        var il = method.GetILGenerator();
        for (int i = 0; i < 70_000; i++)
            il.Emit(OpCodes.Nop);
        il.Emit(OpCodes.Ldc_I4_1);
        il.Emit(OpCodes.Ret);
        return method.CreateDelegate<Func<int>>()();
    }
}
