// Has known objects, and maps as much memory as it is told to: "BYTES STRIDE" touches a page in each stride.
using System.Runtime.InteropServices;

var marks = new Mark[1234];
for (int i = 0; i < marks.Length; i++)
    marks[i] = new Mark();
Console.WriteLine($$"""{"version": "{{Environment.Version}}", "marks": {{marks.Length}}}""");
while (Console.ReadLine()?.Split(' ') is [var bytes, var stride])
{
    const int ReadAndWrite = 3, PrivateAnonymousUnreserved = 0x4022, NoHugePages = 15;
    long size = long.Parse(bytes), step = long.Parse(stride);
    long start = mmap(0, size, ReadAndWrite, PrivateAnonymousUnreserved, -1, 0);
    madvise(start, size, NoHugePages);
    for (long offset = 0; offset < size; offset += step)
        Marshal.WriteInt64((nint)(start + offset), start + offset);
    Console.WriteLine(start);
}
GC.KeepAlive(marks);

[DllImport("libc")] static extern long mmap(long address, long size, int protection, int flags, int file, long offset);
[DllImport("libc")] static extern int madvise(long address, long size, int advice);

class Mark;
