// PE headers (ECMA-335 II.25.2) and the debug directory, whole and damaged.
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
    bytes_pad_to(pe, OPTIONAL_HEADER + (is_64_bit ? 160 : 144));
    bytes_add_uint(pe, 0x2400, 4); // the debug directory
    bytes_add_uint(pe, 84, 4);
    bytes_pad_to(pe, OPTIONAL_HEADER + (is_64_bit ? 224 : 208));
    bytes_add_uint(pe, 0x2008, 4); // the CLI header
    bytes_add_uint(pe, 72, 4);
    bytes_pad_to(pe, OPTIONAL_HEADER + optional_size);
    add_section(pe, 0x2000, 0x600, 0x200);
    add_section(pe, 0x4000, 0x400, 0x800);
}

TEST_EACH(both_kinds_of_header_lead_to_the_cli_header_and_the_debug_directory, 2)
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
    ck_assert_uint_eq(image.debug_directory.rva, 0x2400);
    ck_assert_uint_eq(image.debug_directory.size, 84);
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

// Characteristics, stamp, major and minor version, type, then the data's size, address and file offset.
#define PORTABLE_CODE_VIEW "00000000 11223344 0001 4d50 02000000 25000000 00250000 00070000"
#define NATIVE_CODE_VIEW "00000000 55667788 0000 0000 02000000 30000000 00260000 00080000"
#define REPRODUCIBLE "00000000 00000000 0000 0000 10000000 00000000 00000000 00000000"
#define EMBEDDED_PDB "00000000 00000000 0001 0001 11000000 34120000 00270000 00090000"

static struct pe_pdb_entries find_entries(const char *hex, size_t missing)
{
    struct bytes directory = {0};
    bytes_add_hex(&directory, hex);
    CLEANUP(free_pointer) uint8_t *copy = bytes_exact_copy(&directory, directory.size - missing);
    return pe_find_pdb_entries((struct span){copy, directory.size - missing});
}

TEST_EACH(the_portable_pdb_is_found_on_either_side_of_a_native_one, 2)
{
    struct pe_pdb_entries entries =
        find_entries(_i ? NATIVE_CODE_VIEW PORTABLE_CODE_VIEW REPRODUCIBLE EMBEDDED_PDB
                        : EMBEDDED_PDB PORTABLE_CODE_VIEW NATIVE_CODE_VIEW REPRODUCIBLE,
                     0);
    ck_assert_uint_eq(entries.stamp, 0x44332211);
    ck_assert_uint_eq(entries.code_view.rva, 0x2500);
    ck_assert_uint_eq(entries.code_view.size, 0x25);
    ck_assert_uint_eq(entries.embedded.rva, 0x2700);
    ck_assert_uint_eq(entries.embedded.size, 0x1234);
}

TEST(other_entries_and_partial_ones_name_no_pdb)
{
    struct pe_pdb_entries entries = find_entries(NATIVE_CODE_VIEW REPRODUCIBLE PORTABLE_CODE_VIEW, 1);
    ck_assert(!entries.code_view.size && !entries.embedded.size);
}

static void build_code_view(struct bytes *record)
{
    bytes_add(record, "RSDS", 4);
    bytes_add(record, "0123456789abcdef", 16);
    bytes_add_uint(record, 1, 4); // age
    bytes_add_string(record, "/obj/Zoo.pdb");
}

TEST(a_pdb_id_is_the_guid_and_then_the_stamp)
{
    struct bytes record = {0};
    build_code_view(&record);
    uint8_t id[PDB_ID_SIZE];
    const char *path;
    assert_ok(pe_parse_code_view(bytes_span(&record), 0x44332211, id, &path));
    ck_assert_mem_eq(id, "0123456789abcdef\x11\x22\x33\x44", 20);
    ck_assert_str_eq(path, "/obj/Zoo.pdb");

    for (size_t size = 0; size < record.size; size++) {
        CLEANUP(free_pointer) uint8_t *cut = bytes_exact_copy(&record, size);
        assert_fails(pe_parse_code_view((struct span){cut, size}, 0, id, &path), ERROR_BAD_DATA,
                     "debug directory");
    }
    memcpy(record.data, "NB10", 4);
    assert_fails(pe_parse_code_view(bytes_span(&record), 0, id, &path), ERROR_BAD_DATA, "debug directory");
}

TEST_EACH(random_damage_leads_nowhere_outside_the_input, 2)
{
    struct bytes pe;
    struct bytes record = {0};
    build(&pe, _i);
    build_code_view(&record);
    struct verdicts headers = {0};
    struct verdicts records = {0};
    uint64_t random = (uint64_t)_i;
    for (int round = 0; round < 3000; round++) {
        size_t size;
        CLEANUP(free_pointer) uint8_t *damaged = bytes_damaged_copy(&pe, &random, &size);
        struct pe_image image;
        if (count_verdict(&headers, pe_parse((struct span){damaged, size}, &image)))
            require(image.headers_size <= size, "round %d", round);
        pe_find_pdb_entries((struct span){damaged, size});

        CLEANUP(free_pointer) uint8_t *view = bytes_damaged_copy(&record, &random, &size);
        uint8_t id[PDB_ID_SIZE];
        const char *path;
        if (count_verdict(&records, pe_parse_code_view((struct span){view, size}, 0, id, &path)))
            require(24 + strlen(path) < size, "round %d", round);
    }
    assert_both_verdicts(headers);
    assert_both_verdicts(records);
}
