// A front end for the campaign and the sweep. It has a debugger's abilities, so that their code runs too.
#pragma once

#include "execute.h"

#include <sys/resource.h>
#include <sys/types.h>

enum { MAX_LINES = 256, MAX_OUTPUT = 64 << 20 };

// Lines that begin with the same command are neighbours.
struct script {
    size_t count;
    char *lines[MAX_LINES];
};

// `output` lasts until the next command.
struct answer {
    enum status status;
    const char *output;
    size_t size;
    char message[256];
};

// These end the program on failure.
void must(struct error *error);
void script_read(const char *path, struct script *script);

// The session opens the target that `*target` then is, and takes it over; if that is NULL, the dump `path`.
struct session *rig_session_create(const char *path, struct target **target);

void rig_run(struct session *session, const char *line, bool json, struct answer *answer);

// What is wrong with the answer's form, or NULL.
const char *rig_check(const struct answer *answer, bool json);

// Bounds the CPU time of this process, and its memory.
void rig_limit_resources(unsigned cpu_seconds);

// Under ASan, the second reports and says whether anything that was allocated since the first is lost.
size_t rig_allocated_bytes(void);
bool rig_has_leaks(size_t allocated_before);

// Waits for a child, and prints what ended it unless that was success. Says whether it was.
bool rig_wait(pid_t child, const char *what, struct rusage *usage);
