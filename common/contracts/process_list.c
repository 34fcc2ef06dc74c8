#include "contracts/process_list.h"

#include "base/cleanup.h"
#include "contracts/runtime_image.h"
#include "target/process_files.h"
#include "target/procfs.h"

// Anyone may read the names of threads.
static struct error *has_finalizer_thread(pid_t process, bool *has_one)
{
    CLEANUP(vector_deinit) thread_list threads = {0};
    CLEANUP(text_deinit) struct text name = {0};
    TRY(error_unless_fatal(proc_list_threads(process, &threads)));
    for (size_t i = 1; i < threads.count && !*has_one; i++) {
        name.length = 0;
        *has_one = proc_read_entry((pid_t)threads.items[i], "comm", &name) &&
                   strcmp(text_string(&name), ".NET Finalizer\n") == 0;
    }
    return text_error(&name);
}

// After an upgrade the path leads to another file than the one that is mapped.
static struct error *version_in_file(pid_t thread, const struct mapping *library, struct text *version)
{
    CLEANUP(text_deinit) struct text path = {0};
    CLEANUP(mapped_file_close) struct mapped_file file = {0};
    process_file_mapped(thread, library, &path);
    TRY(error_unless_fatal(mapped_file_open(text_string(&path), &file)));
    if (!file.path) {
        path.length = 0;
        TRY(process_file_by_mapping_path(thread, library->path, &path));
        TRY(error_unless_fatal(mapped_file_open(text_string(&path), &file)));
        if (file.status.st_ino != library->inode)
            return NULL;
    }
    struct runtime_image image = {0};
    runtime_image_parse_version(file.contents, &image);
    if (image.major)
        text_printf(version, "%u.%u.%u", image.major, image.minor, image.patch);
    return NULL;
}

// The host picks a shared framework by the name of its folder.
static void version_in_path(const char *path, struct text *version)
{
    static const char framework[] = "/shared/Microsoft.NETCore.App/";
    const char *folder = strstr(path, framework);
    folder = folder ? folder + strlen(framework) : NULL;
    if (folder && folder + strcspn(folder, "/") + 1 == path_base_name(path))
        text_append_bytes(version, folder, strcspn(folder, "/"));
}

static struct error *describe_runtime(struct process_list *list, pid_t thread, const struct mapping *library,
                                      struct dotnet_process *process)
{
    CLEANUP(text_deinit) struct text version = {0};
    TRY(version_in_file(thread, library, &version));
    if (!version.length)
        version_in_path(library->path, &version);
    process->runtime = arena_string(&list->strings, library->path);
    process->version = version.length ? arena_string(&list->strings, text_string(&version)) : NULL;
    return process->runtime && (process->version || !version.length) ? text_error(&version)
                                                                     : error_no_memory();
}

static struct error *add_if_dotnet(struct process_list *list, pid_t pid)
{
    pid_t thread = proc_living_thread(pid);
    CLEANUP(mapping_list_deinit) struct mapping_list mappings = {0};
    CLEANUP(error_cleanup) struct error *refusal = proc_list_mappings(thread, &mappings);
    if (refusal && refusal->code != ERROR_PERMISSION)
        return error_unless_fatal(TAKE(refusal));
    list->unreadable += refusal != NULL;
    const struct mapping *library = runtime_library_mapping(&mappings);
    bool is_dotnet = library != NULL;
    if (!is_dotnet)
        TRY(has_finalizer_thread(pid, &is_dotnet));
    struct proc_status status;
    CLEANUP(text_deinit) struct text arguments = {0};
    if (!is_dotnet || !proc_read_status(pid, &status))
        return NULL;
    proc_read_entry(thread, "cmdline", &arguments);
    // A process that rewrites its arguments may leave out the last terminator.
    if (arguments.length && arguments.data[arguments.length - 1])
        text_append_char(&arguments, '\0');
    struct dotnet_process process = {
        .pid = pid,
        .own_pid = status.own_id,
        .user = status.users[0],
        .is_readable = !refusal,
        .is_contained = status.is_nested || (!refusal && !process_shares_our_files(thread)),
        .arguments = arena_copy(&list->strings, text_string(&arguments), arguments.length + 1),
        .arguments_size = arguments.length,
    };
    if (library)
        TRY(describe_runtime(list, thread, library, &process));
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
