using System.Reflection;
using System.Reflection.Emit;

namespace Pgo;

/// <summary>Writes a made-up profile of this assembly in the form that crossgen2 takes, which is an assembly too.</summary>
public static class Mibc
{
    const int Edge = 385, Samples = 177, Types = 195, Methods = 196, Slots = 4, AllParts = 15;
    const int Virtual = int.MinValue, Interface = Virtual | 0x40000000, Delegate = 0x20000000;

    public static void Write(string path)
    {
        var assembly = new PersistedAssemblyBuilder(new AssemblyName("Profile"), typeof(object).Assembly);
        ModuleBuilder module = assembly.DefineDynamicModule("Profile");
        const MethodAttributes Global = MethodAttributes.Public | MethodAttributes.Static;
        MethodBuilder group = module.DefineGlobalMethod("Assemblies_Pgo_1", Global, null, null);
        ILGenerator il = group.GetILGenerator();

        Type lid = typeof(Box<int>.Lid<Tag>), circle = typeof(Circle), circles = typeof(Circle[]);
        MethodInfo corners = typeof(Square).GetMethod("Corners")!, area = circle.GetMethod("Area")!;
        Method(il, typeof(Work).GetMethod("Few")!,
            [Samples, 1, Virtual, Slots], [Types, 1, Virtual, lid, lid, circle, lid],
            [Samples, 7, Interface, Slots], [Types, 7, Interface, circle, circle, circle, circle],
            [Samples, 14, Delegate, Slots], [Methods, 14, Delegate, corners, area, corners, corners],
            [Samples, 21, Virtual, Slots], [Types, 21, Virtual, circles, circles, circle, circles]);
        Method(il, typeof(Work).GetMethod("Generic")!.MakeGenericMethod(typeof(Tag)), [Edge, 5, 0, 700], [Edge, 19, 0, 70000]);
        // No block begins at offset 1.
        Method(il, typeof(Work).GetMethod("Overloaded", [typeof(int)])!, [Edge, 1, 0, 5]);
        il.Emit(OpCodes.Ret);

        ILGenerator index = module.DefineGlobalMethod("AssemblyDictionary", Global, null, null).GetILGenerator();
        index.Emit(OpCodes.Ldstr, "Pgo;");
        index.Emit(OpCodes.Ldtoken, group);
        index.Emit(OpCodes.Pop);
        index.Emit(OpCodes.Ret);
        module.CreateGlobalFunctions();
        assembly.Save(path);
    }

    // A record is its kind, IL offset and detail, then its values.
    static void Method(ILGenerator il, MethodInfo method, params object[][] records)
    {
        il.Emit(OpCodes.Ldtoken, method);
        il.Emit(OpCodes.Ldstr, "InstrumentationDataStart");
        foreach (object[] record in records)
        {
            foreach (object item in (object[])[AllParts, record[1], record[0], record.Length - 3, .. record[2..]])
            {
                if (item is Type type)
                    il.Emit(OpCodes.Ldtoken, type);
                else if (item is MethodInfo target)
                    il.Emit(OpCodes.Ldtoken, target);
                else
                    il.Emit(OpCodes.Ldc_I4, (int)item);
            }
        }
        il.Emit(OpCodes.Ldstr, "InstrumentationDataEnd");
        il.Emit(OpCodes.Pop);
    }
}
