using System.Reflection;
using System.Reflection.Emit;
using System.Text.Json.Nodes;

namespace Zoo;

/// <summary>What the process says of itself: the tests' expected values.</summary>
public sealed class Report
{
    readonly JsonObject _methods = [];
    readonly JsonObject _types = [];
    readonly JsonArray _garbage = [];

    public void Method(string label, MethodBase method)
    {
        var handle = method is DynamicMethod dynamic ? HandleOf(dynamic) : method.MethodHandle;
        _methods[label] = new JsonObject
        {
            ["method_desc"] = (long)handle.Value,
            ["entry"] = (long)handle.GetFunctionPointer(),
            ["name"] = method.Name,
            ["token"] = method is DynamicMethod ? null : method.MetadataToken,
            ["method_table"] = (long?)method.DeclaringType?.TypeHandle.Value,
        };
    }

    public void Doomed(DynamicMethod method) => _garbage.Add((JsonNode)(long)HandleOf(method).Value);

    public void Type(string label, Type type) => _types[label] = new JsonObject
    {
        ["method_table"] = (long)type.TypeHandle.Value,
        ["parent"] = (long?)type.BaseType?.TypeHandle.Value,
        ["token"] = type.MetadataToken,
        ["interfaces"] = type.GetInterfaces().Length,
    };

    public override string ToString()
    {
        var json = new JsonObject
        {
            ["pid"] = Environment.ProcessId,
            ["version"] = Environment.Version.ToString(),
            ["methods"] = _methods,
            ["types"] = _types,
            ["garbage"] = _garbage,
        };
        var assemblies = new JsonArray();
        json["assemblies"] = assemblies;
        // Serializing loads assemblies, so do it once before listing them.
        json.ToJsonString();
        foreach (var assembly in AppDomain.CurrentDomain.GetAssemblies())
        {
            assemblies.Add((JsonNode)new JsonObject
            {
                ["name"] = assembly.GetName().Name,
                ["path"] = assembly.IsDynamic ? "" : assembly.Location,
                ["dynamic"] = assembly.IsDynamic,
                ["collectible"] = assembly.IsCollectible,
            });
        }
        return json.ToJsonString();
    }

    static RuntimeMethodHandle HandleOf(DynamicMethod method) => (RuntimeMethodHandle)typeof(DynamicMethod)
        .GetMethod("GetMethodDescriptor", BindingFlags.NonPublic | BindingFlags.Instance)!.Invoke(method, null)!;
}
