#include "symbols/line_table.h"

#include "base/cleanup.h"
#include "symbols/dwarf_bytes.h"

#include <dwarf.h>

// The debuggers read a unit whole when they first need any of it.
enum { MAX_PROGRAM_SIZE = 1 << 15 };
enum { VERSION = 4, ADDRESS_SIZE = 8, UNIT_ABBREVIATION = 1, FUNCTION_ABBREVIATION = 2 };

static void put_extended(struct text *program, unsigned opcode, size_t operand_size)
{
    put_byte(program, 0);
    put_uleb(program, 1 + operand_size);
    put_byte(program, opcode);
}

static struct error *number_file(struct line_table *table, const char *file, size_t *number)
{
    for (*number = 1; *number <= table->files.count; ++*number) {
        if (table->files.items[*number - 1] == file)
            return NULL;
    }
    return vector_push(&table->files, file);
}

// The registers of DWARF's line machine. The line is zero between sequences.
struct line_state {
    uint64_t address;
    uint32_t line;
    size_t file;
};

// A line of zero would only prolong the one before, so code without one lies between sequences.
static struct error *put_place(struct line_table *table, struct line_state *state, struct source_place place)
{
    struct text *program = &table->program;
    if (state->line) {
        put_byte(program, DW_LNS_advance_pc);
        put_uleb(program, place.offset - state->address);
    } else if (place.file) {
        put_extended(program, DW_LNE_set_address, ADDRESS_SIZE);
        put_uint(program, place.offset, ADDRESS_SIZE);
        *state = (struct line_state){.line = 1, .file = 1};
    }
    if (!place.file) {
        if (state->line)
            put_extended(program, DW_LNE_end_sequence, 0);
        state->line = 0;
        return NULL;
    }
    size_t number;
    TRY(number_file(table, place.file, &number));
    if (number != state->file) {
        put_byte(program, DW_LNS_set_file);
        put_uleb(program, number);
    }
    put_byte(program, DW_LNS_advance_line);
    put_sleb(program, (int64_t)place.line - state->line);
    put_byte(program, DW_LNS_copy);
    *state = (struct line_state){place.offset, place.line, number};
    return NULL;
}

struct error *line_table_add(struct line_table *table, const struct lined_function *function)
{
    const char *file = NULL;
    for (size_t i = 0; i < function->place_count && !file; i++)
        file = function->places[i].file;
    if (!file)
        return NULL;
    // lldb's `source list` shows the unit's own file, whichever one a line is in.
    if (table->files.count && (table->files.items[0] != file || table->program.length > MAX_PROGRAM_SIZE))
        TRY(line_table_end_unit(table));
    table->unit_start = table->files.count ? table->unit_start : function->start;
    table->unit_end = function->end;
    if (function->name) {
        put_uleb(&table->functions, FUNCTION_ABBREVIATION);
        put_name(&table->functions, function->name);
        put_uint(&table->functions, function->start, ADDRESS_SIZE);
        put_uint(&table->functions, function->end - function->start, sizeof(uint32_t));
    }
    struct line_state state = {0};
    for (size_t i = 0; i < function->place_count; i++)
        TRY(put_place(table, &state, function->places[i]));
    return put_place(table, &state, (struct source_place){function->end});
}

static void put_unit(struct line_table *table)
{
    // clang-format off
    static const char abbreviations[] = {
        UNIT_ABBREVIATION, DW_TAG_compile_unit, DW_CHILDREN_yes,
        DW_AT_name, DW_FORM_string, DW_AT_language, DW_FORM_data1, DW_AT_low_pc, DW_FORM_addr,
        DW_AT_high_pc, DW_FORM_data8, DW_AT_stmt_list, DW_FORM_sec_offset, 0, 0,
        FUNCTION_ABBREVIATION, DW_TAG_subprogram, DW_CHILDREN_no,
        DW_AT_external, DW_FORM_flag_present, DW_AT_name, DW_FORM_string, DW_AT_low_pc, DW_FORM_addr,
        DW_AT_high_pc, DW_FORM_data4, 0, 0,
        0,
    };
    // clang-format on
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
    put_uint(units, table->unit_end - table->unit_start, sizeof(uint64_t));
    put_uint(units, table->lines.length, sizeof(uint32_t));
    if (table->functions.length)
        text_append_bytes(units, table->functions.data, table->functions.length);
    put_byte(units, 0);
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
    TRY(text_error(&table->functions));
    if (!table->program.length)
        return NULL;
    put_unit(table);
    put_lines(table);
    table->program.length = 0;
    table->files.count = 0;
    table->functions.length = 0;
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
    text_deinit(&table->functions);
}
