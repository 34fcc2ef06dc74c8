using System.Reflection;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;
using System.Runtime.Loader;

namespace Zoo;

/// <summary>Code that has no assembly file behind it, or whose assembly can be unloaded.</summary>
public static class Emitted
{
    public const string HostileName = "Odd\u001b[31m\"name\"\n<b>";

    static readonly List<object> Alive = [];

    public static void RunAll(Report report)
    {
        MakeGarbage(report);
        report.Method("dynamic", Dynamic("Lambda", [typeof(int), typeof(string), typeof(Cat), typeof(List<int>), typeof(Bird[])]));
        report.Method("dynamic_hostile", Dynamic(HostileName, [typeof(int)]));
        report.Method("emit", Emit("Emitted", AssemblyBuilderAccess.Run));
        report.Method("emit_collectible", Emit("EmittedCollectible", AssemblyBuilderAccess.RunAndCollect));

        string folder = AppContext.BaseDirectory;
        var collectible = new AssemblyLoadContext("collectible", isCollectible: true);
        Alive.Add(collectible);
        report.Method("from_bytes", RunPlugin(Assembly.Load(File.ReadAllBytes(folder + "Plugin.dll"))));
        report.Method("collectible", RunPlugin(collectible.LoadFromAssemblyPath(folder + "Plugin.dll")));
        foreach (string build in new[] { "precompiled", "debug" })
        {
            if (Environment.GetEnvironmentVariable($"ZOO_{build.ToUpperInvariant()}_PLUGIN") is { } path)
                report.Method(build, RunPlugin(new AssemblyLoadContext(build).LoadFromAssemblyPath(path)));
        }

        // A dynamic method's code is freed by the second finalization.
        for (int i = 0; i < 3; i++)
        {
            GC.Collect();
            GC.WaitForPendingFinalizers();
        }
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void MakeGarbage(Report report)
    {
        for (int i = 0; i < 8; i++)
        {
            Dynamic($"Kept{i}", []);
            report.Doomed(Dynamic($"Garbage{i}", []));
            Alive.RemoveAt(Alive.Count - 1);
        }
    }

    public static DynamicMethod Dynamic(string name, Type[] parameters)
    {
        var method = new DynamicMethod(name, typeof(int), parameters);
        ReturnConstant(method.GetILGenerator());
        method.Invoke(null, [.. parameters.Select(type => type.IsValueType ? Activator.CreateInstance(type) : null)]);
        Alive.Add(method);
        return method;
    }

    static MethodInfo Emit(string assemblyName, AssemblyBuilderAccess access)
    {
        var module = AssemblyBuilder.DefineDynamicAssembly(new AssemblyName(assemblyName), access).DefineDynamicModule("main");
        var outer = module.DefineType("Made.Up", TypeAttributes.Public);
        var nested = outer.DefineNestedType("Nested", TypeAttributes.NestedPublic);
        const MethodAttributes attributes = MethodAttributes.Public | MethodAttributes.Static;
        // Methods defined out of their types' order make the runtime add indirection tables.
        ReturnConstant(nested.DefineMethod("Answer", attributes, typeof(int), [typeof(Cat), outer]).GetILGenerator());
        ReturnConstant(outer.DefineMethod("Other", attributes, typeof(int), []).GetILGenerator());
        outer.CreateType().GetMethod("Other")!.Invoke(null, null);
        var method = nested.CreateType().GetMethod("Answer")!;
        method.Invoke(null, [null, null]);
        Alive.Add(method);
        return method;
    }

    /// <summary>Saves an assembly of many methods and compiles them all: a large app, in short.</summary>
    public static void Bulk(int count)
    {
        var assembly = new PersistedAssemblyBuilder(new AssemblyName("Bulk"), typeof(object).Assembly);
        var module = assembly.DefineDynamicModule("Bulk");
        const int perType = 50;
        for (int first = 0; first < count; first += perType)
        {
            var type = module.DefineType($"Bulk.Type{first / perType}", TypeAttributes.Public);
            for (int i = first; i < Math.Min(count, first + perType); i++)
            {
                var method = type.DefineMethod($"Method{i}", MethodAttributes.Public | MethodAttributes.Static, typeof(int), [typeof(string), typeof(Cat)]);
                ReturnConstant(method.GetILGenerator());
            }
            type.CreateType();
        }
        string path = Path.Combine(Path.GetTempPath(), "Bulk.dll");
        assembly.Save(path);
        foreach (var type in Assembly.LoadFrom(path).GetTypes())
        {
            foreach (var method in type.GetMethods(BindingFlags.Public | BindingFlags.Static))
                RuntimeHelpers.PrepareMethod(method.MethodHandle);
        }
    }

    static void ReturnConstant(ILGenerator il)
    {
        il.Emit(OpCodes.Ldc_I4, 42);
        il.Emit(OpCodes.Ret);
    }

    static MethodInfo RunPlugin(Assembly assembly)
    {
        var method = assembly.GetType("Plugins.Entry")!.GetMethod("Run")!;
        method.Invoke(null, [1]);
        Alive.Add(method);
        return method;
    }
}
