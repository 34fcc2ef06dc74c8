#include "contracts/process_list.h"

#include "base/cleanup.h"
#include "contracts/runtime_identity.h"
#include "target/process_files.h"
#include "target/procfs.h"

// Anyone may read the names of threads.
static struct error *has_runtime_thread(pid_t process, bool *has_one)
{
    CLEANUP(vector_deinit) thread_list threads = {0};
    CLEANUP(text_deinit) struct text name = {0};
    TRY(error_unless_fatal(proc_list_threads(process, &threads)));
    for (size_t i = 1; i < threads.count && !*has_one; i++) {
        name.length = 0;
        *has_one = proc_read_entry((pid_t)threads.items[i], "comm", &name) &&
                   (strcmp(text_string(&name), ".NET Finalizer\n") == 0 ||
                    strcmp(text_string(&name), "SGen worker\n") == 0);
    }
    return text_error(&name);
}

// After an upgrade the path leads to another file than the one that is mapped. `file` then stays closed.
static struct error *open_mapped(pid_t thread, const struct mapping *mapping, struct mapped_file *file)
{
    CLEANUP(text_deinit) struct text path = {0};
    process_file_mapped(thread, mapping, &path);
    TRY(error_unless_fatal(mapped_file_open(text_string(&path), file)));
    if (file->path)
        return NULL;
    path.length = 0;
    TRY(process_file_by_mapping_path(thread, mapping->path, &path));
    TRY(error_unless_fatal(mapped_file_open(text_string(&path), file)));
    if (file->status.st_ino != mapping->inode) {
        mapped_file_close(file);
        *file = (struct mapped_file){0};
    }
    return NULL;
}

// Leaves `process` alone unless the file holds a runtime.
static struct error *describe_runtime(struct process_list *list, pid_t thread, const struct mapping *code,
                                      struct dotnet_process *process)
{
    CLEANUP(mapped_file_close) struct mapped_file file = {0};
    TRY(open_mapped(thread, code, &file));
    enum runtime_kind kind = runtime_kind_of_file(file.contents);
    if (!kind && !path_is_runtime_library(code->path))
        return NULL;
    kind = kind ? kind : RUNTIME_CORECLR;
    CLEANUP(text_deinit) struct text version = {0};
    if (kind == RUNTIME_CORECLR) {
        struct runtime_image image = {0};
        runtime_image_parse_version(file.contents, &image);
        runtime_version_append(&image, code->path, &version);
    }
    process->kind = runtime_kind_name(kind);
    process->runtime = arena_string(&list->strings, code->path);
    process->version = version.length ? arena_string(&list->strings, text_string(&version)) : NULL;
    return process->runtime && (process->version || !version.length) ? text_error(&version)
                                                                     : error_no_memory();
}

struct runtime_libraries {
    const struct mapping *first;
    const struct mapping *started;
    bool several_have_started;
};

// A program that only reads the library, as a debugger does, has none of it as code.
static struct runtime_libraries find_libraries(const struct mapping_list *mappings)
{
    struct runtime_libraries found = {0};
    vector_foreach (mapping, &mappings->all) {
        if (!mapping->is_executable || !path_is_runtime_library(mapping->path))
            continue;
        found.first = found.first ? found.first : mapping;
        if (!core_library_lies_beside(mappings, mapping->path))
            continue;
        found.several_have_started |= found.started && strcmp(found.started->path, mapping->path) != 0;
        found.started = mapping;
    }
    return found;
}

static struct error *find_runtime(struct process_list *list, pid_t thread,
                                  const struct mapping_list *mappings, struct dotnet_process *process,
                                  bool *is_dotnet)
{
    struct runtime_libraries libraries = find_libraries(mappings);
    *is_dotnet = libraries.first != NULL;
    if (libraries.several_have_started) {
        process->kind = runtime_kind_name(RUNTIME_CORECLR);
        return NULL;
    }
    if (libraries.started)
        return describe_runtime(list, thread, libraries.started, process);
    bool runs_one = false;
    TRY(has_runtime_thread(process->pid, &runs_one));
    *is_dotnet |= runs_one;
    vector_foreach (mapping, &mappings->all) {
        if (runs_one && !process->kind && mapping->is_executable && mapping->path[0] == '/' &&
            !path_is_runtime_library(mapping->path))
            TRY(describe_runtime(list, thread, mapping, process));
    }
    return libraries.first && !process->kind ? describe_runtime(list, thread, libraries.first, process)
                                             : NULL;
}

static struct error *add_if_dotnet(struct process_list *list, pid_t pid)
{
    pid_t thread = proc_living_thread(pid);
    CLEANUP(mapping_list_deinit) struct mapping_list mappings = {0};
    CLEANUP(error_cleanup) struct error *refusal = proc_list_mappings(thread, &mappings);
    if (refusal && refusal->code != ERROR_PERMISSION)
        return error_unless_fatal(TAKE(refusal));
    list->unreadable += refusal != NULL;
    struct dotnet_process process = {.pid = pid, .is_readable = !refusal};
    bool is_dotnet;
    TRY(find_runtime(list, thread, &mappings, &process, &is_dotnet));
    struct proc_status status;
    CLEANUP(text_deinit) struct text arguments = {0};
    if (!is_dotnet || !proc_read_status(pid, &status))
        return NULL;
    proc_read_entry(thread, "cmdline", &arguments);
    // A process that rewrites its arguments may leave out the last terminator.
    if (arguments.length && arguments.data[arguments.length - 1])
        text_append_char(&arguments, '\0');
    process.own_pid = status.own_id;
    process.user = status.users[0];
    process.is_contained = status.is_nested || (!refusal && !process_shares_our_files(thread));
    process.arguments = arena_copy(&list->strings, text_string(&arguments), arguments.length + 1);
    process.arguments_size = arguments.length;
    return process.arguments && !arguments.failed ? vector_push(&list->all, process) : error_no_memory();
}

struct error *process_list_read(struct process_list *list)
{
    CLEANUP(vector_deinit) thread_list pids = {0};
    TRY(proc_list_processes(&pids));
    vector_sort(&pids);
    vector_foreach (pid, &pids)
        TRY(add_if_dotnet(list, (pid_t)*pid));
    return NULL;
}

void process_list_deinit(struct process_list *list)
{
    vector_deinit(&list->all);
    arena_deinit(&list->strings);
}
