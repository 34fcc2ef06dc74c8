#include "support/fake_host.h"

#include "support/fake_runtime.h"

static struct answer last;
static unsigned interrupting_poll;

static struct error *keep_output(void *context, enum stream stream, const char *bytes, size_t size)
{
    struct answer *answer = context;
    text_append_bytes(stream == STREAM_OUTPUT ? &answer->output : &answer->warnings, bytes, size);
    return NULL;
}

static bool poll_interrupt(void *context)
{
    struct answer *answer = context;
    return ++answer->polls == interrupting_poll;
}

static struct error *open_target(void *context, struct target **target)
{
    (void)context;
    *target = memory_create_target();
    return NULL;
}

static struct answer *run(const char *line, bool json)
{
    host_release();
    struct host host = {
        .context = &last, .write = keep_output, .interrupted = poll_interrupt, .open_target = open_target};
    struct session *session = session_create(&host);
    require(session, "out of memory");
    // The fake runtime has no ELF image for the session to find.
    assert_ok(session_open_target(session));
    assert_ok(fake_runtime_open_on(session->target, &session->runtime));
    execute_line(session, line, json, &last.outcome);
    session_destroy(session);
    return &last;
}

struct answer *run_json(const char *format, ...)
{
    CLEANUP(text_deinit) struct text line = {0};
    va_list arguments;
    va_start(arguments, format);
    text_vprintf(&line, format, arguments);
    va_end(arguments);
    const char *output = text_string(&run(text_string(&line), true)->output);
    json_error_t problem;
    last.json = json_loads(output, JSON_REJECT_DUPLICATES, &problem);
    require(json_is_object(last.json), "%s: %.2000s", problem.text, output);
    require(strchr(output, '\n') == output + strlen(output) - 1, "not one line: %.2000s", output);
    require(!last.warnings.length, "JSON came with other output: %s", text_string(&last.warnings));
    return &last;
}

struct answer *run_text(const char *line)
{
    return run(line, false);
}

void host_interrupt_at(unsigned poll)
{
    interrupting_poll = poll;
}

void host_release(void)
{
    outcome_deinit(&last.outcome);
    text_deinit(&last.output);
    text_deinit(&last.warnings);
    json_decref(last.json);
    last = (struct answer){0};
}

#define require_of_answer(condition)                                                                         \
    require(condition, "not %s in %.2000s", #condition, text_string(&last.output))

json_t *answer_item(const struct answer *answer, const char *key, size_t index, size_t count)
{
    const json_t *items = json_object_get(answer->json, key);
    require_of_answer(json_array_size(items) == count);
    return json_array_get(items, index);
}

const char *string_at(const json_t *object, const char *key)
{
    const char *string = json_string_value(json_object_get(object, key));
    require(string, "%s is not a string in %.2000s", key, text_string(&last.output));
    return string;
}

uint64_t number_at(const json_t *object, const char *key)
{
    const json_t *number = json_object_get(object, key);
    require(json_is_integer(number), "%s is not a number in %.2000s", key, text_string(&last.output));
    return (uint64_t)json_integer_value(number);
}

uint64_t address_at(const json_t *object, const char *key)
{
    const char *string = string_at(object, key);
    char *end;
    uint64_t address = strtoull(string, &end, 16);
    require(strncmp(string, "0x", 2) == 0 && !*end, "%s is not an address: %s", key, string);
    return address;
}

void assert_complete(struct answer *answer)
{
    const json_t *warnings = json_object_get(answer->json, "warnings");
    require_of_answer(answer->outcome.status == 0);
    require_of_answer(json_is_true(json_object_get(answer->json, "complete")));
    require_of_answer(json_is_array(warnings) && !json_array_size(warnings));
    require_of_answer(!json_object_get(answer->json, "error"));
}

void assert_partial(struct answer *answer, const char *part_of_warning)
{
    require_of_answer(answer->outcome.status == 3);
    require_of_answer(json_is_false(json_object_get(answer->json, "complete")));
    require_of_answer(!json_object_get(answer->json, "error"));
    CLEANUP(free_pointer) char *warnings = json_dumps(json_object_get(answer->json, "warnings"), 0);
    assert_contains(warnings, part_of_warning);
}

void assert_failed(struct answer *answer, enum status status, const char *code, const char *part_of_message)
{
    const json_t *error = json_object_get(answer->json, "error");
    require_of_answer(answer->outcome.status == status);
    require_of_answer(json_is_false(json_object_get(answer->json, "complete")));
    ck_assert_str_eq(string_at(error, "code"), code);
    assert_contains(string_at(error, "message"), part_of_message);
    assert_contains(text_string(&answer->outcome.message), part_of_message);
}
