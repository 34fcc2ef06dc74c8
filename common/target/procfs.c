#include "target/procfs.h"

#include "base/cleanup.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

enum { PROC_PATH_SIZE = 64 };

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

static FILE *open_entry(pid_t thread, const char *name)
{
    char path[PROC_PATH_SIZE];
    snprintf(path, sizeof path, "/proc/%d/%s", thread, name);
    return fopen(path, "re");
}

struct error *proc_gone_error(pid_t process)
{
    return error_new(ERROR_NO_TARGET, "there is no process %d, or it has exited. Find the pid with 'ps ax'",
                     process);
}

static const char *value_of(const char *line, const char *key)
{
    return strncmp(line, key, strlen(key)) == 0 ? line + strlen(key) : NULL;
}

bool proc_read_status(pid_t thread, struct proc_status *status)
{
    *status = (struct proc_status){0};
    CLEANUP(file_cleanup) FILE *file = open_entry(thread, "status");
    char line[256];
    while (file && fgets(line, sizeof line, file)) {
        const char *value;
        if ((value = value_of(line, "State:\t")))
            status->state = *value;
        else if ((value = value_of(line, "Tgid:")))
            status->process = (pid_t)strtol(value, NULL, 10);
        else if ((value = value_of(line, "TracerPid:")))
            status->tracer = (pid_t)strtol(value, NULL, 10);
    }
    return status->state != 0;
}

struct error *proc_list_threads(pid_t process, thread_list *threads)
{
    char path[PROC_PATH_SIZE];
    snprintf(path, sizeof path, "/proc/%d/task", process);
    CLEANUP(directory_cleanup) DIR *directory = opendir(path);
    if (!directory)
        return proc_gone_error(process);
    for (struct dirent *entry; (entry = readdir(directory));) {
        uint64_t id = strtoull(entry->d_name, NULL, 10);
        if (id)
            TRY(vector_push(threads, id));
    }
    return NULL;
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
        return error_new(ERROR_SYSTEM, "cannot read /proc/%d/maps: %s", thread, strerror(errno));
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
        mapping.offset = strtoull(skip_word(rest), &rest, 16);
        rest = skip_word(skip_word(rest));
        mapping.path = rest + strspn(rest, " ");
        TRY(mapping_list_add(mappings, mapping));
    }
    return NULL;
}
