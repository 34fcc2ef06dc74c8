// The bounded cursor.
#include "base/cursor.h"
#include "support/test.h"

static struct cursor over(const char *bytes, size_t size)
{
    return (struct cursor){.bytes = {(const uint8_t *)bytes, size}};
}

TEST(integers_and_pointers_follow_the_data_model)
{
    static const char bytes[] = "\x01\x02\x03\x04\x05\x06\x07\x08\x09\x0a\x0b\x0c\x0d\x0e\xff";
    struct cursor little = over(bytes, 15);
    little.model.pointer_size = 8;
    ck_assert_uint_eq(cursor_u8(&little), 0x01);
    ck_assert_uint_eq(cursor_u16(&little), 0x0302);
    ck_assert_uint_eq(cursor_u32(&little), 0x07060504);
    ck_assert_uint_eq(cursor_pointer(&little), 0xff0e0d0c0b0a0908);
    ck_assert(!little.overrun);

    struct cursor big = over(bytes, 15);
    big.model = (struct data_model){.pointer_size = 4, .big_endian = true};
    ck_assert_uint_eq(cursor_uint(&big, 8), 0x0102030405060708);
    ck_assert_uint_eq(cursor_pointer(&big), 0x090a0b0c);
    ck_assert_uint_eq(cursor_u16(&big), 0x0d0e);
}

TEST(an_overrun_is_sticky)
{
    struct cursor in = over("ab", 3);
    ck_assert_uint_eq(cursor_u32(&in), 0);
    cursor_seek(&in, 0);
    ck_assert_uint_eq(cursor_u8(&in), 0);
    ck_assert_uint_eq(cursor_compressed(&in), 0);
    ck_assert_str_eq(cursor_string(&in), "");
    ck_assert_uint_eq(cursor_bytes(&in, 1).size, 0);
    ck_assert(in.overrun);
}

TEST(the_end_may_be_reached_but_not_passed)
{
    struct cursor in = over("abc", 3);
    cursor_seek(&in, 3);
    cursor_skip(&in, 0);
    ck_assert(!in.overrun);
    cursor_seek(&in, 4);
    ck_assert(in.overrun);

    in = over("abc", 3);
    cursor_skip(&in, 1);
    cursor_skip(&in, UINT64_MAX);
    ck_assert(in.overrun);
}

TEST(a_string_must_end_inside_the_data)
{
    struct cursor in = over("ab\0\0cd", 6);
    ck_assert_str_eq(cursor_string(&in), "ab");
    ck_assert_str_eq(cursor_string(&in), "");
    ck_assert(!in.overrun);
    ck_assert_str_eq(cursor_string(&in), "");
    ck_assert(in.overrun);
}

TEST(compressed_integers_match_the_examples_of_ecma_335)
{
    static const struct {
        uint32_t value;
        size_t size;
        const char *bytes;
    } examples[] = {
        {0x03, 1, "\x03"},
        {0x7f, 1, "\x7f"},
        {0x80, 2, "\x80\x80"},
        {0x2e57, 2, "\xae\x57"},
        {0x3fff, 2, "\xbf\xff"},
        {0x4000, 4, "\xc0\x00\x40\x00"},
        {0x1fffffff, 4, "\xdf\xff\xff\xff"},
    };
    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        struct cursor whole = over(examples[i].bytes, examples[i].size);
        ck_assert_uint_eq(cursor_compressed(&whole), examples[i].value);
        ck_assert(!whole.overrun && whole.position == examples[i].size);
        struct cursor cut = over(examples[i].bytes, examples[i].size - 1);
        ck_assert_uint_eq(cursor_compressed(&cut), 0);
        ck_assert(cut.overrun);
    }
}

TEST(signed_compressed_integers_match_the_examples_of_ecma_335)
{
    static const struct {
        int32_t value;
        size_t size;
        const char *bytes;
    } examples[] = {
        {3, 1, "\x06"},
        {-3, 1, "\x7b"},
        {64, 2, "\x80\x80"},
        {-64, 1, "\x01"},
        {8192, 4, "\xc0\x00\x40\x00"},
        {-8192, 2, "\x80\x01"},
        {268435455, 4, "\xdf\xff\xff\xfe"},
        {-268435456, 4, "\xc0\x00\x00\x01"},
    };
    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        struct cursor whole = over(examples[i].bytes, examples[i].size);
        ck_assert_int_eq(cursor_compressed_signed(&whole), examples[i].value);
        ck_assert(!whole.overrun && whole.position == examples[i].size);
        struct cursor cut = over(examples[i].bytes, examples[i].size - 1);
        ck_assert_int_eq(cursor_compressed_signed(&cut), 0);
        ck_assert(cut.overrun);
    }
}

TEST(the_width_of_a_signed_integer_is_its_own_wherever_it_lies)
{
    struct cursor in = over("\x80\x01\x7b\xc0\x00\x00\x01\x01", 8);
    ck_assert_int_eq(cursor_compressed_signed(&in), -8192);
    ck_assert_int_eq(cursor_compressed_signed(&in), -3);
    ck_assert_int_eq(cursor_compressed_signed(&in), -268435456);
    ck_assert_int_eq(cursor_compressed_signed(&in), -64);
}

TEST(no_compressed_integer_begins_with_three_ones)
{
    struct cursor in = over("\xe0\x01\x02\x03", 4);
    ck_assert_uint_eq(cursor_compressed(&in), 0);
    ck_assert(in.overrun);
}
