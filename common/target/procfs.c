#include "target/procfs.h"

#include "base/cleanup.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

enum { PROC_PATH_SIZE = 64, READ_STEP = 4096, SECCOMP_FILTERED = 2 };

static void file_cleanup(FILE **file)
{
    if (*file)
        fclose(*file);
}

static void directory_cleanup(DIR **directory)
{
    if (*directory)
        closedir(*directory);
}

struct entry_path {
    char text[PROC_PATH_SIZE];
};

static struct entry_path path_of(pid_t thread, const char *name)
{
    struct entry_path path;
    snprintf(path.text, sizeof path.text, "/proc/%d/%s", thread, name);
    return path;
}

static FILE *open_entry(pid_t thread, const char *name)
{
    return fopen(path_of(thread, name).text, "re");
}

int proc_open(pid_t thread, const char *name)
{
    return open(path_of(thread, name).text, O_RDONLY | O_CLOEXEC);
}

bool proc_read_entry(pid_t thread, const char *name, struct text *contents)
{
    CLEANUP(close_descriptor) int file = proc_open(thread, name);
    for (char *room; file >= 0 && (room = text_reserve(contents, READ_STEP));) {
        ssize_t count = read(file, room, READ_STEP);
        if (count <= 0)
            return count == 0;
        contents->length += (size_t)count;
    }
    return false;
}

bool proc_read_link(pid_t thread, const char *name, char *link, size_t size)
{
    ssize_t length = readlink(path_of(thread, name).text, link, size - 1);
    link[MAX(length, 0)] = '\0';
    return length >= 0;
}

uint64_t proc_cpu_nanoseconds(pid_t thread)
{
    char words[64] = "";
    CLEANUP(close_descriptor) int file = proc_open(thread, "schedstat");
    return file >= 0 && read(file, words, sizeof words - 1) > 0 ? strtoull(words, NULL, 10) : 0;
}

bool proc_entry_is_ours(pid_t thread, const char *name)
{
    struct stat theirs;
    struct stat ours;
    // A kernel without namespaces has no entries for them.
    if (stat(path_of(getpid(), name).text, &ours) != 0)
        return true;
    return stat(path_of(thread, name).text, &theirs) == 0 && theirs.st_dev == ours.st_dev &&
           theirs.st_ino == ours.st_ino;
}

struct error *proc_gone_error(pid_t process)
{
    return error_new(ERROR_NO_TARGET, "there is no process %d, or it has exited. Find the pid with 'ps ax'",
                     process);
}

struct error *proc_stuck_error(pid_t thread)
{
    struct proc_status status;
    proc_read_status(thread, &status);
    CLEANUP(text_deinit) struct text place = {0};
    bool has_place = proc_read_entry(thread, "wchan", &place) && place.length > 1;
    return error_new(ERROR_NOT_READY,
                     "thread %d %s%s%s, so it cannot be stopped. See /proc/%d/stack for what it waits on",
                     thread, status.state == 'D' ? "is in uninterruptible sleep" : "was busy in the kernel",
                     has_place ? " in " : "", has_place ? text_string(&place) : "", thread);
}

static const char *value_of(const char *line, const char *key)
{
    return strncmp(line, key, strlen(key)) == 0 ? line + strlen(key) : NULL;
}

static void parse_ids(const char *value, unsigned ids[PROC_ID_COUNT])
{
    for (size_t i = 0; i < PROC_ID_COUNT; i++) {
        char *end;
        ids[i] = (unsigned)strtoul(value, &end, 10);
        value = end;
    }
}

static void parse_status_line(const char *line, struct proc_status *status)
{
    const char *value;
    if ((value = value_of(line, "Name:\t"))) {
        snprintf(status->name, sizeof status->name, "%.*s", (int)strcspn(value, "\n"), value);
    } else if ((value = value_of(line, "State:\t"))) {
        status->state = *value;
    } else if ((value = value_of(line, "Tgid:"))) {
        status->process = (pid_t)strtol(value, NULL, 10);
    } else if ((value = value_of(line, "PPid:"))) {
        status->parent = (pid_t)strtol(value, NULL, 10);
    } else if ((value = value_of(line, "TracerPid:"))) {
        status->tracer = (pid_t)strtol(value, NULL, 10);
    } else if ((value = value_of(line, "NSpid:\t"))) {
        // One id for each namespace, from ours inwards.
        const char *last = strrchr(value, '\t');
        status->is_nested = last != NULL;
        status->own_id = (pid_t)strtol(last ? last : value, NULL, 10);
    } else if ((value = value_of(line, "Uid:"))) {
        parse_ids(value, status->users);
    } else if ((value = value_of(line, "Gid:"))) {
        parse_ids(value, status->groups);
    } else if ((value = value_of(line, "CapPrm:"))) {
        status->permitted = strtoull(value, NULL, 16);
    } else if ((value = value_of(line, "CapEff:"))) {
        status->effective = strtoull(value, NULL, 16);
    } else if ((value = value_of(line, "Seccomp:"))) {
        status->has_seccomp_filter = strtol(value, NULL, 10) == SECCOMP_FILTERED;
    }
}

bool proc_read_status(pid_t thread, struct proc_status *status)
{
    *status = (struct proc_status){.own_id = thread};
    CLEANUP(file_cleanup) FILE *file = open_entry(thread, "status");
    char line[512];
    while (file && fgets(line, sizeof line, file))
        parse_status_line(line, status);
    return status->state != 0;
}

bool proc_is_traced_by_us(pid_t process)
{
    struct proc_status status;
    return proc_read_status(proc_living_thread(process), &status) && status.process == process &&
           status.tracer && proc_read_status(status.tracer, &status) &&
           (status.process == getpid() || status.parent == getpid());
}

static struct error *list_numbers(DIR *directory, thread_list *numbers)
{
    for (struct dirent *entry; (entry = readdir(directory));) {
        uint64_t id = strtoull(entry->d_name, NULL, 10);
        if (id)
            TRY(vector_push(numbers, id));
    }
    return NULL;
}

struct error *proc_list_processes(thread_list *processes)
{
    CLEANUP(directory_cleanup) DIR *directory = opendir("/proc");
    if (directory)
        TRY(list_numbers(directory, processes));
    return processes->count ? NULL : error_new(ERROR_SYSTEM, "/proc lists no processes. Mount it first");
}

struct error *proc_list_threads(pid_t process, thread_list *threads)
{
    CLEANUP(directory_cleanup) DIR *directory = opendir(path_of(process, "task").text);
    return directory ? list_numbers(directory, threads) : proc_gone_error(process);
}

static bool is_alive(pid_t thread)
{
    struct proc_status status;
    return proc_read_status(thread, &status) && !proc_has_exited(&status);
}

pid_t proc_living_thread(pid_t process)
{
    CLEANUP(vector_deinit) thread_list threads = {0};
    if (!is_alive(process))
        error_destroy(proc_list_threads(process, &threads));
    vector_foreach (thread, &threads) {
        if (is_alive((pid_t)*thread))
            return (pid_t)*thread;
    }
    return process;
}

static char *skip_word(char *text)
{
    text += strspn(text, " ");
    return text + strcspn(text, " ");
}

struct error *proc_list_mappings(pid_t thread, struct mapping_list *mappings)
{
    CLEANUP(file_cleanup) FILE *file = open_entry(thread, "maps");
    if (!file)
        return error_new(errno == EACCES || errno == EPERM ? ERROR_PERMISSION : ERROR_NO_TARGET,
                         "cannot read /proc/%d/maps: %s", thread, strerror(errno));
    CLEANUP(free_pointer) char *line = NULL;
    size_t capacity = 0;
    while (getline(&line, &capacity, file) > 0) {
        // start-end permissions offset device inode path
        line[strcspn(line, "\n")] = '\0';
        char *rest;
        struct mapping mapping = {.start = strtoull(line, &rest, 16)};
        if (*rest != '-')
            continue;
        mapping.end = strtoull(rest + 1, &rest, 16);
        mapping.is_executable = memchr(rest, 'x', (size_t)(skip_word(rest) - rest)) != NULL;
        mapping.is_inaccessible = strncmp(rest, " ---", strlen(" ---")) == 0;
        mapping.offset = strtoull(skip_word(rest), &rest, 16);
        mapping.inode = strtoull(skip_word(rest), &rest, 10);
        mapping.path = rest + strspn(rest, " ");
        TRY(mapping_list_add(mappings, mapping));
    }
    return NULL;
}
