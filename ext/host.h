// What a front end provides: gdb, lldb or the CLI. It parses no options and knows no runtime.
#pragma once

#include "output/writer.h"
#include "target/target.h"

struct host {
    void *context;
    struct error *(*write)(void *context, enum stream stream, const char *bytes, size_t size);
    bool (*interrupted)(void *context);
    // Optional. Appends words that change whenever the user has turned to another process or dump.
    struct error *(*identify_target)(void *context, struct text *identity);
    // Opens the target just identified. The session owns it.
    struct error *(*open_target)(void *context, struct target **target);
    // Optional. Evaluates an expression of the debugger to an address; fails with ERROR_USAGE.
    struct error *(*evaluate)(void *context, const char *expression, uint64_t *value);
};
