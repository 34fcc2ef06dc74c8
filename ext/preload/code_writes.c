// Lets the debugger set breakpoints in JIT-compiled code under W^X. That code is a shared mapping without
// write access, which ptrace and /proc/PID/mem refuse to change. The process keeps the file behind it open,
// so a write that has failed there is made in the file.
#include "preload.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { NAME_SIZE = 64 };

static const char code_file[] = "/memfd:doublemapper (deleted)";

struct code_mapping {
    uint64_t start;
    uint64_t end;
    uint64_t offset;
    uint64_t inode;
};

static FILE *open_entry(pid_t thread, const char *name)
{
    char path[NAME_SIZE];
    snprintf(path, sizeof path, "/proc/%d/%s", thread, name);
    return fopen(path, "re");
}

// A line is: START-END PERMISSIONS OFFSET DEVICE INODE PATH
static bool parse_mapping(char *line, struct code_mapping *mapping)
{
    line[strcspn(line, "\n")] = '\0';
    const char *path = strchr(line, '/');
    if (!path || strcmp(path, code_file) != 0)
        return false;
    char *rest;
    mapping->start = strtoull(line, &rest, 16);
    mapping->end = strtoull(rest + 1, &rest, 16);
    static const char code[] = " r-xs ";
    if (strncmp(rest, code, strlen(code)) != 0)
        return false;
    mapping->offset = strtoull(rest + strlen(code), &rest, 16);
    mapping->inode = strtoull(strchrnul(rest + 1, ' '), NULL, 10);
    return true;
}

// An address of zero stands for any.
static bool find_mapping(pid_t thread, uint64_t address, struct code_mapping *mapping)
{
    FILE *maps = open_entry(thread, "maps");
    if (!maps)
        return false;
    char *line = NULL;
    size_t capacity = 0;
    bool is_found = false;
    while (!is_found && getline(&line, &capacity, maps) > 0)
        is_found = parse_mapping(line, mapping) &&
                   (!address || address - mapping->start < mapping->end - mapping->start);
    free(line);
    fclose(maps);
    return is_found;
}

static int open_code_file(pid_t thread, uint64_t inode)
{
    char path[NAME_SIZE];
    snprintf(path, sizeof path, "/proc/%d/fd", thread);
    DIR *folder = opendir(path);
    if (!folder)
        return -1;
    int file = -1;
    for (const struct dirent *entry; file < 0 && (entry = readdir(folder));) {
        char link[sizeof code_file + 1] = "";
        struct stat status;
        if (readlinkat(dirfd(folder), entry->d_name, link, sizeof link - 1) > 0 &&
            strcmp(link, code_file) == 0 && fstatat(dirfd(folder), entry->d_name, &status, 0) == 0 &&
            status.st_ino == inode)
            file = openat(dirfd(folder), entry->d_name, O_RDWR | O_CLOEXEC);
    }
    closedir(folder);
    return file;
}

// A debugger takes its breakpoints out of a forked child, which here would take them out of the parent.
static bool is_forked_child(pid_t thread, uint64_t inode)
{
    static const char label[] = "PPid:";
    FILE *status = open_entry(thread, "status");
    if (!status)
        return false;
    pid_t parent = 0;
    for (char line[NAME_SIZE]; !parent && fgets(line, sizeof line, status);) {
        if (strncmp(line, label, strlen(label)) == 0)
            parent = (pid_t)strtol(line + strlen(label), NULL, 10);
    }
    fclose(status);
    struct code_mapping mapping;
    return parent && find_mapping(parent, 0, &mapping) && mapping.inode == inode;
}

// Bytes that stay the same are left alone: ptrace writes
// whole words, and the runtime may be writing the neighbouring code.
size_t write_code(pid_t thread, uint64_t address, const uint8_t *bytes, size_t size)
{
    int cause = errno;
    struct code_mapping mapping;
    bool is_ours =
        address && find_mapping(thread, address, &mapping) && !is_forked_child(thread, mapping.inode);
    int file = is_ours ? open_code_file(thread, mapping.inode) : -1;
    size_t done = 0;
    for (; file >= 0 && done < size && address + done < mapping.end; done++) {
        off_t offset = (off_t)(mapping.offset + (address - mapping.start) + done);
        uint8_t old;
        if (pread(file, &old, 1, offset) != 1 ||
            (old != bytes[done] && syscall(SYS_pwrite64, file, bytes + done, 1, offset) != 1))
            break;
    }
    if (file >= 0)
        close(file);
    errno = cause;
    return done;
}

// The extension looks this up, to know whether software breakpoints will work.
EXPORTED bool clrlens_can_write_code(pid_t process)
{
    struct code_mapping mapping;
    int file = find_mapping(process, 0, &mapping) ? open_code_file(process, mapping.inode) : -1;
    if (file >= 0)
        close(file);
    return file >= 0;
}

// The process of a descriptor for /proc/PID/mem or /proc/PID/task/TID/mem, or zero.
static pid_t process_of_memory(int descriptor)
{
    static const char proc[] = "/proc/";
    char path[NAME_SIZE];
    char link[NAME_SIZE] = "";
    snprintf(path, sizeof path, "/proc/self/fd/%d", descriptor);
    if (readlinkat(AT_FDCWD, path, link, sizeof link - 1) < 0 || strncmp(link, proc, strlen(proc)) != 0 ||
        strcmp(strrchr(link, '/'), "/mem") != 0)
        return 0;
    return (pid_t)strtol(link + strlen(proc), NULL, 10);
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's are reserved names.

// gdb writes to /proc/PID/mem.
EXPORTED ssize_t pwrite64(int descriptor, const void *bytes, size_t size, off64_t offset)
{
    ssize_t written = syscall(SYS_pwrite64, descriptor, bytes, size, offset);
    if (written >= 0 || errno != EIO)
        return written;
    pid_t process = process_of_memory(descriptor);
    errno = EIO;
    size_t done = process ? write_code(process, (uint64_t)offset, bytes, size) : 0;
    return done ? (ssize_t)done : -1;
}

EXPORTED ssize_t pwrite(int descriptor, const void *bytes, size_t size, off_t offset)
{
    return pwrite64(descriptor, bytes, size, offset);
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
