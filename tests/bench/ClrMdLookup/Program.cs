// Names the method at each address on standard input, with ClrMD: the peer of `ip2md -short -`.
// Arguments: the dump, and its runtime's DAC.
using System.Globalization;
using Microsoft.Diagnostics.Runtime;

// No symbol path, so no symbol server.
using var target = DataTarget.LoadDump(args[0], new DataTargetOptions { SymbolPaths = [] });
// ClrMD cannot see the runtime's version in a heap dump, so it takes even the right DAC for a mismatch.
using var runtime = target.ClrVersions.Single().CreateRuntime(args[1], ignoreMismatch: true);
using var input = new StreamReader(Console.OpenStandardInput());
using var output = new StreamWriter(Console.OpenStandardOutput());
while (input.ReadLine() is { } line)
{
    var method = runtime.GetMethodByInstructionPointer(ulong.Parse(line, NumberStyles.HexNumber));
    output.WriteLine($"{line} {method?.Signature}");
}
