// Line tables and their units, read back with libdw.
#include "support/read_back.h"
#include "support/test.h"

#include <dwarf.h>

#define CODE UINT64_C(0x7f1122330000)

static const char cat[] = "/src/Cat.cs";
static const char dog[] = "/src/Dog.cs";

static void add(struct symbol_file *file, const char *name, uint64_t start, uint64_t end,
                const struct source_place *places, size_t count)
{
    assert_ok(line_table_add(&file->lines, &(struct lined_function){start, end, name, places, count}));
}

static struct read_back finish(struct symbol_file *file)
{
    assert_ok(line_table_end_unit(&file->lines));
    return read_back_open(file);
}

// Counts the units, and gives the only one that covers the address. Its `addr` is NULL if none does.
static size_t find_unit(Dwarf *dwarf, uint64_t address, Dwarf_Die *found)
{
    size_t count = 0;
    Dwarf_Die unit;
    *found = (Dwarf_Die){0};
    for (Dwarf_CU *next = NULL; dwarf_get_units(dwarf, next, &next, NULL, NULL, &unit, NULL) == 0; count++) {
        if (dwarf_haspc(&unit, address) != 1)
            continue;
        require(!found->addr, "two units cover 0x%" PRIx64, address);
        *found = unit;
    }
    return count;
}

// `file` is NULL where there must be no line.
static void assert_line(const struct read_back *reader, uint64_t address, const char *file, int number)
{
    Dwarf_Die unit;
    find_unit(reader->dwarf, address, &unit);
    Dwarf_Line *line = unit.addr ? dwarf_getsrc_die(&unit, address) : NULL;
    require(!line == !file, "0x%" PRIx64 " has %s line", address, line ? "a" : "no");
    if (!file)
        return;
    int actual = 0;
    bool is_statement = false;
    dwarf_lineno(line, &actual);
    dwarf_linebeginstatement(line, &is_statement);
    const char *source = dwarf_linesrc(line, NULL, NULL);
    require(source && strcmp(source, file) == 0 && actual == number && is_statement,
            "0x%" PRIx64 " is at %s:%d", address, source ? source : "?", actual);
}

TEST(each_place_holds_until_the_next_and_code_without_a_line_has_none)
{
    static const struct source_place places[] = {
        {CODE},
        {CODE + 4, cat, 10},
        {CODE + 9, cat, 100000},
        {CODE + 0x200, cat, 3},
        {CODE + 0x210, dog, 3},
        {CODE + 0x220},
        {CODE + 0x230, dog, 1},
        {CODE + 0x231, cat, 64},
    };
    const uint64_t end = CODE + 0x240;
    CLEANUP(symbol_file_deinit) struct symbol_file file = {0};
    add(&file, "Zoo.Cat.Purr", CODE, end, places, COUNT_OF(places));
    add(&file, "Zoo.Cat.Nap", end + 16, end + 32, &(struct source_place){end + 16, cat, 7}, 1);
    CLEANUP(read_back_close) struct read_back reader = finish(&file);
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        uint64_t next = i + 1 < COUNT_OF(places) ? places[i + 1].offset : end;
        assert_line(&reader, places[i].offset, places[i].file, (int)places[i].line);
        assert_line(&reader, next - 1, places[i].file, (int)places[i].line);
    }
    assert_line(&reader, end, NULL, 0);
    assert_line(&reader, end + 31, cat, 7);
    assert_line(&reader, end + 32, NULL, 0);
}

static void assert_function(Dwarf_Die *function, const char *name, uint64_t start, uint64_t end)
{
    Dwarf_Addr low = 0;
    Dwarf_Addr high = 0;
    dwarf_lowpc(function, &low);
    dwarf_highpc(function, &high);
    ck_assert_int_eq(dwarf_tag(function), DW_TAG_subprogram);
    ck_assert_str_eq(dwarf_diename(function), name);
    ck_assert(low == start && high == end);
}

TEST(a_unit_holds_a_run_of_functions_from_one_file)
{
    CLEANUP(symbol_file_deinit) struct symbol_file file = {0};
    add(&file, "Purr", CODE, CODE + 16, &(struct source_place){CODE, cat, 1}, 1);
    add(&file, "Lineless", CODE + 16, CODE + 32, &(struct source_place){CODE + 16}, 1);
    add(&file, "Nap", CODE + 32, CODE + 48, &(struct source_place){CODE + 32, cat, 2}, 1);
    add(&file, "Bark", CODE + 48, CODE + 64, &(struct source_place){CODE + 48, dog, 3}, 1);
    CLEANUP(read_back_close) struct read_back reader = finish(&file);

    Dwarf_Die unit;
    Dwarf_Die function;
    ck_assert_uint_eq(find_unit(reader.dwarf, CODE + 47, &unit), 2);
    ck_assert_str_eq(dwarf_diename(&unit), cat);
    ck_assert_int_eq(dwarf_child(&unit, &function), 0);
    assert_function(&function, "Purr", CODE, CODE + 16);
    ck_assert_int_eq(dwarf_siblingof(&function, &function), 0);
    assert_function(&function, "Nap", CODE + 32, CODE + 48);
    ck_assert_int_eq(dwarf_siblingof(&function, &function), 1);

    find_unit(reader.dwarf, CODE + 48, &unit);
    ck_assert_str_eq(dwarf_diename(&unit), dog);
    assert_line(&reader, CODE + 48, dog, 3);
}

TEST(many_functions_of_one_file_are_split_into_units_and_keep_their_lines)
{
    enum { COUNT = 5000 };
    CLEANUP(symbol_file_deinit) struct symbol_file file = {0};
    for (uint64_t i = 0, start = CODE; i < COUNT; i++, start += 16)
        add(&file, "Purr", start, start + 16, &(struct source_place){start, cat, (uint32_t)i + 1}, 1);
    CLEANUP(read_back_close) struct read_back reader = finish(&file);
    Dwarf_Die unit;
    size_t units = find_unit(reader.dwarf, CODE, &unit);
    require(units > 1 && units < 10, "%zu units", units);
    for (uint64_t i = 0; i < COUNT; i++) {
        assert_line(&reader, CODE + 16 * i, cat, (int)i + 1);
        assert_line(&reader, CODE + 16 * i + 15, cat, (int)i + 1);
    }
}

TEST(functions_without_lines_make_no_dwarf)
{
    CLEANUP(symbol_file_deinit) struct symbol_file file = {0};
    add(&file, "Lineless", CODE, CODE + 16, &(struct source_place){CODE}, 1);
    add(&file, "Placeless", CODE + 16, CODE + 32, NULL, 0);
    CLEANUP(read_back_close) struct read_back reader = finish(&file);
    ck_assert_ptr_null(reader.dwarf);
}
