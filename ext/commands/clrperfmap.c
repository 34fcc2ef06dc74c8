#include "base/cleanup.h"
#include "base/replacement_file.h"
#include "commands/command.h"
#include "output/perf_map_file.h"
#include "output/perf_recording.h"
#include "target/process_files.h"
#include "target/procfs.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>

enum { OPTION_RECORDING };
enum { MAP_PATH_SIZE = 48 };

struct perf_map {
    uint64_t pid;
    bool is_local;
    struct text contents;
    uint64_t counts[CODE_ORIGIN_COUNT];
    struct code_survey survey;
};

static void perf_map_deinit(struct perf_map *map)
{
    text_deinit(&map->contents);
    code_survey_deinit(&map->survey);
}

static void name_default_path(uint64_t pid, char path[MAP_PATH_SIZE])
{
    (void)snprintf(path, MAP_PATH_SIZE, "/tmp/perf-%" PRIu64 ".map", pid);
}

static bool files_are_one(const char *one, const char *other)
{
    struct stat first;
    struct stat second;
    return stat(one, &first) == 0 && stat(other, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

static struct error *make_map(struct invocation *call, struct perf_map *map)
{
    struct runtime *runtime;
    TRY(invocation_runtime(call, &runtime));
    const struct target_info *about = target_about(runtime->target);
    map->pid = about->pid;
    map->is_local = about->is_local && !about->core_path;
    TRY(code_survey_take(runtime, &map->survey));
    CLEANUP(vector_deinit) named_code_list names = {0};
    struct omissions omissions = omissions_of_survey(&map->survey);
    struct error *error = code_names_list(runtime, &map->survey, &names, &omissions);
    CLEANUP(error_cleanup) struct error *omission = omissions.first;
    TRY(error);
    TRY(out_tolerate(
        call->out,
        error_context(TAKE(omission), "%zu names are missing or incomplete; the first", omissions.count)));
    vector_foreach (code, &names)
        map->counts[code->origin]++;
    return perf_map_append(&map->contents, &names);
}

// perf looks inside a container first, under the pid that the process has there.
static struct error *warn_of_inner_map(struct writer *out, pid_t pid)
{
    struct proc_status status;
    pid_t thread = proc_living_thread(pid);
    if (proc_entry_is_ours(thread, "ns/mnt") || !proc_read_status(pid, &status))
        return NULL;
    char inner[MAP_PATH_SIZE];
    char outer[MAP_PATH_SIZE];
    name_default_path((uint64_t)status.own_id, inner);
    name_default_path((uint64_t)pid, outer);
    CLEANUP(text_deinit) struct text here = {0};
    TRY(process_file_by_path(thread, inner, &here));
    if (!here.length || access(text_string(&here), F_OK) != 0 || files_are_one(text_string(&here), outer))
        return NULL;
    CLEANUP(text_deinit) struct text message = {0};
    text_printf(&message,
                "perf will prefer the process's own %s, which is %s from here. Remove that to use this map",
                inner, text_string(&here));
    return out_notice(out, text_string(&message));
}

static struct error *write_map(struct invocation *call, struct perf_map *map, const char *path)
{
    struct span contents = {(const uint8_t *)text_string(&map->contents), map->contents.length};
    if (map->is_local && perf_map_is_open_in(map->pid, path))
        return error_new(ERROR_USAGE,
                         "the runtime is writing %s itself, and would go on in a file that is gone. To get "
                         "this map, which has ReadyToRun code too, name another file",
                         path);
    TRY(call->operands.count ? replacement_file_write(path, contents)
                             : perf_map_write_shared(path, contents));
    return map->is_local ? warn_of_inner_map(call->out, (pid_t)map->pid) : NULL;
}

static void put_result(struct writer *out, const struct perf_map *map, const char *path, const char *expected)
{
    out_number(out, "pid", NULL, map->pid);
    out_string(out, "file", NULL, path);
    out_number(out, "jit", NULL, map->counts[NAMED_JIT]);
    out_number(out, "ready_to_run", NULL, map->counts[NAMED_READY_TO_RUN]);
    out_number(out, "stubs", NULL, map->counts[NAMED_STUBS]);
    out_line(out,
             "Wrote %s: %" PRIu64 " JIT-compiled bodies, %" PRIu64 " ReadyToRun, %" PRIu64 " ranges of stubs",
             path, map->counts[NAMED_JIT], map->counts[NAMED_READY_TO_RUN], map->counts[NAMED_STUBS]);
    if (strcmp(path, expected) != 0)
        out_line(out, "perf looks for it as %s.", expected);
}

static void put_recording(struct writer *out, const char *path, uint64_t renamed)
{
    out_string(out, "recording", NULL, path);
    out_number(out, "renamed_mappings", NULL, renamed);
    if (path) {
        out_line(out, "Pointed %" PRIu64 " mappings in %s to the map. Next: perf report -i %s", renamed, path,
                 path);
        return;
    }
    out_line(out,
             "perf uses a map for anonymous memory alone, so not for ReadyToRun code, nor under W^X (the");
    out_line(out, "default) for the JIT's. After 'perf record', run: clrperfmap -recording perf.data");
}

static struct error *run_clrperfmap(struct invocation *call)
{
    const char *recording_path = call->option_values[OPTION_RECORDING];
    const char *path = call->operands.count ? call->operands.items[0] : NULL;
    CLEANUP(perf_recording_deinit) struct perf_recording recording = {0};
    if (path && recording_path && files_are_one(path, recording_path))
        return error_new(ERROR_USAGE, "the map would replace the recording %s. Name another file", path);
    if (path)
        TRY(replacement_file_check(path));
    if (recording_path)
        TRY(perf_recording_open(&recording, recording_path));
    CLEANUP(perf_map_deinit) struct perf_map map = {0};
    TRY(make_map(call, &map));
    session_resume(call->session);

    char expected[MAP_PATH_SIZE];
    name_default_path(map.pid, expected);
    path = path ? path : expected;
    uint64_t renamed = 0;
    if (recording_path)
        TRY(perf_recording_rename(&recording, map.pid, &map.survey, &renamed));
    TRY(write_map(call, &map, path));
    if (renamed)
        TRY(perf_recording_save(&recording));
    put_result(call->out, &map, path, expected);
    put_recording(call->out, recording_path, renamed);
    return NULL;
}

const struct command clrperfmap_command = {
    .name = "clrperfmap",
    .spelling = "ClrPerfMap",
    .operands = "[FILE]",
    .max_operands = 1,
    .summary = "Write the map from which perf names managed code",
    .description = "Writes the address, size and name of all JIT-compiled code, of the ReadyToRun\n"
                   "methods in use, and of stubs, to FILE or to /tmp/perf-PID.map. Run it after\n"
                   "'perf record', with -recording: perf uses a map only for anonymous memory, and\n"
                   "the runtime keeps its code in mappings of files.",
    .options =
        {
            [OPTION_RECORDING] = {"recording", "change this perf.data so that perf uses the map",
                                  .value_name = "DATA"},
        },
    .examples = {"clrperfmap", "clrperfmap -recording perf.data", "clrperfmap service.map"},
    .run = run_clrperfmap,
};
