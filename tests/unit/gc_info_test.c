// The length of code in a method's GC info.
#include "image/gc_info.h"
#include "support/fake_code.h"
#include "support/test.h"

// Worked out bit by bit, so that the builder and the decoder cannot share a mistake.
TEST(literal_headers_decode_as_the_format_says)
{
    uint32_t length;
    static const uint8_t slim[] = {0x94, 0x00}; // 0, a flag, then 0x25 and "no more"
    assert_ok(gc_info_code_length((struct span){slim, sizeof slim}, &length));
    ck_assert_uint_eq(length, 0x25);
    static const uint8_t fat[] = {0x01, 0xa0, 0x29,
                                  0x01}; // 1, ten flags, 0x34 and "more", 0x12 and "no more"
    assert_ok(gc_info_code_length((struct span){fat, sizeof fat}, &length));
    ck_assert_uint_eq(length, 0x1234);
}

TEST_EACH(a_length_of_any_size_is_read_only_when_it_is_whole, 2)
{
    static const uint32_t lengths[] = {1, 0xff, 0x100, 0xffff, 0x10000, 0xffffff, 0x1000000, UINT32_MAX};
    for (size_t i = 0; i < COUNT_OF(lengths); i++) {
        uint8_t bytes[8];
        size_t size = encode_gc_info(bytes, lengths[i], _i);
        uint32_t length;
        assert_ok(gc_info_code_length((struct span){bytes, size}, &length));
        ck_assert_uint_eq(length, lengths[i]);
        while (size--)
            assert_fails(gc_info_code_length((struct span){bytes, size}, &length), ERROR_BAD_DATA, "GC info");
    }
}

TEST(a_length_without_an_end_is_damage)
{
    uint8_t bytes[16];
    memset(bytes, 0xff, sizeof bytes);
    uint32_t length;
    assert_fails(gc_info_code_length((struct span){bytes, sizeof bytes}, &length), ERROR_BAD_DATA, "GC info");
}
