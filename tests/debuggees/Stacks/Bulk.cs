using System.Reflection;
using System.Reflection.Emit;
using System.Reflection.Metadata;
using System.Reflection.Metadata.Ecma335;
using System.Reflection.PortableExecutable;
using System.Runtime.CompilerServices;

namespace Stacks;

/// <summary>Writes an assembly with a PDB into the working folder, and has all its methods compiled.</summary>
public static class Bulk
{
    const int MethodsInFile = 25, LinesInMethod = 5;

    public static void Compile(int count)
    {
        var assembly = new PersistedAssemblyBuilder(new AssemblyName("Bulk"), typeof(object).Assembly);
        var module = assembly.DefineDynamicModule("Bulk");
        for (int first = 0; first < count; first += MethodsInFile)
        {
            var type = module.DefineType($"Bulk.Type{first}");
            var file = module.DefineDocument($"/src/Bulk/Type{first}.cs", Guid.Empty);
            for (int i = 0; i < MethodsInFile; i++)
            {
                var il = type.DefineMethod($"Method{i}", MethodAttributes.Public | MethodAttributes.Static).GetILGenerator();
                for (int line = 10 * i + 1; line <= 10 * i + LinesInMethod; line++)
                {
                    il.MarkSequencePoint(file, line, 1, line, 20);
                    il.Emit(OpCodes.Call, typeof(Workouts).GetMethod("Nothing")!);
                }
                il.Emit(OpCodes.Ret);
            }
            type.CreateType();
        }
        Save(assembly);
        foreach (var method in Assembly.LoadFrom("Bulk.dll").GetTypes().SelectMany(type => type.GetMethods()))
        {
            if (method.IsStatic)
                RuntimeHelpers.PrepareMethod(method.MethodHandle);
        }
    }

    static void Save(PersistedAssemblyBuilder assembly)
    {
        var metadata = assembly.GenerateMetadata(out var il, out _, out var symbols);
        var pdb = new PortablePdbBuilder(symbols, metadata.GetRowCounts(), default);
        BlobBuilder pdbBytes = new(), imageBytes = new();
        var directory = new DebugDirectoryBuilder();
        directory.AddCodeViewEntry("Bulk.pdb", pdb.Serialize(pdbBytes), pdb.FormatVersion);
        new ManagedPEBuilder(PEHeaderBuilder.CreateLibraryHeader(), new MetadataRootBuilder(metadata), il, debugDirectoryBuilder: directory).Serialize(imageBytes);
        File.WriteAllBytes("Bulk.pdb", pdbBytes.ToArray());
        File.WriteAllBytes("Bulk.dll", imageBytes.ToArray());
    }
}
