#include "rig.h"

#include "base/cleanup.h"
#include "json_check.h"
#include "support/memory_cap.h"
#include "target/core_file.h"

#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>

// A process that waits for ever uses no CPU time.
enum { MAX_DATA = 384 << 20, MAX_WALL_SECONDS = 900, INSTRUCTION_SIZE = 4 };

static char output[MAX_OUTPUT + 1];
static size_t output_size;
static const char *dump_path;

void must(struct error *error)
{
    if (!error)
        return;
    fprintf(stderr, "%s\n", error->message);
    _exit(EXIT_FAILURE);
}

void script_read(const char *path, struct script *script)
{
    FILE *file = fopen(path, "re");
    must(file ? NULL : error_new(ERROR_MISSING_FILE, "cannot read %s", path));
    size_t capacity = 0;
    char *line = NULL;
    while (getline(&line, &capacity, file) > 0) {
        must(script->count < MAX_LINES ? NULL : error_new(ERROR_USAGE, "%s has too many lines", path));
        script->lines[script->count++] = strndup(line, strcspn(line, "\n"));
    }
    free(line);
    fclose(file);
}

static struct error *keep_output(void *context, enum stream stream, const char *bytes, size_t size)
{
    (void)context;
    (void)stream;
    size_t kept = MIN(size, MAX_OUTPUT - output_size);
    memcpy(output + output_size, bytes, kept);
    output_size += kept;
    return kept < size ? error_interrupted() : NULL;
}

static bool is_never_interrupted(void *context)
{
    (void)context;
    return false;
}

static struct error *open_target(void *context, struct target **target)
{
    struct target **given = context;
    if (!given || !*given)
        return core_file_open(dump_path, target);
    *target = TAKE(*given);
    return NULL;
}

static struct error *disassemble(void *context, uint64_t start, struct span code, instruction_sink *sink,
                                 void *sink_context)
{
    (void)context;
    for (size_t offset = 0; offset < code.size; offset += INSTRUCTION_SIZE)
        TRY(sink(sink_context, start + offset, (uint32_t)MIN(code.size - offset, INSTRUCTION_SIZE), "nop"));
    return NULL;
}

static struct error *ignore_symbols(void *context, int file)
{
    (void)context;
    (void)file;
    return NULL;
}

static struct error *ignore_amendment(void *context, const char *build_id, int file)
{
    (void)build_id;
    return ignore_symbols(context, file);
}

struct session *rig_session_create(const char *path, struct target **target)
{
    dump_path = path;
    struct session *session = session_create(&(struct host){
        .context = target,
        .write = keep_output,
        .interrupted = is_never_interrupted,
        .open_target = open_target,
        .disassemble = disassemble,
        .load_symbols = ignore_symbols,
        .unload_symbols = ignore_symbols,
        .amend_library = ignore_amendment,
    });
    must(session ? NULL : error_no_memory());
    return session;
}

void rig_run(struct session *session, const char *line, bool json, struct answer *answer)
{
    CLEANUP(outcome_deinit) struct outcome outcome = {0};
    output_size = 0;
    execute_line(session, line, json, &outcome);
    output[output_size] = '\0';
    *answer = (struct answer){outcome.status, output, output_size};
    snprintf(answer->message, sizeof answer->message, "%s", outcome_message(&outcome));
}

static bool has_control_characters(const struct answer *answer)
{
    bool found = false;
    for (size_t i = 0; i < answer->size; i++) {
        uint8_t byte = (uint8_t)answer->output[i];
        found |= (byte < ' ' && byte != '\n') || byte == 0x7f;
    }
    return found;
}

const char *rig_check(const struct answer *answer, bool json)
{
    if (answer->size == MAX_OUTPUT)
        return "its output has no end";
    if (answer->status == STATUS_USAGE)
        return "it blames its arguments";
    if (answer->status == STATUS_FAILED && !answer->message[0])
        return "it fails without a message";
    if (!json)
        return has_control_characters(answer) ? "its text has control characters" : NULL;
    if (!is_line_of_json(answer->output, answer->size))
        return "its JSON is not valid";
    static const char ending[] = "\"complete\":true,\"warnings\":[";
    bool says_complete = memmem(answer->output, answer->size, ending, strlen(ending));
    return says_complete == (answer->status == STATUS_COMPLETE) ? NULL : "its JSON and its status disagree";
}

#ifdef __SANITIZE_ADDRESS__
size_t __sanitizer_get_current_allocated_bytes(void);
int __lsan_do_recoverable_leak_check(void);

// A larger request ends the process with a report.
__attribute__((visibility("default"))) const char *__asan_default_options(void)
{
    return "max_allocation_size_mb=256:quarantine_size_mb=32:malloc_context_size=8:leak_check_at_exit=0";
}

size_t rig_allocated_bytes(void)
{
    return __sanitizer_get_current_allocated_bytes();
}

// Counting is much faster than the search.
bool rig_has_leaks(size_t allocated_before)
{
    return rig_allocated_bytes() != allocated_before && __lsan_do_recoverable_leak_check();
}
#else
size_t rig_allocated_bytes(void)
{
    return 0;
}

bool rig_has_leaks(size_t allocated_before)
{
    (void)allocated_before;
    return false;
}
#endif

void rig_limit_resources(unsigned cpu_seconds)
{
    setrlimit(RLIMIT_CPU, &(struct rlimit){cpu_seconds, cpu_seconds + 1});
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    must(memory_cap_set(MAX_DATA) ? NULL : error_new(ERROR_SYSTEM, "cannot limit memory"));
    alarm(MAX_WALL_SECONDS);
}

bool rig_wait(pid_t child, const char *what, struct rusage *usage)
{
    int status = 0;
    must(child > 0 && wait4(child, &status, 0, usage) == child ? NULL
                                                               : error_new(ERROR_SYSTEM, "cannot fork"));
    if (WIFSIGNALED(status))
        dprintf(STDOUT_FILENO, "FINDING %s: %s\n", what, strsignal(WTERMSIG(status)));
    else if (status)
        dprintf(STDOUT_FILENO, "FINDING %s\n", what);
    return !status;
}
