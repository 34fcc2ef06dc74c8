// Splitting a command line into words, and completing its last word.
#include "completion.h"
#include "support/test.h"

typedef struct error *word_source(const char *line, struct words *words);

// `expected` has each word in brackets.
static void assert_words(word_source *source, const char *line, const char *expected)
{
    CLEANUP(words_deinit) struct words words = {0};
    assert_ok(source(line, &words));
    CLEANUP(text_deinit) struct text joined = {0};
    vector_foreach (word, &words.all)
        text_printf(&joined, "[%s]", *word);
    ck_assert_str_eq(text_string(&joined), expected);
}

TEST(white_space_separates_words)
{
    assert_words(words_split, "", "");
    assert_words(words_split, " \t\n", "");
    assert_words(words_split, "  a\tb  c\r\n", "[a][b][c]");
}

TEST(quotes_keep_spaces_and_nothing_else_is_special)
{
    assert_words(words_split, "'a b' \"c  d\"", "[a b][c  d]");
    assert_words(words_split, "a' 'b\"'\"c", "[a b'c]");
    assert_words(words_split, "'' x \"\"", "[][x][]");
    assert_words(words_split, "a\\ $pc List`1;é", "[a\\][$pc][List`1;é]");
}

TEST(an_unclosed_quote_is_an_error_that_keeps_the_words)
{
    CLEANUP(words_deinit) struct words words = {0};
    assert_fails(words_split("a \"b c", &words), ERROR_USAGE, "unclosed \"");
    ck_assert_uint_eq(words.all.count, 2);
    ck_assert_str_eq(words.all.items[1], "b c");
}

TEST(command_names_complete_in_any_letter_case)
{
    assert_words(complete_line, "codeh", "[codeheaps]");
    assert_words(complete_line, "  IP2", "[ip2md]");
    assert_words(complete_line, "dumpm", "[dumpmd][dumpmt]");
    assert_words(complete_line, "help ip2", "[ip2md]");
    assert_words(complete_line, "zzz", "");
}

TEST(flags_complete_for_their_own_command)
{
    assert_words(complete_line, "CodeHeaps -ME", "[-methods]");
    assert_words(complete_line, "codeheaps --me", "[--methods]");
    assert_words(complete_line, "ip2md 1234 --j", "[--json]");
    assert_words(complete_line, "ip2md -me", "");
    assert_words(complete_line, "zzz -", "");
    assert_words(complete_line, "ip2md 'an open quote", "");
}

static bool offers(const char *line, const char *word)
{
    CLEANUP(words_deinit) struct words candidates = {0};
    assert_ok(complete_line(line, &candidates));
    vector_foreach (candidate, &candidates.all) {
        if (strcmp(*candidate, word) == 0)
            return true;
    }
    return false;
}

TEST(an_empty_word_offers_what_fits_its_place)
{
    ck_assert(offers("", "codeheaps") && !offers("", "--json"));
    ck_assert(offers("ip2md ", "--json") && !offers("ip2md ", "codeheaps"));
}
