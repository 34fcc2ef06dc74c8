#include "base/cleanup.h"
#include "commands/command.h"
#include "contracts/process_list.h"

#include <stdio.h>

static struct error *put_process(struct writer *out, const struct dotnet_process *process)
{
    CLEANUP(text_deinit) struct text line = {0};
    out_begin_object(out, NULL);
    out_number(out, "pid", NULL, (uint64_t)process->pid);
    out_number(out, "own_pid", NULL, (uint64_t)process->own_pid);
    out_number(out, "uid", NULL, process->user);
    out_bool(out, "readable", NULL, process->is_readable);
    if (process->is_readable || process->is_contained)
        out_bool(out, "container", NULL, process->is_contained);
    else
        out_null(out, "container");
    out_string(out, "kind", NULL, process->kind);
    out_string(out, "version", NULL, process->version);
    out_string(out, "runtime", NULL, process->runtime);
    out_begin_array(out, "arguments");
    for (size_t at = 0; at < process->arguments_size; at += strlen(process->arguments + at) + 1) {
        out_string(out, NULL, NULL, process->arguments + at);
        text_printf(&line, " %s", process->arguments + at);
    }
    out_end(out);
    out_end(out);
    char own_pid[16] = "-";
    if (process->is_contained)
        snprintf(own_pid, sizeof own_pid, "%d", process->own_pid);
    bool is_other_kind = process->kind && strcmp(process->kind, "coreclr") != 0;
    const char *version = is_other_kind ? process->kind : process->version;
    out_line(out, "%7d %7s %6u %-9s%s", process->pid, own_pid, process->user, version ? version : "?",
             text_string(&line));
    return text_error(&line);
}

static struct error *run_ps(struct invocation *call)
{
    struct writer *out = call->out;
    CLEANUP(process_list_deinit) struct process_list list = {0};
    TRY(process_list_read(&list));
    out_heading(out, "    PID Own PID    UID Version   Command");
    out_begin_array(out, "processes");
    size_t closed = 0;
    vector_foreach (process, &list.all) {
        TRY(put_process(out, process));
        closed += !process->is_readable;
    }
    out_end(out);
    out_number(out, "unreadable", NULL, list.unreadable);
    if (list.unreadable)
        out_line(
            out,
            "Not readable, and judged by the names of their threads alone: %zu of this machine's processes",
            list.unreadable);
    if (!closed)
        return NULL;
    return out_tolerate(out,
                        error_new(ERROR_PERMISSION,
                                  "there is no permission to read the version of %zu of the .NET processes. "
                                  "Run as their user, or as root with CAP_SYS_PTRACE",
                                  closed));
}

const struct command ps_command = {
    .name = "ps",
    .needs_prefix = true,
    .summary = "List the .NET processes of this machine",
    .description = "Reads /proc, attaches to nothing, and needs no target. PID is the one for -p.\n"
                   "A process in a container also has the pid by which it knows itself. In a\n"
                   "debugger this needs 'clr'.",
    .examples = {"ps"},
    .run = run_ps,
};
