using System.Reflection;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;
using static System.Runtime.CompilerServices.MethodImplOptions;

namespace Zoo;

/// <summary>Methods with every kind of operand and of exception clause.</summary>
public static unsafe class IlSamples
{
    public sealed class Escape : Exception;

    static volatile int _counter;

    [MethodImpl(NoInlining)]
    public static object[] Constants() =>
        [-1, -100, 100_000, long.MinValue, 0.1f, -1e300, double.NaN, "", "quote\" back\\ nul\0 esc\u001b line\n größe 🐈 \ud800"];

    [MethodImpl(NoInlining)]
    public static int Tokens<T>(int[] numbers, delegate*<int, int> callback)
    {
        var grid = new string[2, 2];
        grid[1, 1] = typeof(Dictionary<,>).Name + typeof(T[]).Name + Environment.SpecialFolder.Fonts;
        fixed (int* first = numbers)
            _counter += callback(*first);
        foreach (var pair in new Dictionary<string, T>())
            _counter += Cage<T>.Swap(pair.Value, new Bird { Wings = 2 }, []);
        return Outer.Middle.Inner.Deep(null, Diet.Meat) + string.Empty.Length;
    }

    [MethodImpl(NoInlining)]
    public static int Switch(int value)
    {
        while (true)
        {
            switch (value--)
            {
                case 0: return 7;
                case 1: continue;
                case 2: return 9;
                case 3: return 11;
            }
        }
    }

    // The loop is long enough for on-stack replacement.
    [MethodImpl(NoInlining)]
    public static long Nested(int count)
    {
        long sum = 0;
        for (int i = 0; i < count; i++)
        {
            try
            {
                try
                {
                    sum += Tiers.Cold(i);
                }
                catch (Escape)
                {
                    sum--;
                }
                catch (ArgumentException)
                {
                    sum -= 2;
                }
            }
            catch (IOException) when (sum > 3)
            {
                sum -= 3;
            }
            catch
            {
                sum -= 4;
            }
            finally
            {
                _counter++;
            }
        }
        return sum;
    }

    public static DynamicMethod Dynamic()
    {
        var method = new DynamicMethod("Guarded", typeof(void), []);
        EmitGuarded(method.GetILGenerator());
        method.Invoke(null, null);
        return method;
    }

    /// <summary>Enough methods to make the runtime's table of their IL grow.</summary>
    public static MethodInfo[] Emit()
    {
        var assembly = AssemblyBuilder.DefineDynamicAssembly(new AssemblyName("EmittedIl"), AssemblyBuilderAccess.Run);
        var module = assembly.DefineDynamicModule("main");
        TypeBuilder[] types = [module.DefineType("Made.Even"), module.DefineType("Made.Odd")];
        MethodInfo? previous = null;
        for (int i = 0; i < 40; i++)
        {
            var method = types[i % 2].DefineMethod($"Guarded{i}", MethodAttributes.Public | MethodAttributes.Static);
            var il = method.GetILGenerator();
            il.Emit(OpCodes.Ldstr, $"string {i}");
            il.Emit(OpCodes.Pop);
            il.Emit(OpCodes.Ldc_I4, i);
            il.Emit(OpCodes.Stsfld, types[i % 2].DefineField($"Field{i}", typeof(int), FieldAttributes.Public | FieldAttributes.Static));
            if (previous != null)
                il.Emit(OpCodes.Call, previous);
            EmitGuarded(il);
            previous = method;
        }
        MethodInfo[] methods = [.. types.SelectMany(type => type.CreateType().GetMethods(BindingFlags.Public | BindingFlags.Static))];
        methods[0].Invoke(null, null);
        return methods;
    }

    // C# cannot write a fault.
    static void EmitGuarded(ILGenerator il)
    {
        var callee = typeof(Thread).GetMethod("Yield")!;
        il.BeginExceptionBlock();
        il.BeginExceptionBlock();
        il.Emit(OpCodes.Call, callee);
        il.Emit(OpCodes.Pop);
        il.BeginFaultBlock();
        il.Emit(OpCodes.Call, callee);
        il.Emit(OpCodes.Pop);
        il.EndExceptionBlock();
        il.BeginCatchBlock(typeof(TimeoutException));
        il.Emit(OpCodes.Pop);
        il.EndExceptionBlock();
        il.Emit(OpCodes.Ret);
    }

    public static void RunAll()
    {
        Constants();
        Tokens<string>([1], &Tiers.Cold);
        Switch(5);
        Nested(1_000_000);
    }
}
