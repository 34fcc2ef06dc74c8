using System.Reflection;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;
using System.Runtime.Loader;
using static System.Runtime.CompilerServices.MethodImplOptions;

namespace Growth;

/// <summary>Collectible code: copies of this assembly in contexts of their own, and emitted assemblies.</summary>
public static class Plugins
{
    public static readonly Ledger Report = new();
    public static readonly List<WeakReference> Collected = [];

    static readonly List<object> Instances = [];
    static readonly List<AssemblyLoadContext> Contexts = [];
    static readonly List<Type> Scripts = [];

    public struct Widget;

    // Instantiated over a copy's Widget, the code of these two belongs to that copy's allocator.
    [MethodImpl(NoInlining)]
    public static int OverWidget<T>() => Unsafe.SizeOf<T>();

    public static class Holder<T>
    {
        [MethodImpl(NoInlining)]
        public static int OfWidget() => Unsafe.SizeOf<T>();
    }

    [MethodImpl(NoInlining)]
    public static object InCopy() => new Widget();

    static T Call<T>(Type type, string name, params Type[] arguments)
    {
        var method = type.GetMethod(name)!;
        return (arguments.Length > 0 ? method.MakeGenericMethod(arguments) : method).CreateDelegate<Func<T>>()();
    }

    static AssemblyLoadContext LoadCopy(string name, out object instance)
    {
        var context = new AssemblyLoadContext(name, isCollectible: true);
        var copy = context.LoadFromAssemblyPath(typeof(Plugins).Assembly.Location);
        instance = Call<object>(copy.GetType("Growth.Plugins")!, nameof(InCopy));
        return context;
    }

    static Type EmitScript(int number)
    {
        var assembly = AssemblyBuilder.DefineDynamicAssembly(new($"Script{number}"), AssemblyBuilderAccess.RunAndCollect);
        var builder = assembly.DefineDynamicModule("Main").DefineType("Script", TypeAttributes.Public);
        var il = builder.DefineMethod("Evaluate", MethodAttributes.Public | MethodAttributes.Static, typeof(int), []).GetILGenerator();
        il.Emit(OpCodes.Ldc_I4, number);
        il.Emit(OpCodes.Ret);
        var type = builder.CreateType();
        Call<int>(type, "Evaluate");
        return type;
    }

    [MethodImpl(NoInlining)]
    public static void Load()
    {
        for (int i = 0; i < 5; i++)
        {
            var context = LoadCopy($"leaked {i}", out object instance);
            Call<int>(typeof(Plugins), nameof(OverWidget), instance.GetType());
            Call<int>(typeof(Holder<>).MakeGenericType(instance.GetType()), "OfWidget");
            Instances.Add(instance);
            context.Unload();
            Report.Add("Growth.dll", "Growth.Plugins.Instances");
        }
        for (int i = 0; i < 2; i++)
        {
            Contexts.Add(LoadCopy($"kept {i}", out _));
            Report.Add("Growth.dll", "Growth.Plugins.Contexts");
        }
        for (int i = 0; i < 3; i++)
        {
            Scripts.Add(EmitScript(i));
            Report.Add("Script#", "Growth.Plugins.Scripts");
        }

        // This one runs nothing, so that the runtime's log has no code that is gone.
        var gone = new AssemblyLoadContext("gone", isCollectible: true);
        gone.LoadFromAssemblyPath(typeof(Plugins).Assembly.Location);
        gone.Unload();
        Collected.Add(new WeakReference(gone, trackResurrection: true));
    }
}
