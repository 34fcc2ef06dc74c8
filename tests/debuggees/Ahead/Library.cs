using System.Runtime.InteropServices;

static class Library
{
    // The first call starts the runtime.
    [UnmanagedCallersOnly(EntryPoint = "guest_major")]
    static int Major() => Environment.Version.Major;
}
