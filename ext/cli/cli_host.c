#include "cli/cli_host.h"

#include "base/cleanup.h"
#include "dump_opening.h"
#include "output/colour.h"
#include "output/escape.h"
#include "target/live_process.h"
#include "words.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <strings.h>

#define WARNING_LABEL "warning:"

enum { STATUS_OF_SIGNALS = 128 };

static volatile sig_atomic_t interrupted;

static void on_interrupt(int signal)
{
    (void)signal;
    interrupted = 1;
}

void cli_clear_interrupt(void)
{
    interrupted = 0;
}

static bool was_interrupted(void *context)
{
    (void)context;
    return interrupted;
}

static struct error *write_all(int descriptor, const char *bytes, size_t size)
{
    while (size) {
        ssize_t written = write(descriptor, bytes, size);
        // As SIGPIPE would, which a parent can have left ignored.
        if (written < 0 && errno == EPIPE)
            _exit(STATUS_OF_SIGNALS + SIGPIPE);
        if (written < 0 && errno != EINTR)
            return error_new(ERROR_SYSTEM, "cannot write the output: %s", strerror(errno));
        if (written < (ssize_t)size && interrupted)
            return error_interrupted();
        bytes += MAX(written, 0);
        size -= (size_t)MAX(written, 0);
    }
    return NULL;
}

static struct error *write_stream(void *context, enum stream stream, const char *bytes, size_t size)
{
    (void)context;
    if (stream == STREAM_OUTPUT || !colour_is_wanted(STDERR_FILENO))
        return write_all(stream == STREAM_OUTPUT ? STDOUT_FILENO : STDERR_FILENO, bytes, size);
    CLEANUP(text_deinit) struct text lines = {0};
    for (size_t i = 0; i < size; i++) {
        size_t length = strlen(WARNING_LABEL);
        if ((!i || bytes[i - 1] == '\n') && size - i > length &&
            memcmp(bytes + i, WARNING_LABEL, length) == 0) {
            text_append(&lines, STYLE_WARNING WARNING_LABEL STYLE_PLAIN);
            i += length;
        }
        text_append_char(&lines, bytes[i]);
    }
    TRY(text_error(&lines));
    return write_all(STDERR_FILENO, lines.data, lines.length);
}

static struct error *open_target(void *context, struct target **target)
{
    const struct target_choice *choice = context;
    if (choice->core)
        return dump_open(choice->core, was_interrupted, NULL, target);
    if (choice->pid)
        return live_process_open(choice->pid, target);
    return error_new(ERROR_USAGE, "no target is given. Put a core dump or -p PID before the command");
}

struct session *cli_session_create(struct target_choice *choice)
{
    // Without SA_RESTART, so that Ctrl-C also ends a wait for input or for a full pipe.
    sigaction(SIGINT, &(struct sigaction){.sa_handler = on_interrupt}, NULL);
    return session_create(&(struct host){
        .context = choice,
        .write = write_stream,
        .has_styles = colour_is_wanted(STDOUT_FILENO),
        .interrupted = was_interrupted,
        .open_target = open_target,
    });
}

enum status cli_print(struct text *text, struct error *error)
{
    struct error *unwritten =
        text->failed ? text_error(text) : write_all(STDOUT_FILENO, text->data, text->length);
    if (!error)
        error = TAKE(unwritten);
    error_destroy(unwritten);
    return error ? cli_fail(error) : STATUS_COMPLETE;
}

void cli_warn(struct error *warning)
{
    CLEANUP(text_deinit) struct text line = {0};
    escape_for_terminal(&line, warning->message);
    fprintf(stderr, "clrlens: %s %s\n",
            colour_is_wanted(STDERR_FILENO) ? STYLE_WARNING WARNING_LABEL STYLE_PLAIN : WARNING_LABEL,
            text_string(&line));
    error_destroy(warning);
}

enum status cli_report(struct outcome *outcome)
{
    if (outcome_failed(outcome))
        fprintf(stderr, "%s %s\n",
                colour_is_wanted(STDERR_FILENO) ? STYLE_ERROR "clrlens:" STYLE_PLAIN : "clrlens:",
                outcome_message(outcome));
    outcome_deinit(outcome);
    return outcome->status;
}

enum status cli_fail(struct error *error)
{
    struct outcome outcome = {0};
    outcome_set_error(&outcome, error);
    return cli_report(&outcome);
}

bool cli_is_exit(const char *line)
{
    CLEANUP(words_deinit) struct words words = {0};
    error_destroy(words_split(line, &words));
    const char *word = words.all.count == 1 ? words.all.items[0] : "";
    return strcasecmp(word, "exit") == 0 || strcasecmp(word, "quit") == 0 || strcasecmp(word, "q") == 0;
}
