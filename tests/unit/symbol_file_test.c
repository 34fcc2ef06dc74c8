// The ELF file around the symbols, read back with libelf and libdw.
#include "support/read_back.h"
#include "support/test.h"

#include <elfutils/libdwelf.h>

#define CODE UINT64_C(0x7f1122330000)

static Elf_Scn *section_of(Elf *elf, const char *name, uint64_t start, uint64_t size)
{
    Elf64_Sym symbol;
    require(elf_find_symbol(elf, name, 0, &symbol), "there is no %s", name);
    ck_assert(symbol.st_value == start && symbol.st_size == size);
    ck_assert_uint_eq(symbol.st_info, ELF64_ST_INFO(STB_GLOBAL, STT_FUNC));
    return elf_getscn(elf, symbol.st_shndx);
}

TEST(symbols_lie_in_their_sections_which_carry_code_only_when_given_it)
{
    static const uint8_t code[] = {0x55, 0x5d, 0xc3};
    CLEANUP(symbol_file_deinit) struct symbol_file file = {0};
    assert_ok(vector_push(&file.sections, (struct code_section){CODE + 0x1000, 1 << 30}));
    assert_ok(vector_push(&file.sections, (struct code_section){CODE, sizeof code, code}));
    assert_ok(symbol_file_add_symbol(&file, CODE + 0x1040, 0x20, "Zoo.Cat.Nap"));
    assert_ok(symbol_file_add_symbol(&file, CODE, 3, "Zoo.Cat.Purr"));
    CLEANUP(read_back_close) struct read_back reader = read_back_open(&file);
    ck_assert_uint_eq(elf64_getehdr(reader.elf)->e_machine, EM_X86_64);
    ck_assert_int_lt(lseek(reader.descriptor, 0, SEEK_END), 4096);

    Elf_Scn *section = section_of(reader.elf, "Zoo.Cat.Purr", CODE, 3);
    const Elf64_Shdr *stored = elf64_getshdr(section);
    ck_assert(stored->sh_type == SHT_PROGBITS && stored->sh_addr == CODE && stored->sh_size == sizeof code);
    ck_assert_uint_eq(stored->sh_flags, SHF_ALLOC | SHF_EXECINSTR);
    ck_assert_mem_eq(elf_getdata(section, NULL)->d_buf, code, sizeof code);

    const Elf64_Shdr *live = elf64_getshdr(section_of(reader.elf, "Zoo.Cat.Nap", CODE + 0x1040, 0x20));
    ck_assert(live->sh_type == SHT_NOBITS && live->sh_addr == CODE + 0x1000 && live->sh_size == 1 << 30);
    ck_assert_uint_eq(live->sh_flags, SHF_ALLOC | SHF_EXECINSTR | SHF_WRITE);

    size_t names = elf64_getehdr(reader.elf)->e_shstrndx;
    ck_assert_str_ne(elf_strptr(reader.elf, names, stored->sh_name),
                     elf_strptr(reader.elf, names, live->sh_name));
    ck_assert_str_eq(elf_strptr(reader.elf, names, elf64_getshdr(elf_getscn(reader.elf, names))->sh_name),
                     ".shstrtab");
}

TEST(a_symbol_outside_every_section_is_left_out)
{
    CLEANUP(symbol_file_deinit) struct symbol_file file = {0};
    assert_ok(vector_push(&file.sections, (struct code_section){CODE, 16}));
    assert_ok(symbol_file_add_symbol(&file, CODE - 1, 1, "before"));
    assert_ok(symbol_file_add_symbol(&file, CODE + 16, 1, "after"));
    assert_ok(symbol_file_add_symbol(&file, CODE + 15, 1, "last"));
    CLEANUP(read_back_close) struct read_back reader = read_back_open(&file);
    Elf64_Sym symbol;
    ck_assert(elf_find_symbol(reader.elf, "last", 0, &symbol));
    ck_assert(!elf_find_symbol(reader.elf, "before", 0, &symbol));
    ck_assert(!elf_find_symbol(reader.elf, "after", 0, &symbol));
}

TEST(a_file_that_amends_a_library_has_its_build_id)
{
    static const struct build_id id = {"00ff102030405060708090a0b0c0d0e0f00112ab"};
    CLEANUP(symbol_file_deinit) struct symbol_file file = {.build_id = &id};
    CLEANUP(read_back_close) struct read_back reader = read_back_open(&file);
    const void *bytes;
    ck_assert_int_eq(dwelf_elf_gnu_build_id(reader.elf, &bytes), 20);
    ck_assert_mem_eq(bytes,
                     "\x00\xff\x10\x20\x30\x40\x50\x60\x70\x80\x90\xa0\xb0\xc0\xd0\xe0\xf0\x01\x12\xab", 20);
}

TEST(more_sections_than_a_symbol_can_name_are_refused)
{
    CLEANUP(symbol_file_deinit) struct symbol_file file = {0};
    for (uint64_t i = 0; i < SHN_LORESERVE; i++)
        assert_ok(vector_push(&file.sections, (struct code_section){CODE + 16 * i, 8}));
    int descriptor;
    assert_fails(symbol_file_write(&file, &descriptor), ERROR_UNSUPPORTED, "too many pieces");
}
