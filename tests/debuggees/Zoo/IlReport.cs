using System.Reflection;
using System.Reflection.Emit;
using System.Runtime.InteropServices;
using System.Text.Json.Nodes;

namespace Zoo;

/// <summary>What reflection says of methods' IL: the expected values for dumpil.</summary>
public static class IlReport
{
    const BindingFlags Declared = BindingFlags.Public | BindingFlags.NonPublic | BindingFlags.Static | BindingFlags.Instance | BindingFlags.DeclaredOnly;

    static readonly Dictionary<short, OpCode> Known = typeof(OpCodes).GetFields()
        .Select(field => (OpCode)field.GetValue(null)!)
        .Where(code => code.OpCodeType != OpCodeType.Nternal)
        .ToDictionary(code => code.Value);

    static readonly Dictionary<Type, string> Keywords = new()
    {
        [typeof(void)] = "void", [typeof(bool)] = "bool", [typeof(char)] = "char", [typeof(string)] = "string",
        [typeof(sbyte)] = "int8", [typeof(short)] = "int16", [typeof(int)] = "int32", [typeof(long)] = "int64",
        [typeof(byte)] = "uint8", [typeof(ushort)] = "uint16", [typeof(uint)] = "uint32", [typeof(ulong)] = "uint64",
        [typeof(float)] = "float32", [typeof(double)] = "float64", [typeof(object)] = "object",
        [typeof(nint)] = "native int", [typeof(nuint)] = "native uint", [typeof(TypedReference)] = "typedref",
    };

    static DynamicMethod? _dynamic;

    public static string Write(string path)
    {
        IlSamples.RunAll();
        _dynamic = IlSamples.Dynamic();
        Type[] library = [typeof(List<>), typeof(Dictionary<,>), typeof(Task), typeof(decimal), typeof(Enumerable)];
        var plugins = AppDomain.CurrentDomain.GetAssemblies().Where(assembly => assembly.GetName().Name == "Plugin");
        var instance = typeof(IlSamples).GetMethod("Tokens")!.MakeGenericMethod(typeof(string));
        var json = new JsonObject
        {
            ["samples"] = Describe([.. MethodsOf(typeof(IlSamples)), .. MethodsOf(typeof(Tiers))]),
            ["instances"] = Describe([instance, typeof(Cage<int>).GetMethod("Hold")!]),
            ["plugins"] = Describe(plugins.SelectMany(assembly => MethodsOf(assembly.GetType("Plugins.Entry")!))),
            ["library"] = Describe(library.SelectMany(MethodsOf)),
            ["emitted"] = Describe(IlSamples.Emit()),
            ["every_opcode"] = EveryOpcode(),
            ["without_il"] = new JsonObject
            {
                ["abstract"] = (long)typeof(Animal).GetMethod("Legs")!.MethodHandle.Value,
                ["delegate"] = (long)typeof(Action).GetMethod("Invoke")!.MethodHandle.Value,
                ["array"] = (long)typeof(string[,]).GetMethod("Get")!.MethodHandle.Value,
            },
        };
        File.WriteAllText(path, json.ToJsonString());
        return "il";
    }

    static IEnumerable<MethodBase> MethodsOf(Type type) =>
        type.GetMethods(Declared).Concat<MethodBase>(type.GetConstructors(Declared)).Where(method => method.GetMethodBody() != null);

    static JsonArray Describe(IEnumerable<MethodBase> methods) => [.. methods.Select(Describe)];

    static JsonNode Describe(MethodBase instance)
    {
        var method = Definition(instance);
        var body = method.GetMethodBody()!;
        return new JsonObject
        {
            ["name"] = method.Name,
            ["method_desc"] = (long)instance.MethodHandle.Value,
            ["code_size"] = body.GetILAsByteArray()!.Length,
            ["max_stack"] = body.MaxStackSize,
            ["init_locals"] = body.InitLocals,
            ["locals"] = new JsonArray([.. body.LocalVariables.Select(local => (JsonNode)(Name(local.LocalType) + (local.IsPinned ? " pinned" : "")))]),
            ["instructions"] = Decode(body.GetILAsByteArray()!, token => Resolve(method, token)),
            ["clauses"] = new JsonArray([.. body.ExceptionHandlingClauses.Select(Describe)]),
        };
    }

    static JsonNode Describe(ExceptionHandlingClause clause)
    {
        static JsonObject Range(int start, int length) => new() { ["start_offset"] = start, ["end_offset"] = start + length };
        bool isCatch = clause.Flags == ExceptionHandlingClauseOptions.Clause;
        var json = new JsonObject
        {
            ["kind"] = isCatch ? "catch" : clause.Flags.ToString().ToLowerInvariant(),
            ["try"] = Range(clause.TryOffset, clause.TryLength),
            ["handler"] = Range(clause.HandlerOffset, clause.HandlerLength),
        };
        if (isCatch)
            json["type"] = Path(clause.CatchType!);
        if (clause.Flags == ExceptionHandlingClauseOptions.Filter)
            json["filter"] = Range(clause.FilterOffset, clause.HandlerOffset - clause.FilterOffset);
        return json;
    }

    /// <summary>Each instruction as its offset, its name and its operand.</summary>
    static JsonArray Decode(byte[] il, Func<int, JsonNode?> resolve)
    {
        var instructions = new JsonArray();
        var reader = new BinaryReader(new MemoryStream(il));
        int Position() => (int)reader.BaseStream.Position;
        JsonArray Targets(params int[] distances) => [.. distances.Select(distance => (JsonNode)(Position() + distance))];
        while (Position() < il.Length)
        {
            int offset = Position();
            int first = reader.ReadByte();
            var code = Known[(short)(first == 0xfe ? first << 8 | reader.ReadByte() : first)];
            JsonNode? operand = code.OperandType switch
            {
                OperandType.InlineNone => null,
                OperandType.ShortInlineVar => reader.ReadByte(),
                OperandType.InlineVar => reader.ReadUInt16(),
                OperandType.ShortInlineI => reader.ReadSByte(),
                OperandType.InlineI => reader.ReadInt32(),
                OperandType.InlineI8 => reader.ReadInt64(),
                OperandType.ShortInlineR => new JsonObject { ["f"] = Convert.ToHexString(reader.ReadBytes(4)) },
                OperandType.InlineR => new JsonObject { ["d"] = Convert.ToHexString(reader.ReadBytes(8)) },
                OperandType.ShortInlineBrTarget => Targets(reader.ReadSByte()),
                OperandType.InlineBrTarget => Targets(reader.ReadInt32()),
                OperandType.InlineSwitch => Targets([.. Enumerable.Range(0, reader.ReadInt32()).Select(_ => reader.ReadInt32())]),
                _ => resolve(reader.ReadInt32()),
            };
            instructions.Add((JsonNode)new JsonArray(offset, code.Name, operand));
        }
        return instructions;
    }

    /// <summary>A body in native memory, which is never run. Each operand is 1, and so is each distance.</summary>
    static JsonObject EveryOpcode()
    {
        var il = new List<byte>();
        foreach (var code in Known.Values.Append(OpCodes.Nop).Append(OpCodes.Ret))
        {
            il.AddRange(code.Size == 2 ? [0xfe, (byte)code.Value] : [(byte)code.Value]);
            il.AddRange(code.OperandType switch
            {
                OperandType.InlineNone => [],
                OperandType.ShortInlineVar or OperandType.ShortInlineI or OperandType.ShortInlineBrTarget => [1],
                OperandType.InlineVar => [1, 0],
                OperandType.InlineI8 or OperandType.InlineR => [1, 0, 0, 0, 0, 0, 0, 0],
                OperandType.InlineSwitch => [1, 0, 0, 0, 1, 0, 0, 0],
                _ => [1, 0, 0, 0],
            });
        }
        byte[] body = [0x03, 0x30, 8, 0, .. BitConverter.GetBytes(il.Count), 0, 0, 0, 0, .. il];
        nint address = Marshal.AllocHGlobal(body.Length);
        Marshal.Copy(body, 0, address, body.Length);
        return new JsonObject { ["address"] = (long)address, ["instructions"] = Decode([.. il], token => $"TOKEN {token:x}") };
    }

    static JsonNode Resolve(MethodBase user, int token)
    {
        const int standAloneSig = 0x11, typeSpec = 0x1b, userString = 0x70;
        if (token >> 24 == userString)
            return new JsonObject { ["units"] = Convert.ToHexString(MemoryMarshal.AsBytes(user.Module.ResolveString(token).AsSpan())) };
        if (token >> 24 == standAloneSig)
            return new JsonObject { ["signature"] = token };
        var member = user.Module.ResolveMember(token, user.DeclaringType!.GetGenericArguments(), user.IsGenericMethod ? user.GetGenericArguments() : null)!;
        if (member is Type type)
            return token >> 24 == typeSpec ? Name(type) : Path(type);
        var declaring = member.DeclaringType!;
        string name = $"{(declaring.IsGenericType || declaring.IsArray ? Name(declaring) : Path(declaring))}::{member.Name}";
        if (member is not MethodBase method)
            return $"{Name(member.Module.ResolveField(member.MetadataToken)!.FieldType)} {name}";
        var definition = declaring.IsArray ? method : Definition(method);
        string arguments = method.IsGenericMethod ? $"<{Names(method.GetGenericArguments())}>" : "";
        string parameters = Names(definition.GetParameters().Select(parameter => parameter.ParameterType));
        return $"{Name((definition as MethodInfo)?.ReturnType ?? typeof(void))} {name}{arguments}({parameters})";
    }

    static MethodBase Definition(MethodBase method) => method.Module.ResolveMethod(method.MetadataToken)!;

    static string Path(Type type) => type.FullName!.Replace('+', '/');

    static string Names(IEnumerable<Type> types) => string.Join(",", types.Select(Name));

    /// <summary>As IL assembly writes it, less assemblies and modifiers.</summary>
    static string Name(Type type) => type switch
    {
        { IsGenericParameter: true } => (type.IsGenericMethodParameter ? "!!" : "!") + type.GenericParameterPosition,
        { IsArray: true } => $"{Name(type.GetElementType()!)}[{new string(',', type.GetArrayRank() - 1)}]",
        { HasElementType: true } => Name(type.GetElementType()!) + (type.IsPointer ? "*" : "&"),
        { IsFunctionPointer: true } => $"method {Name(type.GetFunctionPointerReturnType())} *({Names(type.GetFunctionPointerParameterTypes())})",
        { IsGenericType: true } => $"{Kind(type)} {Path(type.GetGenericTypeDefinition())}<{Names(type.GetGenericArguments())}>",
        _ => Keywords.GetValueOrDefault(type) ?? $"{Kind(type)} {Path(type)}",
    };

    static string Kind(Type type) => type.IsValueType ? "valuetype" : "class";
}
