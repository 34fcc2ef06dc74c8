// What a front end provides: gdb, lldb or the CLI. It parses no options and knows no runtime.
#pragma once

#include "files/file_settings.h"
#include "output/writer.h"
#include "target/target.h"

struct numbered_thread {
    uint64_t number;
    uint64_t os_id;
};

typedef VECTOR(struct numbered_thread) numbered_thread_list;

// Takes one instruction of a disassembly.
typedef struct error *instruction_sink(void *context, uint64_t address, uint32_t size, const char *text);

enum run_ending { RUN_TIMED_OUT, RUN_INTERRUPTED, RUN_STOPPED, RUN_EXITED };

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

    // The rest is a debugger's: the CLI has none of it.
    // Adds its sysroot, then the folders in which it looks for libraries.
    struct error *(*list_directories)(void *context, directory_list *directories);
    // The debugger's own numbers for the threads, and the OS id of the selected one.
    struct error *(*number_threads)(void *context, numbered_thread_list *threads, uint64_t *current);
    struct error *(*select_thread)(void *context, uint64_t os_id);
    struct error *(*disassemble)(void *context, uint64_t start, struct span code, instruction_sink *sink,
                                 void *sink_context);
    // The ELF file stays open until it is unloaded, and its descriptor names it.
    struct error *(*load_symbols)(void *context, int file);
    struct error *(*unload_symbols)(void *context, int file);
    // Takes the file as more debug info for the library with this build id. It cannot be undone.
    struct error *(*amend_library)(void *context, const char *build_id, int file);
    bool amends_as_linked; // such a file has the library's own addresses, not those in the process
    // See tracing/hooks.h. A hit goes to session_hook_hit, with the thread's process as the target.
    struct error *(*add_hook)(void *context, uint64_t id, uint64_t address, const char *symbol);
    void (*remove_hook)(void *context, uint64_t id);
    // Whether it still has the process that identify_target once described so, selected or not.
    bool (*is_debugging)(void *context, const char *identity);
    bool hooks_stop_all_threads;
    // Optional.
    struct error *(*add_hardware_hook)(void *context, uint64_t id, uint64_t address);
    // Optional. During a hit: whether the thread is only back from a signal that came before it had left the
    // hook.
    bool (*is_repeated_hit)(void *context);
    // Lets the process run for that long, unless it stops or ends first, or the user interrupts. Hooks and
    // stop events come meanwhile as they do outside a command, so the session must not have it stopped.
    struct error *(*run_for)(void *context, uint64_t microseconds, enum run_ending *ending);

    bool has_styles; // the CLI's alone: see struct sink
};
