#include "base/free_memory.h"

#include "base/cleanup.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

enum { SMALL_SIZE = 8 << 20, RESERVE = 32 << 20, KIB = 1024, LINE_SIZE = 512 };

// The files of one version of the memory controller.
static const struct controller {
    const char *line_in_proc;
    const char *mount;
    const char *limit;
    const char *usage;
    const char *file_pages[2];
} controllers[] = {
    {"0::", "/sys/fs/cgroup", "memory.max", "memory.current", {"active_file ", "inactive_file "}},
    {":memory:",
     "/sys/fs/cgroup/memory",
     "memory.limit_in_bytes",
     "memory.usage_in_bytes",
     {"total_active_file ", "total_inactive_file "}},
};

static void close_file(FILE **file)
{
    if (*file)
        fclose(*file);
}

static FILE *open_in(const char *folder, const char *name)
{
    char path[PATH_MAX];
    return snprintf(path, sizeof path, "%s/%s", folder, name) < (int)sizeof path ? fopen(path, "re") : NULL;
}

// The number on the first line that begins with `label`.
static uint64_t number_in(const char *folder, const char *name, const char *label, uint64_t otherwise)
{
    CLEANUP(close_file) FILE *file = open_in(folder, name);
    for (char line[LINE_SIZE]; file && fgets(line, sizeof line, file);) {
        if (strncmp(line, label, strlen(label)) != 0)
            continue;
        char *end;
        uint64_t number = strtoull(line + strlen(label), &end, 10);
        return end == line + strlen(label) ? otherwise : number;
    }
    return otherwise;
}

// The kernel gives up cached files, such as a mapped dump, before it kills.
static uint64_t room_in_group(const struct controller *controller, const char *folder)
{
    uint64_t limit = number_in(folder, controller->limit, "", UINT64_MAX);
    uint64_t used = limit == UINT64_MAX ? 0 : number_in(folder, controller->usage, "", 0);
    for (size_t i = 0; used && i < COUNT_OF(controller->file_pages); i++) {
        uint64_t cached = number_in(folder, "memory.stat", controller->file_pages[i], 0);
        used -= MIN(used, cached);
    }
    return limit - MIN(limit, used);
}

static uint64_t room_in_groups(const struct controller *controller, const char *root)
{
    uint64_t room = UINT64_MAX;
    CLEANUP(close_file) FILE *file = open_in(root, "proc/self/cgroup");
    for (char line[LINE_SIZE]; file && fgets(line, sizeof line, file);) {
        char *group = strstr(line, controller->line_in_proc);
        if (!group)
            continue;
        group += strlen(controller->line_in_proc);
        for (char *end = group + strcspn(group, "\n"); end; end = strrchr(group, '/')) {
            char folder[PATH_MAX];
            *end = '\0';
            snprintf(folder, sizeof folder, "%s%s%s", root, controller->mount, group);
            uint64_t here = room_in_group(controller, folder);
            room = MIN(room, here);
        }
    }
    return room;
}

uint64_t free_memory_bytes(const char *root)
{
    uint64_t room = KIB * (number_in(root, "proc/meminfo", "MemAvailable:", UINT64_MAX / KIB / 2) +
                           number_in(root, "proc/meminfo", "SwapFree:", 0));
    for (size_t i = 0; i < COUNT_OF(controllers); i++) {
        uint64_t in_groups = room_in_groups(&controllers[i], root);
        room = MIN(room, in_groups);
    }
    return room;
}

bool memory_is_free(size_t size)
{
    if (size < SMALL_SIZE)
        return true;
    uint64_t room = free_memory_bytes("");
    return room > RESERVE && size <= room - RESERVE;
}
