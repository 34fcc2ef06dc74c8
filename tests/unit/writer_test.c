// The writer: one series of calls, as text and as JSON.
#include "output/writer.h"
#include "support/test.h"

#include <jansson.h>

struct capture {
    struct writer out;
    struct text output;
    struct text warnings;
    bool is_broken;
};

static void capture_deinit(struct capture *capture)
{
    text_deinit(&capture->output);
    text_deinit(&capture->warnings);
}

static struct error *keep(void *context, enum stream stream, const char *bytes, size_t size)
{
    struct capture *capture = context;
    if (capture->is_broken)
        return error_new(ERROR_SYSTEM, "broken pipe");
    text_append_bytes(stream == STREAM_OUTPUT ? &capture->output : &capture->warnings, bytes, size);
    return NULL;
}

#define CAPTURE(name, json)                                                                                  \
    CLEANUP(capture_deinit) struct capture name = {0};                                                       \
    writer_init(&(name).out, (struct sink){keep, &(name)}, json, "demo")

// Takes JSON with single quotes, which C can hold without escapes.
static void assert_json(struct capture *capture, const char *quoted)
{
    CLEANUP(text_deinit) struct text expected = {0};
    for (; *quoted; quoted++)
        text_append_char(&expected, (char)(*quoted == '\'' ? '"' : *quoted));
    text_append_char(&expected, '\n');
    ck_assert_str_eq(text_string(&capture->output), text_string(&expected));
    ck_assert_uint_eq(capture->warnings.length, 0);
}

static const struct column columns[] = {{"kind", "Kind", -6}, {"size", "Size", 5}, {"name", "Name", 0}, {0}};

static void write_answer(struct writer *out)
{
    out_address(out, "address", "Address", UINT64_MAX - 1);
    out_hex_number(out, "offset", "Offset", 31);
    out_token(out, "token", "mdToken", 0x06000001);
    out_bool(out, "live", "Live", true);
    out_number(out, "count", NULL, 0);
    out_number(out, NULL, "Shown", UINT64_MAX);
    out_address_or_null(out, "heap", "Heap", 0);
    out_line(out, "a %s", "line");
    out_begin_table(out, "rows", columns);
    for (int i = 0; i < 2; i++) {
        out_begin_row(out);
        out_string(out, "kind", NULL, i ? NULL : "host");
        out_bool(out, "extra", NULL, false);
        out_number(out, "size", NULL, i ? 1234567 : 42);
        out_string(out, "name", NULL, i ? "\x1b" : "Cat");
        out_end(out);
    }
    out_end(out);
    assert_ok(writer_finish(out, NULL));
}

TEST(the_text_form_has_labels_and_columns)
{
    CAPTURE(text, false);
    write_answer(&text.out);
    ck_assert_str_eq(text_string(&text.output), "Address:              fffffffffffffffe\n"
                                                "Offset:               0x1f\n"
                                                "mdToken:              0000000006000001\n"
                                                "Live:                 yes\n"
                                                "Shown:                18446744073709551615\n"
                                                "a line\n"
                                                "Kind    Size Name\n"
                                                "host      42 Cat\n"
                                                "-      1234567 \\x1b\n");
}

TEST(the_json_form_has_keys_and_is_one_line)
{
    CAPTURE(json, true);
    write_answer(&json.out);
    assert_json(&json, "{'command':'demo','address':'0xfffffffffffffffe','offset':31,'token':'0x06000001',"
                       "'live':true,'count':0,'heap':null,"
                       "'rows':[{'kind':'host','extra':false,'size':42,'name':'Cat'},"
                       "{'kind':null,'extra':false,'size':1234567,'name':'\\u001b'}],"
                       "'complete':true,'warnings':[]}");
}

TEST(a_failure_in_the_middle_of_an_array_still_gives_valid_json)
{
    CAPTURE(json, true);
    out_begin_table(&json.out, "rows", columns);
    out_begin_row(&json.out);
    out_begin_array(&json.out, "inner");
    out_number(&json.out, NULL, NULL, 1);
    assert_ok(writer_finish(&json.out, &(struct error){ERROR_BAD_DATA, "bad\n"}));
    assert_json(&json, "{'command':'demo','rows':[{'inner':[1]}],'complete':false,'warnings':[],"
                       "'error':{'code':'bad_data','message':'bad\\u000a'}}");
}

TEST(a_tolerated_error_is_one_warning_and_a_fatal_one_is_none)
{
    CAPTURE(json, true);
    assert_fails(out_tolerate(&json.out, error_interrupted()), ERROR_INTERRUPTED, "interrupted");
    assert_ok(out_tolerate(&json.out, NULL));
    ck_assert(writer_is_complete(&json.out));
    for (int i = 0; i < 3; i++)
        assert_ok(out_tolerate(&json.out, error_new(ERROR_BAD_DATA, "hole %d", i % 2)));
    assert_ok(writer_finish(&json.out, NULL));
    assert_json(&json, "{'command':'demo','complete':false,'warnings':['hole 0','hole 1']}");
}

TEST(text_warnings_are_escaped_bounded_and_kept_out_of_the_output)
{
    CAPTURE(text, false);
    for (int i = 0; i < 1000; i++)
        assert_ok(out_tolerate(&text.out, error_new(ERROR_BAD_DATA, "\x1b hole %d", i)));
    assert_ok(writer_finish(&text.out, NULL));
    ck_assert_uint_eq(text.output.length, 0);
    assert_contains(text_string(&text.warnings), "\\x1b hole 0\n");
    assert_contains(text_string(&text.warnings), "more warnings");
    ck_assert_ptr_null(strstr(text_string(&text.warnings), "hole 999"));
}

TEST_EACH(a_long_answer_streams_unless_it_is_deferred, 2)
{
    enum { COUNT = 50000 };
    CAPTURE(json, true);
    json.out.deferred = _i;
    out_begin_array(&json.out, "items");
    for (uint64_t i = 0; i < COUNT; i++) {
        out_address(&json.out, NULL, NULL, i);
        assert_ok(out_stream(&json.out));
    }
    ck_assert_int_eq(json.output.length == 0, _i);
    assert_ok(writer_finish(&json.out, NULL));
    json_auto_t *parsed = json_loads(text_string(&json.output), 0, NULL);
    ck_assert_uint_eq(json_array_size(json_object_get(parsed, "items")), COUNT);
}

TEST(a_failing_sink_is_reported)
{
    CAPTURE(json, true);
    json.is_broken = true;
    assert_fails(writer_finish(&json.out, NULL), ERROR_SYSTEM, "broken pipe");
}
