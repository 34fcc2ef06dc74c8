#include "execute.h"

#include "base/cleanup.h"
#include "base/memory_shortage.h"
#include "commands/command.h"
#include "damage_report.h"
#include "files/symbol_servers.h"
#include "output/escape.h"
#include "target/shrink_guard.h"
#include "words.h"

#include <stdio.h>

void outcome_deinit(struct outcome *outcome)
{
    text_deinit(&outcome->message);
}

void outcome_set_error(struct outcome *outcome, struct error *error)
{
    outcome->status = error->code == ERROR_USAGE ? STATUS_USAGE : STATUS_FAILED;
    outcome->was_interrupted = error->code == ERROR_INTERRUPTED;
    escape_for_terminal(&outcome->message, error->message);
    error_destroy(error);
}

const char *outcome_message(struct outcome *outcome)
{
    return outcome->message.failed ? error_no_memory()->message : text_string(&outcome->message);
}

static bool any_is_flag(const char *const *words, size_t count, const char *name)
{
    for (size_t i = 0; i < count; i++) {
        if (word_is_flag(words[i], name))
            return true;
    }
    return false;
}

static bool asks_for_help(const char *const *words, size_t count)
{
    return any_is_flag(words, count, "help") || any_is_flag(words, count, "h");
}

static struct error *run(struct session *session, const struct command *command, const char *const *words,
                         size_t count, struct writer *out)
{
    if (asks_for_help(words, count)) {
        help_describe(command, out);
        return NULL;
    }
    struct invocation call = {.command = command, .session = session, .out = out};
    unsigned trips = shrink_guard_trips();
    compile_watch_check_process(session);
    struct error *error = session_follow_directories(session);
    if (!error)
        error = invocation_run(&call, words, count);
    error = damage_report(session, trips, error, out);
    if (session->runtime) {
        vector_foreach (notice, &session->runtime->notices)
            error = error ? error : out_notice(out, *notice);
        session->runtime->notices.count = 0;
        if (!error && session->is_stopped && session->runtime->standing_notice)
            error = out_notice(out, session->runtime->standing_notice);
    }
    if (session->search.servers) {
        vector_foreach (news, &session->search.servers->news)
            error = error ? error : out_notice(out, *news);
        session->search.servers->news.count = 0;
    }
    return error;
}

struct channel {
    struct sink sink;
    bool is_used;
};

static struct error *write_to_host(void *context, enum stream stream, const char *bytes, size_t size)
{
    struct channel *channel = context;
    channel->is_used = true;
    return channel->sink.write(channel->sink.context, stream, bytes, size);
}

// The writer itself needs memory. A long answer that has begun to go out stays unfinished.
static void write_json_without_memory(struct channel *channel, const struct command *command)
{
    char line[256];
    int size = snprintf(line, sizeof line,
                        "{\"command\":\"%s\",\"complete\":false,\"warnings\":[],"
                        "\"error\":{\"code\":\"%s\",\"message\":\"%s\"}}\n",
                        command->name, error_code_name(ERROR_NO_MEMORY), error_no_memory()->message);
    if (!channel->is_used)
        error_destroy(write_to_host(channel, STREAM_OUTPUT, line, (size_t)size));
}

// Consumes `error`, which the command line may have given already.
static void execute(struct session *session, const char *const *words, size_t count, bool json,
                    struct sink sink, struct error *error, struct outcome *outcome)
{
    json |= any_is_flag(words, count, "json");
    // So that a line from a debugger works in the CLI too.
    for (; count && (word_is_flag(words[0], "json") || strcmp(words[0], "clr") == 0); count--)
        words++;
    const struct command *command =
        !count || asks_for_help(words, 1) ? &help_command : command_find(words[0]);
    const struct command *answering = command && asks_for_help(words, count) ? &help_command : command;
    unsigned shortages = memory_shortage_count();
    struct channel channel = {sink};
    struct writer out;
    writer_init(&out, (struct sink){write_to_host, &channel, sink.has_styles}, json,
                answering ? answering->name : NULL);
    if (!error)
        error = command ? run(session, command, count ? words + 1 : words, count ? count - 1 : 0, &out)
                        : command_unknown_error(words[0]);
    compile_watch_leave(session);
    session_resume(session);
    if (memory_shortage_count() != shortages) {
        session_forget_runtime(session);
        error_destroy(error);
        error = error_no_memory();
    }

    outcome->status = writer_is_complete(&out) ? STATUS_COMPLETE : STATUS_PARTIAL;
    struct error *output_error = writer_finish(&out, error);
    if (json && answering && output_error && output_error->code == ERROR_NO_MEMORY)
        write_json_without_memory(&channel, answering);
    if (error || output_error)
        outcome_set_error(outcome, error ? error : TAKE(output_error));
    error_destroy(output_error);
}

static struct sink host_sink(const struct session *session)
{
    return (struct sink){session->host.write, session->host.context, session->host.has_styles};
}

void execute_words(struct session *session, const char *const *words, size_t count, bool json,
                   struct outcome *outcome)
{
    execute(session, words, count, json, host_sink(session), NULL, outcome);
}

void execute_line(struct session *session, const char *line, bool json, struct outcome *outcome)
{
    CLEANUP(words_deinit) struct words words = {0};
    struct error *error = words_split(line, &words);
    execute(session, words.all.items, words.all.count, json, host_sink(session), error, outcome);
}

void execute_line_into(struct session *session, const char *line, struct sink sink, struct outcome *outcome)
{
    CLEANUP(words_deinit) struct words words = {0};
    struct error *error = words_split(line, &words);
    execute(session, words.all.items, words.all.count, true, sink, error, outcome);
}
