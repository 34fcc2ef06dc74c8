#include "symbols/frame_table.h"

#include "base/cleanup.h"
#include "image/machine_code.h"
#include "symbols/dwarf_bytes.h"

#include <dwarf.h>

enum { CIE_VERSION = 1, CIE_SIZE = 48, MAX_SHORT_ADVANCE = 0x3f };

static void end_entry(struct text *table, size_t start, size_t alignment)
{
    while (table->length % alignment && !table->failed)
        put_byte(table, DW_CFA_nop);
    end_length(table, start);
}

static unsigned return_column(const struct cpu *cpu)
{
    return register_dwarf_number(cpu, cpu->lr == NO_REGISTER ? cpu->pc : cpu->lr);
}

static void put_cie(struct text *table, const struct cpu *cpu, const char *augmentation)
{
    size_t start = begin_length(table);
    put_uint(table, UINT32_MAX, sizeof(uint32_t));
    put_byte(table, CIE_VERSION);
    put_name(table, augmentation);
    put_uleb(table, 1);
    put_sleb(table, -1); // slots count downwards, in bytes
    put_byte(table, return_column(cpu));
    if (*augmentation)
        put_uleb(table, 0);
    if (cpu->lr == NO_REGISTER) {
        put_byte(table, DW_CFA_offset | return_column(cpu));
        put_uleb(table, STACK_WORD);
    }
    end_entry(table, start, CIE_SIZE);
}

static void put_constant(struct text *expression, uint64_t value)
{
    if (value <= DW_OP_lit31 - DW_OP_lit0)
        return put_byte(expression, DW_OP_lit0 + (unsigned)value);
    put_byte(expression, DW_OP_constu);
    put_uleb(expression, value);
}

// Adds (top == seen) * (real - seen) to the top of the stack, for each quirk.
static void put_corrections(struct text *expression, const frame_quirk_list *quirks, bool of_hijacks)
{
    vector_foreach (quirk, quirks) {
        if (quirk->is_hijack != of_hijacks)
            continue;
        put_byte(expression, DW_OP_dup);
        put_byte(expression, DW_OP_const8u);
        put_uint(expression, quirk->is.seen, STACK_WORD);
        put_byte(expression, DW_OP_eq);
        put_byte(expression, DW_OP_const8u);
        put_uint(expression, quirk->is.real - quirk->is.seen, STACK_WORD);
        put_byte(expression, DW_OP_mul);
        put_byte(expression, DW_OP_plus);
    }
}

static void put_expression(struct text *table, const struct text *expression)
{
    put_uleb(table, expression->length);
    text_append_bytes(table, expression->data, expression->length);
    table->failed |= expression->failed;
}

static void put_cfa(struct text *table, const struct cpu *cpu, const struct frame_rule *rule,
                    bool as_expression, const frame_quirk_list *quirks)
{
    if (!as_expression) {
        put_byte(table, DW_CFA_def_cfa);
        put_uleb(table, register_dwarf_number(cpu, rule->base));
        put_uleb(table, rule->cfa_offset);
        return;
    }
    put_byte(table, DW_CFA_def_cfa_expression);
    CLEANUP(text_deinit) struct text expression = {0};
    put_byte(&expression, DW_OP_breg0 + register_dwarf_number(cpu, rule->base));
    put_sleb(&expression, 0);
    if (rule->base == cpu->sp)
        put_corrections(&expression, quirks, false);
    put_byte(&expression, DW_OP_plus_uconst);
    put_uleb(&expression, rule->cfa_offset);
    if (!expression.failed)
        put_expression(table, &expression);
    table->failed |= expression.failed;
}

// The debuggers learn how to strip a signed address only from a kernel's core, so the rule does it.
static void put_return(struct text *table, const struct table_style *style, const struct frame_rule *rule,
                       const frame_quirk_list *quirks)
{
    unsigned column = return_column(style->cpu);
    if (!rule->return_slot && !rule->is_signed) {
        put_byte(table, DW_CFA_same_value);
        return put_uleb(table, column);
    }
    if (!quirks->count && !rule->is_signed) {
        put_byte(table, DW_CFA_offset | column);
        return put_uleb(table, rule->return_slot);
    }
    CLEANUP(text_deinit) struct text expression = {0};
    if (rule->return_slot) {
        put_constant(&expression, rule->return_slot);
        put_byte(&expression, DW_OP_minus);
        put_corrections(&expression, quirks, true);
    } else {
        put_byte(&expression, DW_OP_breg0 + column);
        put_sleb(&expression, 0);
    }
    if (rule->is_signed) {
        if (rule->return_slot)
            put_byte(&expression, DW_OP_deref);
        put_constant(&expression, style->address_mask);
        put_byte(&expression, DW_OP_and);
    }
    put_byte(table, rule->is_signed ? DW_CFA_val_expression : DW_CFA_expression);
    put_uleb(table, column);
    if (!expression.failed)
        put_expression(table, &expression);
    table->failed |= expression.failed;
}

static void put_saved(struct text *table, const struct cpu *cpu, const struct frame_rule *rule,
                      const struct frame_rule *before)
{
    for (unsigned which = 0; (rule->saved | before->saved) >> which; which++) {
        bool is_saved = rule->saved >> which & 1;
        if (is_saved == (before->saved >> which & 1))
            continue;
        if (is_saved) {
            put_byte(table, DW_CFA_offset | register_dwarf_number(cpu, which));
            put_uleb(table, rule->slots[which]);
        } else {
            put_byte(table, DW_CFA_same_value);
            put_uleb(table, register_dwarf_number(cpu, which));
        }
    }
}

static void put_advance(struct text *table, uint64_t distance)
{
    if (distance > MAX_SHORT_ADVANCE) {
        put_byte(table, DW_CFA_advance_loc4);
        put_uint(table, distance, sizeof(uint32_t));
    } else if (distance) {
        put_byte(table, DW_CFA_advance_loc | (unsigned)distance);
    }
}

static size_t begin_entry(struct text *table, const struct cpu *cpu, uint64_t start, uint64_t size,
                          bool is_signal)
{
    if (!table->length) {
        put_cie(table, cpu, "");
        put_cie(table, cpu, "zS");
    }
    size_t entry = begin_length(table);
    put_uint(table, is_signal ? CIE_SIZE : 0, sizeof(uint32_t));
    put_uint(table, start, STACK_WORD);
    put_uint(table, size, STACK_WORD);
    if (is_signal)
        put_uleb(table, 0);
    return entry;
}

void frame_table_add_rules(struct text *table, const struct cpu *cpu, uint64_t start, uint64_t size,
                           bool is_signal, const struct text *rules)
{
    size_t entry = begin_entry(table, cpu, start, size, is_signal);
    text_append_bytes(table, rules->data, rules->length);
    table->failed |= rules->failed;
    end_entry(table, entry, STACK_WORD);
}

void frame_table_add(struct text *table, const struct table_style *style, uint64_t start, uint64_t size,
                     const unwind_row_list *rows, const frame_quirk_list *quirks)
{
    const struct cpu *cpu = style->cpu;
    CLEANUP(vector_deinit) frame_quirk_list own = {0};
    for (size_t i = 0; quirks && i < quirks->count; i++) {
        struct error *error =
            quirks->items[i].is.code - start < size ? vector_push(&own, quirks->items[i]) : NULL;
        table->failed |= error != NULL;
        error_destroy(error);
    }
    size_t entry = begin_entry(table, cpu, start, size, rows->items->rule.is_signal);
    const struct unwind_row *before = &(struct unwind_row){0, frameless_rule_of(cpu)};
    vector_foreach (row, rows) {
        if (row->offset >= size)
            break;
        put_advance(table, row->offset - before->offset);
        // lldb amends a table that begins in the usual way with guesses of its own about epilogues.
        put_cfa(table, cpu, &row->rule, row == rows->items || own.count, &own);
        put_saved(table, cpu, &row->rule, &before->rule);
        if (row->rule.return_slot != before->rule.return_slot ||
            row->rule.is_signed != before->rule.is_signed ||
            (row == rows->items && (own.count || !row->rule.return_slot)))
            put_return(table, style, &row->rule, &own);
        before = row;
    }
    end_entry(table, entry, STACK_WORD);
}
