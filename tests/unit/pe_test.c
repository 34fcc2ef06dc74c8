// PE headers (ECMA-335 II.25.2), whole and damaged.
#include "image/pe.h"
#include "support/bytes.h"
#include "support/test.h"

enum { PE_START = 0x90, FILE_HEADER = PE_START + 4, OPTIONAL_HEADER = FILE_HEADER + 20 };

static void add_section(struct bytes *pe, uint32_t rva, uint32_t stored_size, uint32_t file_offset)
{
    bytes_add(pe, ".section", 8);
    bytes_add_uint(pe, 0x2000, 4); // VirtualSize
    bytes_add_uint(pe, rva, 4);
    bytes_add_uint(pe, stored_size, 4);
    bytes_add_uint(pe, file_offset, 4);
    bytes_pad_to(pe, pe->size + 16);
}

static void build(struct bytes *pe, bool is_64_bit)
{
    size_t optional_size = is_64_bit ? 240 : 224;
    *pe = (struct bytes){0};
    bytes_add(pe, "MZ", 2);
    bytes_pad_to(pe, 0x3c);
    bytes_add_uint(pe, PE_START, 4);
    bytes_pad_to(pe, PE_START);
    bytes_add(pe, "PE\0\0", 4);
    bytes_add_uint(pe, 0x14c, 2);      // Machine
    bytes_add_uint(pe, 2, 2);          // NumberOfSections
    bytes_add_uint(pe, 0xc0ffee11, 4); // TimeDateStamp
    bytes_pad_to(pe, FILE_HEADER + 16);
    bytes_add_uint(pe, optional_size, 2);
    bytes_pad_to(pe, OPTIONAL_HEADER);
    bytes_add_uint(pe, is_64_bit ? 0x20b : 0x10b, 2);
    bytes_pad_to(pe, OPTIONAL_HEADER + 56);
    bytes_add_uint(pe, 0x6000, 4); // SizeOfImage
    bytes_pad_to(pe, OPTIONAL_HEADER + (is_64_bit ? 108 : 92));
    bytes_add_uint(pe, 16, 4); // NumberOfRvaAndSizes
    bytes_pad_to(pe, OPTIONAL_HEADER + (is_64_bit ? 224 : 208));
    bytes_add_uint(pe, 0x2008, 4); // the CLI header
    bytes_add_uint(pe, 72, 4);
    bytes_pad_to(pe, OPTIONAL_HEADER + optional_size);
    add_section(pe, 0x2000, 0x600, 0x200);
    add_section(pe, 0x4000, 0x400, 0x800);
}

TEST_EACH(both_kinds_of_header_lead_to_the_cli_header, 2)
{
    struct bytes pe;
    build(&pe, _i);
    struct pe_image image;
    assert_ok(pe_parse(bytes_span(&pe), &image));
    ck_assert_uint_eq(image.time_stamp, 0xc0ffee11);
    ck_assert_uint_eq(image.image_size, 0x6000);
    ck_assert_uint_eq(image.headers_size, pe.size);
    ck_assert_uint_eq(image.cli_header.rva, 0x2008);
    ck_assert_uint_eq(image.cli_header.size, 72);
}

TEST(a_range_must_lie_in_the_stored_part_of_one_section)
{
    struct bytes pe;
    build(&pe, false);
    struct pe_image image;
    assert_ok(pe_parse(bytes_span(&pe), &image));
    uint64_t offset;
    assert_ok(pe_file_offset(&image, (struct pe_range){0x2000, 0x600}, &offset));
    ck_assert_uint_eq(offset, 0x200);
    assert_ok(pe_file_offset(&image, (struct pe_range){0x43ff, 1}, &offset));
    ck_assert_uint_eq(offset, 0xbff);
    static const struct pe_range outside[] = {{0x1fff, 2}, {0x25ff, 2}, {0x2600, 1}, {0x2010, UINT32_MAX}};
    for (size_t i = 0; i < COUNT_OF(outside); i++)
        assert_fails(pe_file_offset(&image, outside[i], &offset), ERROR_BAD_DATA, "sections");
}

TEST_EACH(every_truncation_is_refused, 2)
{
    struct bytes pe;
    build(&pe, _i);
    for (size_t size = 0; size < pe.size; size++) {
        CLEANUP(free_pointer) uint8_t *cut = bytes_exact_copy(&pe, size);
        struct pe_image image;
        assert_fails(pe_parse((struct span){cut, size}, &image), ERROR_BAD_DATA, "PE headers");
    }
}

TEST(wrong_signatures_and_wild_offsets_are_refused)
{
    // The two signatures, and the high bytes of e_lfanew, the section count and the optional header's size.
    static const size_t places[] = {0, PE_START + 3, 0x3f, FILE_HEADER + 3, FILE_HEADER + 17};
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        struct bytes pe;
        build(&pe, true);
        pe.data[places[i]] = 0xff;
        struct pe_image image;
        assert_fails(pe_parse(bytes_span(&pe), &image), ERROR_BAD_DATA, "PE headers");
    }
}
