#include "analysis/name_pattern.h"
#include "base/cleanup.h"
#include "support/test.h"

static const struct {
    const char *first;
    const char *second;
    const char *common; // NULL if their patterns differ
} pairs[] = {
    {"lambda_method9", "lambda_method123", "lambda_method#"},
    {"Regex17_Scan", "Regex2_Scan", "Regex#_Scan"},
    {"ReadInt32_1", "ReadInt32_2", "ReadInt32_#"},
    {"Same7", "Same7", "Same7"},
    {"", "", ""},
    {"Deserialize0f8fad5b-d9cb-469f-a165-70867728950e", "Deserializeac9e6679-7425-40de-944b-e07fc1f90ae7",
     "Deserialize#"},
    {"Deserialize0f8fad5bd9cb469fa16570867728950e", "Deserializeac9e6679742540de944be07fc1f90ae7",
     "Deserialize#"},
    {"T_0f8fad5b_d9cb_469f_a165_70867728950e_1", "T_ac9e6679_7425_40de_944b_e07fc1f90ae7_1", "T_#_1"},
    {"Regex1_Scan", "Regex1_Find", NULL},
    {"Get", "Get1", NULL},
    {"Get1", "Get#", NULL},
    {"Get1", "Get1x", NULL},
    {"face", "fade", NULL},
};

TEST_EACH(names_share_a_pattern_only_if_counters_are_all_that_differs, 2 * COUNT_OF(pairs))
{
    const char *names[] = {pairs[_i / 2].first, pairs[_i / 2].second};
    const char *common = pairs[_i / 2].common;
    struct name_pattern pattern = {names[_i % 2]};
    ck_assert_int_eq(name_pattern_add(&pattern, names[!(_i % 2)]), common != NULL);
    ck_assert_int_eq(name_pattern_hash(names[0]) == name_pattern_hash(names[1]), common != NULL);
    CLEANUP(text_deinit) struct text text = {0};
    name_pattern_append(&pattern, &text);
    ck_assert_str_eq(text_string(&text), common ? common : names[_i % 2]);
}
