// eeversion and clrinfo.
#include "base/cleanup.h"
#include "commands/command.h"
#include "commands/dump_output.h"
#include "contracts/feature_checks.h"
#include "contracts/gc_mode.h"
#include "damage_report.h"
#include "image/c_library.h"
#include "thread_numbers.h"

#include <inttypes.h>

enum { LINE_WIDTH = 100 };

static const char *or_null(const char *string)
{
    return string[0] ? string : NULL;
}

static struct error *run_eeversion(struct invocation *call)
{
    struct runtime *runtime;
    TRY(invocation_runtime(call, &runtime));
    struct writer *out = call->out;
    const struct runtime_image *image = &runtime->image;
    if (image->major && !call->verdict) {
        out_line(out, "%s", image->file_version);
        out_line(out, "%s @Commit: %s", image->file_version, image->commit);
    } else if (!image->major) {
        TRY(out_tolerate(out, error_new(ERROR_MISSING_FILE,
                                        "the file version is not in the dump. Name the folder of %s with "
                                        "build id %s with --search DIR (in a debugger: clr setclrpath DIR)",
                                        path_base_name(image->path), image->build_id.hex)));
    }
    struct gc_mode gc = {0};
    TRY(out_tolerate(out, gc_mode_read(runtime, &gc)));
    if (gc.kind == GC_SERVER)
        out_line(out, "Server mode with %" PRIu32 " gc heaps", gc.heap_count);
    else if (gc.kind == GC_WORKSTATION)
        out_line(out, "Workstation mode");
    out_string(out, "version", ".NET Version", or_null(runtime->version));
    out_string(out, "file_version", NULL, or_null(image->file_version));
    out_string(out, "commit", NULL, or_null(image->commit));
    out_string(out, "gc", NULL,
               gc.kind == GC_SERVER        ? "server"
               : gc.kind == GC_WORKSTATION ? "workstation"
                                           : NULL);
    if (gc.kind)
        out_number(out, "gc_heaps", NULL, gc.heap_count);
    else
        out_null(out, "gc_heaps");
    out_string(out, "clrlens_version", "clrlens Version", CLRLENS_VERSION);
    return NULL;
}

const struct command eeversion_command = {
    .name = "eeversion",
    .spelling = "EEVersion",
    .summary = "Show the runtime's version",
    .description = "Shows the runtime's file version and commit, the GC's mode, and the .NET version.",
    .examples = {"eeversion"},
    .run = run_eeversion,
};

static struct error *put_target(struct session *session, struct writer *out)
{
    struct target *target = session->target;
    const struct target_info *info = target_about(target);
    CLEANUP(thread_numbers_deinit) struct thread_numbers threads = {0};
    TRY(session_thread_numbers(session, &threads));
    out_begin_object(out, "target");
    out_string(out, "kind", "Target", info->core_path ? "core" : "process");
    out_string(out, "path", "File", info->core_path);
    dump_put_kind(out, info);
    if (info->pid)
        out_number(out, "pid", "Process Id", info->pid);
    else
        out_null(out, "pid");
    out_number(out, "threads", "Threads", threads.all.count);
    if (threads.all.count) {
        uint64_t pc = 0;
        TRY(out_tolerate(out, target_register(target, threads.current, "pc", &pc)));
        out_number(out, "current_thread", "Current Thread", threads.current);
        out_address_or_null(out, "pc", "Current PC", pc);
    }
    out_end(out);
    return NULL;
}

static void put_runtime(struct runtime *runtime, enum c_library c_library, const char *stand_in,
                        struct writer *out)
{
    const struct runtime_image *image = &runtime->image;
    out_begin_object(out, "runtime");
    out_string(out, "version", ".NET Version", or_null(runtime->version));
    out_string(out, "architecture", "Architecture", runtime->architecture);
    out_string(out, "c_library", "C Library", c_library_name(c_library));
    out_string(out, "path", "Runtime", image->path);
    out_address(out, "base", "Base", image->base);
    out_string(out, "build_id", "Build Id", or_null(image->build_id.hex));
    out_string(out, "file_used", "Gaps Filled From", stand_in);
    out_address(out, "descriptor", "Descriptor", image->descriptor);
    out_number(out, "descriptor_format", "Descriptor Format",
               (uint64_t)descriptor_format(runtime->descriptor));
    out_string(out, "supplement", "Supplement", runtime->supplement ? runtime->supplement->name : NULL);
    out_end(out);
}

static struct error *put_contracts(const struct descriptor *descriptor, struct writer *out)
{
    CLEANUP(text_deinit) struct text line = {0};
    out_line(out, "Contracts:");
    out_begin_array(out, "contracts");
    vector_foreach (contract, descriptor_contracts(descriptor)) {
        out_begin_object(out, NULL);
        out_string(out, "name", NULL, contract->name);
        out_string(out, "version", NULL, contract->version);
        out_end(out);
        if (line.length + strlen(contract->name) + sizeof contract->version > LINE_WIDTH) {
            out_line(out, "%s", text_string(&line));
            line.length = 0;
        }
        text_printf(&line, "  %s %s", contract->name, contract->version);
    }
    out_line(out, "%s", text_string(&line));
    out_end(out);
    const struct error *error = descriptor_sub_descriptor_error(descriptor);
    return error ? out_tolerate(out, error_copy(error)) : text_error(&line);
}

static struct error *put_features(struct runtime *runtime, struct writer *out)
{
    static const struct column columns[] = {
        {"name", "Feature", -20},
        {"on", "On", -3},
        {"supplement", "Supplement", -10},
        {"reason", "Why Not", 0},
        {0},
    };
    out_begin_table(out, "features", columns);
    for (unsigned feature = 0; feature < FEATURE_COUNT; feature++) {
        const struct error *reason;
        TRY(feature_status(runtime, feature, &reason));
        out_begin_row(out);
        out_string(out, "name", NULL, feature_name(feature));
        out_bool(out, "on", NULL, !reason);
        out_bool(out, "supplement", NULL, layout_uses_supplement(&runtime->layout, feature));
        out_string(out, "reason", NULL, reason ? reason->message : NULL);
        out_end(out);
    }
    out_end(out);
    return NULL;
}

// Consumes `absence`. A dump that lacks something still has a runtime; any other target is the wrong one.
static struct error *put_without_runtime(struct session *session, struct writer *out, struct error *absence)
{
    CLEANUP(error_cleanup) struct error *error = absence;
    out_null(out, "runtime");
    if (!target_about(session->target)->core)
        return TAKE(error);
    TRY(dump_put_assessment(out, session->target, NULL));
    error = damage_explain(session, error);
    bool is_lacking = error->code == ERROR_UNREADABLE || error->code == ERROR_MISSING_FILE;
    return is_lacking ? out_tolerate(out, TAKE(error)) : TAKE(error);
}

static struct error *run_clrinfo(struct invocation *call)
{
    struct target *target;
    struct runtime *runtime;
    TRY(session_target(call->session, &target));
    const struct target_info *info = target_about(target);
    CLEANUP(error_cleanup) struct error *absence = invocation_runtime(call, &runtime);
    if (absence && error_is_fatal(absence))
        return TAKE(absence);
    if (info->missing_bytes)
        TRY(damage_warn_of_cut(call->out, info));
    TRY(put_target(call->session, call->out));
    if (absence)
        return put_without_runtime(call->session, call->out, TAKE(absence));
    const struct mapping_list *mappings;
    TRY(target_mappings(target, &mappings));
    struct found_file stand_in = {0};
    if (info->core && info->scope != SCOPE_FULL)
        TRY(error_unless_fatal(fallback_find_file(runtime->files, runtime->image.base, &stand_in)));
    put_runtime(runtime, c_library_find(mappings, NULL), stand_in.path, call->out);
    out_blank_line(call->out);
    TRY(put_contracts(runtime->descriptor, call->out));
    out_blank_line(call->out);
    TRY(put_features(runtime, call->out));
    return info->core ? dump_put_assessment(call->out, target, runtime) : NULL;
}

const struct command clrinfo_command = {
    .name = "clrinfo",
    .spelling = "ClrInfo",
    .summary = "Show the target, its runtime, and which features work on it",
    .description = "Shows the runtime's version, build id and contracts. For each feature of clrlens\n"
                   "it says whether it is on, why not, and whether it rests on a supplement: layouts\n"
                   "that clrlens brings along because the runtime does not publish them.\n"
                   "For a dump it also shows the kind, whether it is truncated, what it really holds,\n"
                   "which commands that serves, and how to collect a better one.",
    .examples = {"clrinfo", "clrinfo --json"},
    .run = run_clrinfo,
};
