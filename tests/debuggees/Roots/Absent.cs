using System.Reflection;
using System.Reflection.Emit;

namespace Roots;

public static class Absent
{
    /// <summary>A method that calls into an assembly that is nowhere, with the parameters of the delegate.</summary>
    public static T Uncompiled<T>() where T : Delegate
    {
        var absent = new PersistedAssemblyBuilder(new("Absent"), typeof(object).Assembly).DefineDynamicModule("Absent").DefineType("Absent", TypeAttributes.Public);
        var callee = absent.DefineMethod("Run", MethodAttributes.Public | MethodAttributes.Static);
        callee.GetILGenerator().Emit(OpCodes.Ret);
        absent.CreateType();

        var assembly = new PersistedAssemblyBuilder(new($"Caller{typeof(T).Name}"), typeof(object).Assembly);
        var type = assembly.DefineDynamicModule("Caller").DefineType("Caller", TypeAttributes.Public);
        var parameters = typeof(T).GetMethod("Invoke")!.GetParameters().Select(each => each.ParameterType).ToArray();
        var il = type.DefineMethod("Run", MethodAttributes.Public, null, parameters).GetILGenerator();
        il.Emit(OpCodes.Call, callee);
        il.Emit(OpCodes.Ret);
        type.CreateType();
        var image = new MemoryStream();
        assembly.Save(image);
        var loaded = Assembly.Load(image.ToArray()).GetType("Caller")!;
        return loaded.GetMethod("Run")!.CreateDelegate<T>(Witnesses.Watch("this", Activator.CreateInstance(loaded)!));
    }
}
