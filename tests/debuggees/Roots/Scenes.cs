using System.Reflection;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Runtime.Loader;
using System.Text.Json.Nodes;
using static Roots.Witnesses;

namespace Roots;

/// <summary>A parked thread for each way in which a stack can hold an object, or seem to.</summary>
public static unsafe partial class Scenes
{
    const MethodImplOptions Apart = MethodImplOptions.NoInlining;
    static readonly JsonObject Threads = [];
    static readonly SemaphoreSlim Arrived = new(0);
    public static bool Never;

    [DllImport("libc")]
    public static extern int gettid();

    [DllImport("libc")]
    static extern int pause();

    [DllImport("libc")]
    static extern void qsort(void* items, nint count, nint size, delegate* unmanaged<void*, void*, int> compare);

    public static JsonNode Start() => Run([
        Locals, Registers, Structs, Interior, Pinned, StackArguments, StackAlloc, OnStackReplacement, InNativeCode,
        UnderNativeCode, Reflected, new Holder().Synchronized, Catch, Finally, NormalFinally, Filter, CatchInCatch, ThrowFromCatch,
        ThrowFromFinally, CatchInFilter, FinallyInCatch, Rethrown, AfterCatch, NullReference, NullReferenceFilter, FirstChance,
        FinallyInFinally, ThroughReflection, CollectibleCode, CollectibleArgument, DynamicCode,
        FewOfMany, MostOfMany, ScatteredAmongMany, FewOfManyInterruptible, MostOfManyInterruptible,
    ]);

    // dotnet-dump gives up on some of these.
    public static JsonNode StartInStubs()
    {
        AssemblyLoadContext.Default.Resolving += (_, name) => name.Name == "Absent" && Park() ? null : null;
        return Run([PlainArguments, StructArguments, GenericArguments, ReflectedStruct]);
    }

    public static JsonNode Crowd(int count)
    {
        for (int i = 0; i < count; i++)
            Launch($"crowd {i}", Registers);
        return count;
    }

    public static JsonNode Run(ThreadStart[] scenes)
    {
        foreach (var scene in scenes)
            Launch(scene.Method.Name, scene);
        return Threads.DeepClone();
    }

    static void Launch(string name, ThreadStart scene)
    {
        new Thread(scene) { Name = name, IsBackground = true }.Start();
        Arrived.Wait();
    }

    [MethodImpl(Apart)]
    public static void Arrive()
    {
        Threads[Thread.CurrentThread.Name!] = gettid();
        Arrived.Release();
    }

    [MethodImpl(Apart)]
    public static bool Park()
    {
        Arrive();
        Thread.Sleep(Timeout.Infinite);
        return true;
    }

    [MethodImpl(Apart)]
    static void Use(params ReadOnlySpan<object?> values) => Witnesses.Use(values[0]);

    static void Locals()
    {
        Witness before = New("used before"), after = New("used after");
        Use(before, after);
        Park();
        Use(after);
    }

    // More than there are callee-saved registers.
    static void Registers()
    {
        Witness a = New("a"), b = New("b"), c = New("c"), d = New("d"), e = New("e"), f = New("f"), g = New("g");
        Park();
        a.Value = b.Value + c.Value + d.Value + e.Value + f.Value + g.Value;
    }

    public struct Triple(object left, long between, object right)
    {
        public object Left = left;
        public long Between = between;
        public object Right = right;
    }

    static void Structs()
    {
        var triple = new Triple(New("left"), 1, New("right"));
        ParkWith(ref triple.Between);
    }

    [MethodImpl(Apart)]
    static void ParkWith(ref long value)
    {
        Park();
        value++;
    }

    [MethodImpl(Apart)]
    static ref long Inside(string name) => ref Watch(name, new long[100])[57];

    static void Interior()
    {
        var span = MemoryMarshal.CreateSpan(ref Inside("span"), 3);
        ParkWith(ref Inside("reference"));
        span[1]++;
    }

    static void Pinned()
    {
        fixed (long* element = &Inside("fixed"))
        {
            Park();
            *element = 1;
        }
    }

    static void StackArguments() => Nine(1, 2, 3, 4, 5, New("sixth"), New("seventh"), New("unused"), new(New("left"), 1, New("right")));

    [MethodImpl(Apart)]
    static void Nine(long a, long b, long c, long d, long e, Witness sixth, Witness seventh, Witness unused, Triple triple)
    {
        Park();
        Use(sixth, seventh, triple.Right);
    }

    static void StackAlloc()
    {
        var triple = new Triple(New("left"), 1, New("right"));
        Span<long> room = stackalloc long[Environment.ProcessorCount + 40];
        ParkWith(ref room[3]);
        Use(triple);
    }

    static void OnStackReplacement()
    {
        Witness before = New("used before"), after = New("used after");
        Use(before);
        for (int i = 0; i < 200_000; i++)
        {
            if (i == 150_000)
            {
                var inner = New("inner");
                Park();
                Use(inner);
            }
        }
        Use(after);
    }

    static void InNativeCode()
    {
        Witness outer = New("outer"), other = New("other");
        Pause();
        outer.Value = other.Value;
    }

    [MethodImpl(Apart)]
    static void Pause()
    {
        var inner = New("inner");
        Arrive();
        while (!Never)
            pause();
        inner.Value++;
    }

    static void UnderNativeCode()
    {
        Witness outer = New("outer"), other = New("other");
        long* items = stackalloc long[2];
        qsort(items, 2, sizeof(long), &Compare);
        outer.Value = other.Value;
    }

    [UnmanagedCallersOnly]
    static int Compare(void* left, void* right)
    {
        var inner = New("callback");
        Park();
        return (int)inner.Value;
    }

    public sealed class Holder
    {
        [MethodImpl(MethodImplOptions.Synchronized | Apart)]
        void Locked() => Park();

        public void Synchronized() => Watch("this", new Holder()).Locked();

        public static void Take(object first, Witness second) => Park();

        // Fill gets the runtime's buffer for the result, but only x64 passes that as an argument.
        [MethodImpl(MethodImplOptions.AggressiveOptimization)]
        public static Triple Make()
        {
            if (RuntimeInformation.ProcessArchitecture == Architecture.X64)
                return ((delegate*<Triple>)(delegate*<ref Triple, ref Triple>)&Fill)();
            Triple own = default;
            return Fill(ref own);
        }

        static ref Triple Fill(ref Triple result)
        {
            Store(ref result);
            Park();
            return ref result;
        }

        [MethodImpl(Apart)]
        static void Store(ref Triple result) => result.Left = New("result");
    }

    static void Reflected() => typeof(Holder).GetMethod(nameof(Holder.Take))!.Invoke(null, [New("first"), New("second")]);

    static void ReflectedStruct() => typeof(Holder).GetMethod(nameof(Holder.Make))!.Invoke(null, null);

    // The callers keep no reference to the collectible type: only its code, or its place in an instantiation, does.
    [MethodImpl(Apart)]
    static Type CollectibleType()
    {
        var type = AssemblyBuilder.DefineDynamicAssembly(new("Collectible"), AssemblyBuilderAccess.RunAndCollect)
            .DefineDynamicModule("Collectible").DefineType("Unloadable", TypeAttributes.Public);
        EmitParking(type.DefineMethod("Run", MethodAttributes.Public | MethodAttributes.Static).GetILGenerator());
        var made = type.CreateType();
        Watch("allocator", made.GetType().GetField("m_keepalive", BindingFlags.NonPublic | BindingFlags.Instance)!.GetValue(made)!);
        return made;
    }

    static void EmitParking(ILGenerator il)
    {
        il.Emit(OpCodes.Call, typeof(Scenes).GetMethod(nameof(Park))!);
        il.Emit(OpCodes.Pop);
        il.Emit(OpCodes.Ret);
    }

    static void Call(Func<nint> entry)
    {
        ((delegate*<void>)entry())();
        Use(Threads);
    }

    static void CollectibleCode() => Call(() => CollectibleType().GetMethod("Run")!.MethodHandle.GetFunctionPointer());

    static void CollectibleArgument() =>
        Call(() => typeof(Scenes).GetMethod(nameof(Shared))!.MakeGenericMethod(CollectibleType()).MethodHandle.GetFunctionPointer());

    [MethodImpl(Apart)]
    public static void Shared<T>()
    {
        Park();
        Use(new T[1]);
    }

    static void DynamicCode() => Call(() =>
    {
        const BindingFlags Private = BindingFlags.NonPublic | BindingFlags.Instance;
        var method = new DynamicMethod("Run", null, null);
        EmitParking(method.GetILGenerator());
        var handle = (RuntimeMethodHandle)typeof(DynamicMethod).GetMethod("GetMethodDescriptor", Private)!.Invoke(method, null)!;
        Watch("resolver", typeof(DynamicMethod).GetField("_resolver", Private)!.GetValue(method)!);
        return handle.GetFunctionPointer();
    });

    // Compiling these loads an assembly, whose resolution parks the thread while the arguments are still the stub's.
    static void PlainArguments() => Absent.Uncompiled<TakesPlain>()(
        New("first"), 1, 2, 3, 4, 5, 6, 7, 8, 9, ref Inside("reference"), Hidden("number"), 1, 2, New("sixth"), Hidden("stack number"), Watch("stack", new List<int>()));

    [MethodImpl(Apart)]
    static nint Hidden(string name)
    {
        var witness = New(name);
        return Unsafe.As<Witness, nint>(ref witness);
    }

    static void StructArguments()
    {
        Absent.Uncompiled<Takes>()(New("first"), 1.5, ref Inside("reference"), new(New("left"), 1, New("right")), 7, new(New("pair"), 2), New("sixth"), New("stack"));
    }

    static void GenericArguments() => Absent.Uncompiled<TakesPair>()(new(2, New("value")), New("last"));

    public record struct Pair(object Reference, long Number);

    delegate void TakesPlain(object first, double a, double b, double c, double d, double e, double f, double g, double h, float onStack,
        ref long reference, nint number, int i, byte j, Witness sixth, nint stackNumber, List<int> stack);

    delegate void Takes(object first, double real, ref long reference, Triple triple, long number, Pair pair, Witness sixth, Witness stack);

    delegate void TakesPair(KeyValuePair<long, object> pair, Witness last);
}
