// Sums a field over the objects of a type, with ClrMD: the peer of sum_field.py.
// Arguments: the dump, and its runtime's DAC.
using Microsoft.Diagnostics.Runtime;

// See ClrMdLookup for these two.
using var target = DataTarget.LoadDump(args[0], new DataTargetOptions { SymbolPaths = [] });
using var runtime = target.ClrVersions.Single().CreateRuntime(args[1], ignoreMismatch: true);
long count = 0, total = 0;
foreach (var node in runtime.Heap.EnumerateObjects())
{
    if (node.Type?.Name != "Heap.Node")
        continue;
    count++;
    total += node.ReadField<long>("Weight");
}
Console.WriteLine($"{count} objects weigh {total}");
