namespace Shop;

// The high CPU: each search measures its distance to every product.
static class Catalog
{
    static readonly string[] Products = [.. Enumerable.Range(0, 50_000).Select(i => $"product number {i} of the catalog")];

    public static string Nearest(string text) => Products.MinBy(product => Distance(text, product))!;

    static int Distance(string one, string other)
    {
        Span<int> row = stackalloc int[other.Length + 1];
        for (int j = 0; j < row.Length; j++)
            row[j] = j;
        foreach (char letter in one)
        {
            int diagonal = row[0]++;
            for (int j = 1; j < row.Length; j++)
            {
                int replaced = diagonal + (letter == other[j - 1] ? 0 : 1), removed = (diagonal = row[j]) + 1;
                int least = replaced < removed ? replaced : removed;
                row[j] = least <= row[j - 1] ? least : row[j - 1] + 1;
            }
        }
        return row[^1];
    }
}
