// The campaign's check of JSON, held to jansson.
#include "../robustness/json_check.h"
#include "support/test.h"

#include <jansson.h>

TEST(it_agrees_with_a_real_parser_on_changed_bytes)
{
    static const char sound[] = "{\"a\":[1,-0.5e+3,true,false,null,{},[]],\"b\\n\\u00e9\":"
                                "\"\xc3\xa9\xe2\x82\xac\xf0\x9f\x98\x80\"}\n";
    static const char replacements[] = "\"\\{}[],:019-+.eEutn\x01\x80\xa0\xc0\xe0\xed\xf4\xff";
    struct verdicts verdicts = {0};
    for (size_t at = 0; at < strlen(sound) - 1; at++) {
        for (const char *replacement = replacements; *replacement; replacement++) {
            char text[sizeof sound];
            memcpy(text, sound, sizeof sound);
            text[at] = *replacement;
            json_auto_t *parsed = json_loads(text, 0, NULL);
            require(is_line_of_json(text, strlen(text)) == json_is_object(parsed), "they differ on %s", text);
            ++*(parsed ? &verdicts.accepted : &verdicts.refused);
        }
    }
    assert_both_verdicts(verdicts);
}
