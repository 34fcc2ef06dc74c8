// Strings from the target, made harmless for a terminal and for JSON.
#include "output/escape.h"
#include "support/random.h"
#include "support/test.h"

#include <jansson.h>

static const struct {
    const char *raw;
    const char *terminal;
    const char *json;
} examples[] = {
    {"", "", ""},
    {"List`1<a b>", "List`1<a b>", "List`1<a b>"},
    {"\"\\", "\"\\", "\\\"\\\\"},
    {"\x1b[2J\n\x7f", "\\x1b[2J\\x0a\\x7f", "\\u001b[2J\\u000a\\u007f"},
    {"é猫😺", "é猫😺", "é猫😺"},
    {"\xc2\x9b", "\\u009b", "\\u009b"}, // a one-character control sequence introducer
    {"\xe2\x80\xae\xe2\x80\xac", "\\u202e\\u202c", "\\u202e\\u202c"}, // a direction override
    {"\xe2\x81\xa6\xe2\x81\xa9", "\\u2066\\u2069", "\\u2066\\u2069"}, // an isolate
    {"\x80z\xff", "\\x80z\\xff", "\\ufffdz\\ufffd"},
    {"\xc0\xaf", "\\xc0\\xaf", "\\ufffd\\ufffd"},                                 // overlong
    {"\xed\xa0\x80", "\\xed\\xa0\\x80", "\\ufffd\\ufffd\\ufffd"},                 // a surrogate
    {"\xf4\x90\x80\x80", "\\xf4\\x90\\x80\\x80", "\\ufffd\\ufffd\\ufffd\\ufffd"}, // above U+10FFFF
    {"\xe7\"\xf0", "\\xe7\"\\xf0", "\\ufffd\\\"\\ufffd"},                         // cut short
};

TEST(examples_are_escaped_for_each_destination)
{
    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        CLEANUP(text_deinit) struct text terminal = {0};
        escape_for_terminal(&terminal, examples[i].raw);
        ck_assert_str_eq(text_string(&terminal), examples[i].terminal);
        CLEANUP(text_deinit) struct text json = {0};
        escape_for_json(&json, examples[i].raw);
        ck_assert_str_eq(text_string(&json), examples[i].json);
    }
}

// Jansson is the judge of UTF-8 and of JSON.
TEST(any_bytes_give_valid_json_and_no_control_characters)
{
    for (uint64_t seed = 0; seed < 20000; seed++) {
        char raw[6] = {0};
        uint64_t random = seed;
        for (size_t i = 0; i <= seed % 5; i++)
            raw[i] = (char)(1 + random_below(&random, 255));
        CLEANUP(text_deinit) struct text text = {0};
        text_append(&text, "\"");
        escape_for_json(&text, raw);
        text_append(&text, "\"");
        json_auto_t *parsed = json_loads(text_string(&text), JSON_DECODE_ANY, NULL);
        json_auto_t *valid = json_string(raw);
        require(parsed && (!valid || json_equal(parsed, valid)), "seed %" PRIu64 ": %s", seed, text.data);

        text.length = 0;
        escape_for_terminal(&text, raw);
        json_auto_t *shown = json_string(text_string(&text));
        require(shown, "seed %" PRIu64 ": not UTF-8", seed);
        for (size_t i = 0; i < text.length; i++)
            require((uint8_t)text.data[i] >= ' ' && text.data[i] != 0x7f, "seed %" PRIu64 ": a control",
                    seed);
    }
}

TEST(xml_gets_no_markup_and_no_character_that_it_forbids)
{
    CLEANUP(text_deinit) struct text text = {0};
    escape_for_xml(&text, "<a b='\"'>&\x01\xff\xef\xbf\xbf\xef\xbf\xbd");
    ck_assert_str_eq(text_string(&text), "&lt;a b=&apos;&quot;&apos;&gt;&amp;\\x01\\xff\\uffff\xef\xbf\xbd");
}
