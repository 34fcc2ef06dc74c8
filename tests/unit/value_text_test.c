// Primitive values as text. Types go by their numbers in ECMA-335 II.23.1.16.
#include "analysis/value_text.h"
#include "support/random.h"
#include "support/test.h"

#include <math.h>

enum { BOOLEAN = 0x02, CHAR, I1, U1, I2, U2, I4, U4, I8, U8, R4, R8, NATIVE_INT = 0x18, NATIVE_UINT };

TEST(only_numbers_characters_and_booleans_have_a_size)
{
    static const size_t sizes[256] = {[BOOLEAN] = 1, 2, 1, 1, 2, 2, 4, 4, 8, 8, 4, 8, [NATIVE_INT] = 8, 8};
    for (unsigned element = 0; element < COUNT_OF(sizes); element++)
        require(primitive_size(element, 8) == sizes[element], "type 0x%x", element);
    ck_assert_uint_eq(primitive_size((enum element_type)NATIVE_INT, 4), 4);
}

static const struct {
    unsigned element;
    uint64_t bits;
    const char *text;
} examples[] = {
    {BOOLEAN, 0, "false"},
    {BOOLEAN, 1, "true"},
    {BOOLEAN, 0x80, "true"},
    {CHAR, 'A', "A"},
    {CHAR, 0xe9, "\xc3\xa9"},
    {CHAR, 0x20ac, "\xe2\x82\xac"},
    {CHAR, 0, "\\u0000"},
    {CHAR, 0xd7ff, "\xed\x9f\xbf"},
    {CHAR, 0xd800, "\\ud800"},
    {CHAR, 0xdfff, "\\udfff"},
    {CHAR, 0xe000, "\xee\x80\x80"},
    {I1, 0x7f, "127"},
    {I1, 0x80, "-128"},
    {U1, 0xff, "255"},
    {I2, 0x8000, "-32768"},
    {U2, 0xffff, "65535"},
    {I4, 0x80000000, "-2147483648"},
    {U4, 0xffffffff, "4294967295"},
    {I8, 0x8000000000000000, "-9223372036854775808"},
    {U8, UINT64_MAX, "18446744073709551615"},
    {NATIVE_INT, UINT64_MAX, "-1"},
    {NATIVE_UINT, UINT64_MAX, "18446744073709551615"},
    {R4, 0x3dcccccd, "0.1"},
    {R4, 0x3eaaaaab, "0.33333334"},
    {R4, 0x7f7fffff, "3.4028235e+38"},
    {R4, 0x80000000, "-0"},
    {R4, 0x7f800000, "Infinity"},
    {R4, 0xffc00000, "NaN"},
    {R8, 0x3fb999999999999a, "0.1"},
    {R8, 0x3fd3333333333334, "0.30000000000000004"},
    {R8, 0x400921fb54442d18, "3.141592653589793"},
    {R8, 0x4059000000000000, "100"},
    {R8, 0xffefffffffffffff, "-1.7976931348623157e+308"},
    {R8, 0xfff0000000000000, "-Infinity"},
    {R8, 0x7ff8000000000000, "NaN"},
};

TEST(values_at_the_edges_of_each_type_are_written_exactly)
{
    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        CLEANUP(text_deinit) struct text text = {0};
        primitive_append(examples[i].element, examples[i].bits, &text);
        ck_assert_str_eq(text_string(&text), examples[i].text);
    }
}

TEST(random_reals_read_back_as_the_same_bits)
{
    uint64_t random = 1;
    for (int round = 0; round < 5000; round++) {
        uint32_t low = (uint32_t)random_below(&random, UINT64_C(1) << 32);
        uint64_t bits = random_below(&random, UINT64_C(1) << 32) << 32 | low;
        CLEANUP(text_deinit) struct text text = {0};
        primitive_append(ELEMENT_R8, bits, &text);
        union {
            double real;
            uint64_t bits;
        } wide = {strtod(text_string(&text), NULL)};
        require(isnan(wide.real) ? (bits >> 52 & 0x7ff) == 0x7ff : wide.bits == bits, "%s",
                text_string(&text));

        text.length = 0;
        primitive_append(ELEMENT_R4, low, &text);
        union {
            float real;
            uint32_t bits;
        } narrow = {strtof(text_string(&text), NULL)};
        require(isnan(narrow.real) ? (low >> 23 & 0xff) == 0xff : narrow.bits == low, "%s",
                text_string(&text));
    }
}
