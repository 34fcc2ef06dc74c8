using System.Reflection.Metadata;
using System.Reflection.Metadata.Ecma335;
using System.Reflection.PortableExecutable;
using System.Runtime.Loader;

namespace Zoo;

/// <summary>Edits the debug plugin as hot reload does. It needs DOTNET_MODIFIABLE_ASSEMBLIES=debug.</summary>
public static class HotReload
{
    /// <summary>Makes Entry.Run return `result`, and gives what it then returns.</summary>
    public static string Edit(int result)
    {
        var assembly = AssemblyLoadContext.All.Single(context => context.Name == "debug").Assemblies.Single();
        var method = assembly.GetType("Plugins.Entry")!.GetMethod("Run")!;
        using var image = new PEReader(File.OpenRead(assembly.Location));
        var old = image.GetMetadataReader();
        int End(HeapIndex heap) => (old.GetHeapSize(heap) + 3) & ~3;
        var delta = new MetadataBuilder(End(HeapIndex.UserString), old.GetHeapSize(HeapIndex.String), End(HeapIndex.Blob), End(HeapIndex.Guid));
        var module = old.GetModuleDefinition();
        delta.AddModule(1, delta.GetOrAddString(old.GetString(module.Name)), delta.GetOrAddGuid(old.GetGuid(module.Mvid)), delta.GetOrAddGuid(Guid.NewGuid()), default);

        // An address of zero would mean no body.
        var il = new BlobBuilder();
        il.WriteUInt32(0);
        var code = new InstructionEncoder(new BlobBuilder());
        code.LoadConstantI4(result);
        code.OpCode(ILOpCode.Ret);
        int body = new MethodBodyStreamEncoder(il).AddMethodBody(code);

        var handle = (MethodDefinitionHandle)MetadataTokens.EntityHandle(method.MetadataToken);
        var row = old.GetMethodDefinition(handle);
        delta.AddMethodDefinition(row.Attributes, row.ImplAttributes, delta.GetOrAddString(method.Name), delta.GetOrAddBlob(old.GetBlobBytes(row.Signature)), body, default);
        delta.AddEncLogEntry(handle, EditAndContinueOperation.Default);
        delta.AddEncMapEntry(handle);
        var metadata = new BlobBuilder();
        new MetadataRootBuilder(delta, suppressValidation: true).Serialize(metadata, 0, 0);
        MetadataUpdater.ApplyUpdate(assembly, metadata.ToArray(), il.ToArray(), []);
        return $"edited {method.Invoke(null, [1])}";
    }
}
