using System.Collections;
using System.Globalization;
using System.Reflection;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Text;
using System.Text.Json.Nodes;

namespace Objects;

/// <summary>Describes values by reflection and by the framework's own formats.</summary>
public static class Report
{
    const BindingFlags Declared = BindingFlags.Public | BindingFlags.NonPublic | BindingFlags.DeclaredOnly;

    public static string Name(Type type)
    {
        if (type.HasElementType)
            return Name(type.GetElementType()!) + type.Name[type.GetElementType()!.Name.Length..];
        if (type.IsFunctionPointer)
            return "function pointer";
        var arguments = new Queue<Type>(type.GenericTypeArguments);
        var parts = (type.IsGenericType ? type.GetGenericTypeDefinition() : type).FullName!.Split('+').Select(part => part.Split('`') is [var stem, var count]
            ? $"{stem}<{string.Join(", ", Enumerable.Range(0, int.Parse(count)).Select(_ => Name(arguments.Dequeue())))}>"
            : part);
        return string.Join('+', parts);
    }

    // JSON writers replace halves of surrogate pairs.
    static string Units(string text) => Convert.ToHexStringLower(MemoryMarshal.AsBytes(text.AsSpan()));

    static unsafe string? Scalar(object value) => value switch
    {
        string or StringBuilder or char => Units(value.ToString()!),
        bool or Enum => value.ToString(),
        float number => BitConverter.SingleToUInt32Bits(float.IsNaN(number) ? 0 : number).ToString(),
        double number => double.IsNaN(number) ? "NaN" : BitConverter.DoubleToUInt64Bits(number).ToString(),
        nint or nuint => $"0x{value:x}",
        Pointer => $"0x{(nint)Pointer.Unbox(value):x}",
        DateTime { Kind: DateTimeKind.Local } date => $"{DateTime.SpecifyKind(date, DateTimeKind.Unspecified):o} local",
        DateTime or DateTimeOffset => $"{value:o}",
        TimeSpan or Guid or decimal or sbyte or byte or short or ushort or int or uint or long or ulong => Convert.ToString(value, CultureInfo.InvariantCulture),
        _ => null,
    };

    static TItem[] Spread<TBuffer, TItem>(TBuffer buffer, int length) => MemoryMarshal.CreateSpan(ref Unsafe.As<TBuffer, TItem>(ref buffer), length).ToArray();

    static IEnumerable? Items(object value, FieldInfo? holder)
    {
        var type = value.GetType();
        if ((type.GetCustomAttribute<InlineArrayAttribute>()?.Length ?? holder?.GetCustomAttribute<FixedBufferAttribute>()?.Length) is not { } length)
            return value as IEnumerable;
        var item = type.GetFields(Declared | BindingFlags.Instance).Single().FieldType;
        return (IEnumerable)typeof(Report).GetMethod(nameof(Spread), Declared | BindingFlags.Static)!.MakeGenericMethod(type, item).Invoke(null, [value, length])!;
    }

    static IEnumerable<FieldInfo> InstanceFields(Type? type) => type is null || type.Namespace?.StartsWith("System.Collections") == true && !type.IsValueType
        ? []
        : InstanceFields(type.BaseType).Concat(type.GetFields(Declared | BindingFlags.Instance).OrderBy(field => field.MetadataToken));

    // On arm64, FieldInfo.GetValue dies of SIGBUS on a field that is not aligned.
    static object? ValueOf(FieldInfo field, object? owner)
    {
        if (field.IsStatic || !field.FieldType.IsPrimitive || field.DeclaringType is not { IsValueType: true, StructLayoutAttribute.Pack: 1 or 2 } type)
            return field.GetValue(owner);
        var method = new DynamicMethod("Read", typeof(object), [typeof(object)], type);
        var il = method.GetILGenerator();
        il.Emit(OpCodes.Ldarg_0);
        il.Emit(OpCodes.Unbox, type);
        il.Emit(OpCodes.Ldfld, field);
        il.Emit(OpCodes.Box, field.FieldType);
        il.Emit(OpCodes.Ret);
        return method.CreateDelegate<Func<object?, object>>()(owner);
    }

    static JsonArray Fields(IEnumerable<FieldInfo> fields, object? owner) => [.. fields.Select(field => new JsonArray(field.Name, Describe(ValueOf(field, owner), field)))];

    public static JsonNode? Describe(object? value, FieldInfo? holder = null)
    {
        if (value is null)
            return null;
        var node = new JsonObject { ["type"] = Name(holder?.FieldType is { IsPointer: true } or { IsFunctionPointer: true } ? holder.FieldType : value.GetType()) };
        if (Scalar(value) is { } text)
        {
            node["text"] = text;
            return node;
        }
        var items = Items(value, holder);
        if (value is IDictionary dictionary)
            node["keys"] = new JsonArray([.. dictionary.Keys.Cast<object>().Select(key => Describe(key))]);
        if (items is not null)
            node["items"] = new JsonArray([.. ((value as IDictionary)?.Values ?? items).Cast<object?>().Select(item => Describe(item))]);
        if (items is null || value is Shelf)
            node["fields"] = Fields(InstanceFields(value.GetType()), value);
        return node;
    }

    public static JsonArray DeclaredTypes(object value) => [.. InstanceFields(value.GetType()).Select(field => (JsonNode)Name(field.FieldType))];

    public static JsonArray StaticsOf(Type type) => Fields(type.GetFields(Declared | BindingFlags.Static).OrderBy(field => field.MetadataToken), null);

    public static JsonArray Calls(Delegate whole) => [.. whole.GetInvocationList().Select(call => new JsonObject
    {
        ["name"] = call.Method.Name,
        ["token"] = call.Method.DeclaringType is null ? null : call.Method.MetadataToken,
        ["static"] = call.Method.IsStatic,
        ["target"] = call.Target is null ? null : Name(call.Target.GetType()),
    })];
}
