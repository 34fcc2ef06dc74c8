// Lets the kernel refuse memory to this process.
#pragma once

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

// The cap is on top of what it has already, which is terabytes under ASan.
static inline bool memory_cap_set(size_t bytes)
{
    static const char label[] = "VmData:";
    char line[256];
    rlim_t kib = 0;
    FILE *status = fopen("/proc/self/status", "re");
    if (!status)
        return false;
    while (!kib && fgets(line, sizeof line, status))
        kib = strncmp(line, label, strlen(label)) == 0 ? strtoull(line + strlen(label), NULL, 10) : 0;
    fclose(status);
    return kib && setrlimit(RLIMIT_DATA, &(struct rlimit){kib * 1024 + bytes, kib * 1024 + bytes}) == 0;
}
