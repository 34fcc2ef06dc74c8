#include "target/foreign_file.h"

#include "base/cleanup.h"
#include "base/text.h"

enum { MINIDUMP_SYSTEM_INFO = 7, MINIDUMP_PLATFORM = 20, MAX_MINIDUMP_STREAMS = 1024 };
enum { PLATFORM_WINDOWS = 2, PLATFORM_LINUX = 0x8201 };
enum { MACH_FILE_TYPE = 12, MACH_CORE = 4, BLANK_SIZE = 64 };

#define AT(offset, bytes) offset, sizeof(bytes) - 1, bytes
#define COLLECT "For a dump, run 'dotnet-dump collect -p PID'"

static const struct signature {
    size_t offset;
    size_t size;
    const char *bytes;
    const char *name;
    const char *unpacker; // a command that takes the file
    const char *advice;
} signatures[] = {
    {AT(0, "\xfd"
           "7zXZ\0"),
     "compressed with xz", "xz -dk"},
    {AT(0, "\x04\x22\x4d\x18"), "compressed with lz4", "lz4 -dm"},
    {AT(0, "\x02\x21\x4c\x18"), "compressed with lz4", "lz4 -dm"},
    {AT(0, "BZh"), "compressed with bzip2", "bzip2 -dk"},
    {AT(0, "\x28\xb5\x2f\xfd"), "compressed with zstd", "zstd -d"},
    {AT(0, "\x1f\x8b\x08"), "compressed with gzip", "gzip -dk"},
    {AT(0, "PK\x03\x04"), "a zip archive", "unzip"},
    {AT(0, "7z\xbc\xaf\x27\x1c"), "a 7-Zip archive", "7z x"},
    {AT(257, "ustar"), "a tar archive", "tar -xf"},
    {AT(0, "ProblemType: "), "an apport crash report",
     .advice = "Run 'apport-unpack' with it and a new folder, and open the CoreDump there"},
    {AT(0, "Nettrace"), "an EventPipe trace (.nettrace)",
     .advice = "Read it with dotnet-trace or PerfView. " COLLECT},
    {AT(4, "!FastSerialization.1"), "a .gcdump, which has only the graph of the heap",
     .advice = "Read it with 'dotnet-gcdump report' or PerfView. " COLLECT},
    {AT(0, "{\n \"payload\" :"), "createdump's JSON crash report",
     .advice = "The dump has the same name, without .crashreport.json"},
    {AT(0, "PAGEDU"), "a dump of the Windows kernel", .advice = "Open it with WinDbg"},
};

static bool has_bytes(struct span file, size_t offset, size_t size, const void *bytes)
{
    return file.size >= offset + size && memcmp(file.data + offset, bytes, size) == 0;
}

static struct error *named(const char *path, const char *name, const char *advice)
{
    return error_new(ERROR_UNSUPPORTED, "%s is %s, not a Linux core dump. %s", path, name, advice);
}

static struct error *packed(const char *path, const struct signature *kind, bool is_inner)
{
    // tar undoes the outer compression by itself.
    if (is_inner && !kind->offset)
        return error_new(ERROR_UNSUPPORTED, "what is inside %s is %s. Unpack both layers, the inner with %s",
                         path, kind->name, kind->unpacker);
    CLEANUP(text_deinit) struct text word = {0};
    text_append(&word, *path == '-' ? "'./" : "'");
    for (const char *letter = path; *letter; letter++)
        text_append_bytes(&word, *letter == '\'' ? "'\\''" : letter, *letter == '\'' ? 4 : 1);
    return error_new(ERROR_UNSUPPORTED, "%s is %s. Unpack it first: %s %s'", path, kind->name, kind->unpacker,
                     text_string(&word));
}

// Breakpad, Crashpad and lldb write the format on other systems too.
static struct error *minidump_error(struct span file, const char *path)
{
    struct cursor in = {.bytes = file, .position = 2 * sizeof(uint32_t)};
    uint32_t count = cursor_u32(&in);
    cursor_seek(&in, cursor_u32(&in));
    uint32_t platform = 0;
    for (uint32_t i = 0; i < MIN(count, MAX_MINIDUMP_STREAMS); i++) {
        uint32_t type = cursor_u32(&in);
        cursor_u32(&in); // its size
        struct cursor stream = {.bytes = file};
        cursor_seek(&stream, (uint64_t)cursor_u32(&in) + MINIDUMP_PLATFORM);
        if (type == MINIDUMP_SYSTEM_INFO)
            platform = cursor_u32(&stream);
    }
    if (platform == PLATFORM_WINDOWS)
        return named(path, "a Windows minidump",
                     "Open it on Windows, with dotnet-dump, WinDbg or Visual Studio");
    if (platform == PLATFORM_LINUX)
        return named(path, "a Linux process's minidump, as lldb and Breakpad write it",
                     "Make an ELF core with createdump, 'dotnet-dump collect' or gdb's gcore");
    return named(path, "a minidump", "Open it with the debugger of the system that made it");
}

struct error *foreign_file_error(struct span start, const char *path, bool is_inner)
{
    if (has_bytes(start, AT(0, "\177ELF")))
        return NULL;
    if (has_bytes(start, AT(0, "MDMP")))
        return minidump_error(start, path);
    if (has_bytes(start, AT(0, "\xcf\xfa\xed\xfe"))) {
        struct cursor in = {.bytes = start};
        cursor_seek(&in, MACH_FILE_TYPE);
        return cursor_u32(&in) == MACH_CORE
                   ? named(path, "a macOS core dump (Mach-O)",
                           "Open it on a Mac, with dotnet-dump, or with lldb and SOS")
                   : named(path, "a macOS program or library", COLLECT);
    }
    for (const struct signature *kind = signatures; kind < signatures + COUNT_OF(signatures); kind++) {
        if (has_bytes(start, kind->offset, kind->size, kind->bytes))
            return kind->unpacker ? packed(path, kind, is_inner) : named(path, kind->name, kind->advice);
    }
    if (has_bytes(start, AT(0, "MZ")))
        return named(path, "an assembly or a Windows program", COLLECT);
    static const uint8_t zeros[BLANK_SIZE];
    if (has_bytes(start, 0, sizeof zeros, zeros))
        return error_new(ERROR_NO_TARGET,
                         "%s is not a usable core dump: it has zeros in place of its headers. gcore writes "
                         "them last, and leaves such a file when it is stopped. Collect the dump again",
                         path);
    return NULL;
}

struct error *foreign_system_error(const char *path, const char *system)
{
    return error_new(ERROR_UNSUPPORTED,
                     "%s is a %s core dump, and clrlens reads only those of Linux. Open it on %s, with lldb",
                     path, system, system);
}
