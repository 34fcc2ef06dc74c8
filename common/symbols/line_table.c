#include "symbols/line_table.h"

#include "base/cleanup.h"
#include "symbols/dwarf_bytes.h"

#include <dwarf.h>

// The debuggers read a unit whole when they first need any of it.
enum { MAX_PROGRAM_SIZE = 1 << 15 };
enum { VERSION = 4, ADDRESS_SIZE = 8, UNIT_ABBREVIATION = 1 };

static void put_extended(struct text *program, unsigned opcode, size_t operand_size)
{
    put_byte(program, 0);
    put_uleb(program, 1 + operand_size);
    put_byte(program, opcode);
}

static struct error *number_file(struct line_table *table, const char *file, size_t *number)
{
    // NOLINTBEGIN(performance-no-int-to-ptr): the map holds numbers here.
    *number = (uintptr_t)map_get(&table->file_numbers, (uintptr_t)file);
    if (*number)
        return NULL;
    TRY(vector_push(&table->files, file));
    *number = table->files.count;
    return map_put(&table->file_numbers, (uintptr_t)file, (void *)(uintptr_t)*number);
    // NOLINTEND(performance-no-int-to-ptr)
}

struct error *line_table_add(struct line_table *table, uint64_t address, const char *file, uint32_t line)
{
    struct text *program = &table->program;
    if (!table->line && !file)
        return NULL;
    if (table->line) {
        put_byte(program, DW_LNS_advance_pc);
        put_uleb(program, address - table->address);
    } else {
        table->unit_start = program->length ? table->unit_start : address;
        put_extended(program, DW_LNE_set_address, ADDRESS_SIZE);
        put_uint(program, address, ADDRESS_SIZE);
        table->line = 1;
        table->file = 1;
    }
    table->address = address;
    if (!file) {
        put_extended(program, DW_LNE_end_sequence, 0);
        table->line = 0;
        return program->length > MAX_PROGRAM_SIZE ? line_table_end_unit(table) : NULL;
    }
    size_t number;
    TRY(number_file(table, file, &number));
    if (number != table->file) {
        put_byte(program, DW_LNS_set_file);
        put_uleb(program, number);
    }
    put_byte(program, DW_LNS_advance_line);
    put_sleb(program, (int64_t)line - table->line);
    put_byte(program, DW_LNS_copy);
    table->file = number;
    table->line = line;
    return NULL;
}

static void put_unit(struct line_table *table)
{
    static const char abbreviations[] = {
        UNIT_ABBREVIATION,
        DW_TAG_compile_unit,
        DW_CHILDREN_no,
        DW_AT_name,
        DW_FORM_string,
        DW_AT_language,
        DW_FORM_data1,
        DW_AT_low_pc,
        DW_FORM_addr,
        DW_AT_high_pc,
        DW_FORM_data8,
        DW_AT_stmt_list,
        DW_FORM_sec_offset,
        0,
        0,
        0,
    };
    if (!table->abbreviations.length)
        text_append_bytes(&table->abbreviations, abbreviations, sizeof abbreviations);
    struct text *units = &table->units;
    size_t start = begin_length(units);
    put_uint(units, VERSION, sizeof(uint16_t));
    put_uint(units, 0, sizeof(uint32_t));
    put_byte(units, ADDRESS_SIZE);
    put_uleb(units, UNIT_ABBREVIATION);
    put_name(units, table->files.items[0]);
    // DWARF has no C#, and the language decides how the debuggers read the user's expressions.
    put_byte(units, DW_LANG_C99);
    put_uint(units, table->unit_start, ADDRESS_SIZE);
    put_uint(units, table->address - table->unit_start, sizeof(uint64_t));
    put_uint(units, table->lines.length, sizeof(uint32_t));
    end_length(units, start);
}

static void put_lines(struct line_table *table)
{
    // An instruction's least size and operations, rows are statements, the unused special opcodes' base and
    // range, then the number of standard opcodes and the operands of each.
    static const char parameters[] = {1, 1, 1, 0, 1, 13, 0, 1, 1, 1, 1, 0, 0, 0, 1, 0, 0, 1};
    struct text *lines = &table->lines;
    size_t start = begin_length(lines);
    put_uint(lines, VERSION, sizeof(uint16_t));
    size_t header = begin_length(lines);
    text_append_bytes(lines, parameters, sizeof parameters);
    put_byte(lines, 0); // no directories
    vector_foreach (file, &table->files) {
        put_name(lines, *file);
        put_uint(lines, 0, 3); // its directory, time and size
    }
    put_byte(lines, 0);
    end_length(lines, header);
    text_append_bytes(lines, table->program.data, table->program.length);
    end_length(lines, start);
}

struct error *line_table_end_unit(struct line_table *table)
{
    TRY(text_error(&table->program));
    if (!table->program.length)
        return NULL;
    put_unit(table);
    put_lines(table);
    table->program.length = 0;
    table->files.count = 0;
    map_deinit(&table->file_numbers);
    table->file_numbers = (struct map){0};
    TRY(text_error(&table->abbreviations));
    TRY(text_error(&table->units));
    return text_error(&table->lines);
}

void line_table_deinit(struct line_table *table)
{
    text_deinit(&table->abbreviations);
    text_deinit(&table->units);
    text_deinit(&table->lines);
    text_deinit(&table->program);
    vector_deinit(&table->files);
    map_deinit(&table->file_numbers);
}
