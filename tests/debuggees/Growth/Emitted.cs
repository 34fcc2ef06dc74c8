using System.Linq.Expressions;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;
using System.Text.RegularExpressions;

namespace Growth;

/// <summary>Dynamic methods. Those named Garbage are collected, and leave holes in their heaps.</summary>
public static class Emitted
{
    public static readonly Ledger Report = new();
    public static readonly List<WeakReference> Collected = [];

    static readonly Dictionary<int, Func<int, int>> Rules = [];
    static Func<int, int>? Changed;
    static readonly List<Regex> Patterns = [];
    static readonly List<Func<int, int>> Readers = [];
    static Func<int, int>? Caller;

    static Func<int, int> Rule(int seed)
    {
        var value = Expression.Parameter(typeof(int));
        Expression body = value;
        for (int i = 0; i < 20; i++)
            body = Expression.Divide(Expression.Add(body, Expression.Constant(seed + i)), value);
        var rule = Expression.Lambda<Func<int, int>>(body, value).Compile();
        rule(1);
        return rule;
    }

    static DynamicMethod Method(string name, int divisions, DynamicMethod? callee = null)
    {
        var method = new DynamicMethod(name, typeof(int), [typeof(int)], typeof(Emitted).Module);
        var il = method.GetILGenerator();
        il.Emit(OpCodes.Ldarg_0);
        for (int i = 0; i < divisions; i++)
        {
            il.Emit(OpCodes.Ldarg_0);
            il.Emit(OpCodes.Div);
        }
        if (callee != null)
            il.Emit(OpCodes.Call, callee);
        il.Emit(OpCodes.Ret);
        return method;
    }

    static Func<int, int> Run(DynamicMethod method)
    {
        var function = method.CreateDelegate<Func<int, int>>();
        function(1);
        return function;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static void MakeLasting()
    {
        for (int i = 0; i < 300; i++)
        {
            Rules[i] = Rule(i);
            Report.Add("lambda_method#", "Growth.Emitted.Rules");
        }
        for (int i = 0; i < 40; i++)
        {
            Changed += Rule(i);
            Report.Add("lambda_method#", "Growth.Emitted.Changed");
        }
        for (int i = 0; i < 12; i++)
        {
            Patterns.Add(new Regex($"a{{{i + 1}}}[bc]+d", RegexOptions.Compiled));
            Patterns[i].IsMatch(new string('a', 20) + "bd");
            Report.Add("Regex#_Scan", "Growth.Emitted.Patterns");
        }
        var garbage = new List<Func<int, int>>();
        for (int i = 0; i < 10; i++)
        {
            garbage.Add(Run(Method($"Garbage{i}", 100 + 150 * i)));
            Collected.Add(new WeakReference(garbage[i].Method, trackResurrection: true));
            Readers.Add(Run(Method($"Deserialize{Guid.NewGuid()}", 1)));
            Report.Add("Deserialize#", "Growth.Emitted.Readers");
            Readers.Add(Run(Method($"ReadInt32_{i}", 1)));
            Report.Add("ReadInt32_#", "Growth.Emitted.Readers");
        }
        GC.KeepAlive(garbage);

        // Only a method of another group holds this one.
        Caller = Run(Method("Caller", 1, Method("Callee7", 40)));
        Report.Add("Caller", "Growth.Emitted.Caller");
        Report.Add("Callee7", "Growth.Emitted.Caller");
    }

    // On a thread of its own, so that no stale stack slot holds any.
    public static void MakeGarbage()
    {
        var thread = new Thread(() =>
        {
            for (int i = 0; i < 3; i++)
            {
                Rule(i);
                Report.Add("lambda_method#", Ledger.Nothing);
            }
        });
        thread.Start();
        thread.Join();
    }
}
