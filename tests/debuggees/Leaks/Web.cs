using System.Text.Json.Nodes;

namespace Leaks;

public sealed class Knot
{
    public Knot? Left;
    public Knot? Right;
}

/// <summary>A seeded random graph. The GC itself tells what each knot retains: all that dies when it is cut out.</summary>
public static class Web
{
    const int Size = 400;
    const int Samples = 40;

    static Knot? Top;

    public static JsonArray Build()
    {
        var losses = new JsonArray();
        for (int victim = 0; victim < Samples; victim++)
        {
            WeakReference[] knots = [];
            Program.OnOwnThread(() => knots = [.. Weave(victim).Select(knot => new WeakReference(knot))]);
            GC.Collect();
            losses.Add(knots.Count(knot => !knot.IsAlive));
        }
        Program.OnOwnThread(() =>
        {
            foreach (var (index, knot) in Weave(-1).Take(Samples).Index())
                Program.Known($"knot{index}", knot);
        });
        return losses;
    }

    // A tree, with a further reference from some knots to any other.
    static Knot[] Weave(int victim)
    {
        var chance = new Random(5);
        var knots = Enumerable.Range(0, Size).Select(_ => new Knot()).ToArray();
        Knot? Kept(int index) => index == victim ? null : knots[index];
        var vacancies = new List<Action<Knot?>> { knot => Top = knot };
        for (int i = 0; i < Size; i++)
        {
            var knot = knots[i];
            int place = chance.Next(Math.Max(0, vacancies.Count - 8), vacancies.Count);
            vacancies[place](Kept(i));
            vacancies.RemoveAt(place);
            vacancies.Add(child => knot.Left = child);
            if (chance.Next(4) == 0)
                knot.Right = Kept(chance.Next(Math.Max(0, i - 30), Math.Min(Size, i + 30)));
            else
                vacancies.Add(child => knot.Right = child);
        }
        return knots;
    }
}
