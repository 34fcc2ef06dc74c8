// The program's own command line, described once for --help, the man page and completion.
#pragma once

#include "session.h"

struct usage_form {
    const char *words; // after the program's name
    const char *help;
};

// An option that says where to look for files.
struct file_option {
    const char *name;
    const char *value_name;
    const char *help;
    struct error *(*add)(struct session *session, const char *value);
};

// Each ends with an entry of NULLs.
extern const struct usage_form usage_forms[];
extern const struct file_option file_options[];

// Takes NAME and NAME=VALUE. Returns NULL for any other word.
const struct file_option *find_file_option(const char *word);

bool is_pid_option(const char *word);
bool is_command_option(const char *word);

void usage_append(struct text *text);

NEVER_NULL MUST_CHECK struct error *wrong_usage(const char *problem, const char *word);
