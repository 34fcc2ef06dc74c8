using System.Reflection.Emit;

namespace Roots;

// Methods with so many references that their GC info is packed as runs, and shares sets among calls.
public static partial class Scenes
{
    const int ManyLocals = 90;

    static void FewOfMany() => Crowded(i => i is > 40 and < 44, isInterruptible: false)();

    static void MostOfMany() => Crowded(i => i is not (> 40 and < 44), isInterruptible: false)();

    static void ScatteredAmongMany() => Crowded(i => i % 3 == 0, isInterruptible: false)();

    static void FewOfManyInterruptible() => Crowded(i => i is > 40 and < 44, isInterruptible: true)();

    static void MostOfManyInterruptible() => Crowded(i => i is not (> 40 and < 44), isInterruptible: true)();

    static Action Crowded(Func<int, bool> isUsedLater, bool isInterruptible)
    {
        var method = new DynamicMethod(nameof(Crowded), null, null);
        var il = method.GetILGenerator();
        var locals = Enumerable.Range(0, ManyLocals).Select(_ => il.DeclareLocal(typeof(Witness))).ToArray();
        void UseAll(bool areLater)
        {
            foreach (var local in locals.Where(each => isUsedLater(each.LocalIndex) == areLater))
            {
                il.Emit(OpCodes.Ldloc, local);
                il.Emit(OpCodes.Call, typeof(Witnesses).GetMethod(nameof(Witnesses.Use))!);
            }
        }

        foreach (var local in locals)
        {
            il.Emit(OpCodes.Ldstr, $"local {local.LocalIndex}");
            il.Emit(OpCodes.Call, typeof(Witnesses).GetMethod(nameof(Witnesses.New))!);
            il.Emit(OpCodes.Stloc, local);
        }
        UseAll(areLater: false);
        for (int i = 0; i < 300; i++)
        {
            il.Emit(OpCodes.Call, typeof(Scenes).GetMethod(nameof(Park))!);
            il.Emit(OpCodes.Pop);
        }
        UseAll(areLater: true);
        if (isInterruptible)
        {
            // A loop without a call.
            var again = il.DefineLabel();
            il.MarkLabel(again);
            il.Emit(OpCodes.Volatile);
            il.Emit(OpCodes.Ldsfld, typeof(Scenes).GetField(nameof(Never))!);
            il.Emit(OpCodes.Brtrue, again);
        }
        il.Emit(OpCodes.Ret);
        return method.CreateDelegate<Action>();
    }
}
