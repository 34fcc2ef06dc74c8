#include "commands/dump_output.h"

#include "analysis/dump_probe.h"
#include "base/cleanup.h"
#include "target/core_kind.h"
#include "target/core_state.h"

#include <inttypes.h>

enum { NAMES_WIDTH = 88, MAX_FILES_IN_TEXT = 10 };

static const char *kind_in_words(const struct target_info *info)
{
    static const char *const by_createdump[] = {
        [SCOPE_UNKNOWN] = "createdump, of unknown type",
        [SCOPE_FULL] = "createdump, full",
        [SCOPE_HEAP] = "createdump, with heap",
        [SCOPE_MINI] = "createdump, mini or triage",
    };
    bool is_full = info->scope == SCOPE_FULL;
    if (info->writer == WRITER_CREATEDUMP)
        return by_createdump[info->scope];
    if (info->writer == WRITER_KERNEL)
        return is_full ? "the kernel's core, with mapped files" : "the kernel's core";
    if (info->writer == WRITER_GCORE)
        return is_full ? "gdb's gcore, with mapped files" : "gdb's gcore";
    return "an ELF core of an unknown writer";
}

void dump_put_kind(struct writer *out, const struct target_info *info)
{
    if (!info->core) {
        out_null(out, "dump");
        return;
    }
    const struct core_layout *layout = info->core->layout;
    out_begin_object(out, "dump");
    out_string(out, NULL, "Kind", kind_in_words(info));
    out_string(out, "writer", NULL, dump_writer_name(info->writer));
    out_string(out, "scope", NULL, dump_scope_name(info->scope));
    out_string(out, "compression", "Compression", info->core->compression);
    out_number(out, "segments", "Segments", layout->memory.count);
    if (layout->lacks_headers)
        out_null(out, "bytes");
    else
        out_unsigned(out, "bytes", "Whole Size", layout->whole_size);
    out_bool(out, "truncated", "Truncated", info->missing_bytes);
    if (layout->lacks_headers)
        out_null(out, "missing_bytes");
    else
        out_unsigned(out, "missing_bytes", info->missing_bytes ? "Missing Bytes" : NULL, info->missing_bytes);
    out_end(out);
}

static void put_contents(struct writer *out, const struct dump_probe *probe)
{
    static const struct column columns[] = {
        {"name", "Contents", -10}, {"state", "There", -5}, {"present", "Count", 12},
        {"known", "Of", 12},       {"unit", "", 0},        {0},
    };
    static const char *const names[PART_COUNT][2] = {
        [PART_THREADS] = {"registers", "threads"},
        [PART_STACKS] = {"stacks", "threads"},
        [PART_RUNTIME] = {"runtime", "runtimes"},
        [PART_GC_HEAP] = {"gc-heap", "bytes"},
        [PART_TYPES] = {"types", "loaded types"},
        [PART_CODE] = {"code", "compiled bodies"},
        [PART_METADATA] = {"metadata", "modules"},
        [PART_ASSEMBLIES] = {"assemblies", "files, in the dump or found"},
        [PART_LIBRARIES] = {"libraries", "files, in the dump or found"},
    };
    static const char *const states[] = {"none", "some", "all"};
    out_begin_table(out, "contents", columns);
    for (size_t part = 0; part < PART_COUNT; part++) {
        const struct part_tally *tally = &probe->parts[part];
        out_begin_row(out);
        out_string(out, "name", NULL, names[part][0]);
        out_string(out, "state", NULL, states[part_presence(tally)]);
        out_number(out, "present", NULL, tally->present);
        if (tally->has_unknown)
            out_null(out, "known");
        else
            out_number(out, "known", NULL, tally->known);
        out_string(out, "unit", NULL, names[part][1]);
        out_end(out);
    }
    out_end(out);
}

#define BIT(part) (1U << PART_##part)

enum {
    NAMES = BIT(TYPES) | BIT(METADATA),
    FRAMES = BIT(THREADS) | BIT(STACKS) | BIT(CODE) | BIT(METADATA) | BIT(ASSEMBLIES),
    LIVE_PROCESS = 1U << PART_COUNT,
};

// A family fails if a part that it needs is absent, and is whole if all that it uses is there.
static const struct family {
    const char *commands;
    unsigned needs;
    unsigned uses;
} families[] = {
    {"threads setthread", BIT(THREADS)},
    {"clrfiles", 0, BIT(RUNTIME)},
    {"eeversion clrmodules", BIT(RUNTIME), BIT(METADATA)},
    {"clrthreads", BIT(RUNTIME), NAMES | BIT(GC_HEAP) | BIT(THREADS) | BIT(STACKS)},
    {"clrstack pstacks clrcrash", BIT(RUNTIME) | BIT(STACKS), NAMES | FRAMES | BIT(GC_HEAP) | BIT(LIBRARIES)},
    {"ip2md dumpmd dumpmt dumpil ehinfo clru name2ee", BIT(RUNTIME), NAMES | BIT(CODE) | BIT(ASSEMBLIES)},
    {"codeheaps clrperfmap dumppgo", BIT(RUNTIME), NAMES | BIT(CODE) | BIT(ASSEMBLIES)},
    {"dumpheap gcheapstat gcwhere verifyheap heapdiff referrers dumpexceptions dumpasync",
     BIT(RUNTIME) | BIT(GC_HEAP), NAMES},
    {"eeheap", BIT(RUNTIME) | BIT(GC_HEAP), BIT(CODE)},
    {"dumpobj dumpvc dumparray dumpclass dumpdelegate pe gchandles finalizequeue "
     "taskstate threadpool threadpoolqueue timerinfo",
     BIT(RUNTIME), NAMES | BIT(GC_HEAP)},
    {"gcroot retained objsize", BIT(RUNTIME) | BIT(GC_HEAP), NAMES | FRAMES},
    {"triage", BIT(RUNTIME), NAMES | FRAMES | BIT(GC_HEAP) | BIT(LIBRARIES)},
    {"clrhang syncblk dumpstackobjects clrmaps clraddr", BIT(RUNTIME), NAMES | FRAMES | BIT(GC_HEAP)},
    {"bpmd stoponthrow jittrace clrprof", LIVE_PROCESS},
};

static enum presence family_service(const struct family *family, const struct dump_probe *probe,
                                    const struct target_info *info)
{
    bool is_partial = info->core->is_in_doubt || (info->core->lacks_files && (family->needs & BIT(RUNTIME)));
    for (size_t part = 0; part < PART_COUNT; part++) {
        enum presence presence = part_presence(&probe->parts[part]);
        if (presence == PRESENT_NONE && (family->needs >> part & 1))
            return PRESENT_NONE;
        is_partial |= presence != PRESENT_ALL && ((family->needs | family->uses) >> part & 1);
    }
    return family->needs & LIVE_PROCESS ? PRESENT_NONE : is_partial ? PRESENT_SOME : PRESENT_ALL;
}

static struct error *put_commands(struct writer *out, const struct dump_probe *probe,
                                  const struct target_info *info, enum presence service)
{
    static const char *const keys[] = {"not_served", "partly_served", "served"};
    static const char *const labels[] = {"Not served:", "Partly served:", "Served:"};
    const char *label = labels[service];
    CLEANUP(text_deinit) struct text line = {0};
    out_begin_array(out, keys[service]);
    for (const struct family *family = families; family < families + COUNT_OF(families); family++) {
        for (const char *rest = family->commands; *rest && family_service(family, probe, info) == service;) {
            size_t length = strcspn(rest, " ");
            if (line.length + length > NAMES_WIDTH) {
                out_line(out, "%-14s%s", label, text_string(&line));
                label = "";
                line.length = 0;
            }
            text_printf(&line, " %.*s", (int)length, rest);
            TRY(text_error(&line));
            out_string(out, NULL, NULL, text_string(&line) + line.length - length);
            rest += length + (rest[length] == ' ');
        }
    }
    out_end(out);
    if (line.length)
        out_line(out, "%-14s%s", label, text_string(&line));
    return NULL;
}

static void put_missing_files(struct writer *out, const struct dump_probe *probe)
{
    size_t count = 0;
    out_begin_array(out, "missing_files");
    vector_foreach (file, &probe->missing_files) {
        out_begin_object(out, NULL);
        out_string(out, "path", count++ < MAX_FILES_IN_TEXT ? "Missing File" : NULL, file->path);
        out_string(out, "reason", NULL, file->reason);
        out_end(out);
    }
    out_end(out);
    if (count > MAX_FILES_IN_TEXT)
        out_line(out, "%zu more files are missing. --json lists them all, with their ids.",
                 count - MAX_FILES_IN_TEXT);
}

// In text they would bury the rest, unless there is little else.
static void put_native_modules(struct writer *out, const struct dump_probe *probe, bool is_wanted_in_text)
{
    static const struct column columns[] = {
        {"base", "Base", ADDRESS_WIDTH}, {"build_id", "Build Id", -40}, {"path", "Native Module", 0}, {0}};
    if (!out->json && !(is_wanted_in_text && probe->native_modules.count))
        return;
    out_blank_line(out);
    out_begin_table(out, "native_modules", columns);
    vector_foreach (module, &probe->native_modules) {
        out_begin_row(out);
        out_address(out, "base", NULL, module->base);
        out_string(out, "build_id", NULL, module->build_id.hex[0] ? module->build_id.hex : NULL);
        out_string(out, "path", NULL, module->path);
        out_end(out);
    }
    out_end(out);
}

static void put_advice(struct writer *out, const struct dump_probe *probe, const struct target_info *info)
{
    static const char *const against_cuts[] = {
        [WRITER_UNKNOWN] = "Check that the file was copied whole, and the disk space where it was made.",
        [WRITER_CREATEDUMP] = "Check that the file was copied whole. createdump also leaves a cut file when "
                              "it is killed: allow it time and memory, and a disk with room.",
        [WRITER_KERNEL] = "Check that the file was copied whole, the disk space and 'ulimit -c' where it was "
                          "made, and with systemd-coredump ProcessSizeMax and ExternalSizeMax.",
        [WRITER_GCORE] = "Check that the file was copied whole, and the disk space where it was made. "
                         "createdump's dumps are much smaller than gcore's.",
    };
    out_begin_array(out, "advice");
    if (info->missing_bytes)
        out_string(out, NULL, "Advice", against_cuts[info->writer]);
    if (info->scope == SCOPE_MINI)
        out_string(out, NULL, "Advice",
                   "For the GC heap and all code, use 'createdump --withheap PID', or on a crash "
                   "DOTNET_DbgMiniDumpType=2.");
    if (probe->missing_files.count)
        out_string(
            out, NULL, "Advice",
            "Name a folder with the missing files with --search DIR (in a debugger: clr setclrpath DIR).");
    if (info->scope != SCOPE_FULL && info->writer == WRITER_KERNEL)
        out_string(
            out, NULL, "Advice",
            "For a core that needs no other files, first run 'echo 0x3f > /proc/PID/coredump_filter'.");
    else if (info->scope != SCOPE_FULL)
        out_string(out, NULL, "Advice",
                   "For a dump that needs no other files, use 'dotnet-dump collect -p PID', or on a crash "
                   "DOTNET_DbgEnableMiniDump=1 with DOTNET_DbgMiniDumpType=4.");
    out_end(out);
}

struct error *dump_put_assessment(struct writer *out, struct target *target, struct runtime *runtime)
{
    const struct target_info *info = target_about(target);
    CLEANUP(dump_probe_deinit) struct dump_probe probe = {0};
    TRY(dump_probe_run(target, runtime, &probe));
    put_native_modules(out, &probe, !runtime);
    out_blank_line(out);
    put_contents(out, &probe);
    out_blank_line(out);
    out_begin_object(out, "commands");
    TRY(put_commands(out, &probe, info, PRESENT_ALL));
    TRY(put_commands(out, &probe, info, PRESENT_SOME));
    TRY(put_commands(out, &probe, info, PRESENT_NONE));
    out_end(out);
    put_missing_files(out, &probe);
    put_advice(out, &probe, info);
    return NULL;
}
