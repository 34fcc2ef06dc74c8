#include "support/listing.h"

#include "support/test.h"

#include <stdio.h>

const char *rule_text(const struct frame_rule *rule)
{
    static const char *const names[] = {"rax", "rcx", "rdx", "rbx", "rsp", "rbp", "rsi", "rdi",
                                        "r8",  "r9",  "r10", "r11", "r12", "r13", "r14", "r15"};
    static char result[512];
    CLEANUP(text_deinit) struct text text = {0};
    text_printf(&text, "%s+%u", names[rule->base], rule->cfa_offset);
    for (unsigned which = 0; which < COUNT_OF(names); which++) {
        if (rule->saved >> which & 1)
            text_printf(&text, " %s@%u", names[which], rule->slots[which]);
    }
    if (rule->return_slot != 8)
        text_printf(&text, " rip@%u", rule->return_slot);
    snprintf(result, sizeof result, "%s%s", text_string(&text), rule->is_signal ? " signal" : "");
    return result;
}

void listing_assemble(const struct instruction *listing, struct bytes *code)
{
    for (; listing->hex; listing++)
        bytes_add_hex(code, listing->hex);
}

static void assert_rule_at(const unwind_row_list *rows, size_t offset, const char *text, const char *expected)
{
    const struct unwind_row *row = vector_floor(rows, offset);
    require(row, "no row for offset %zu", offset);
    const char *actual = rule_text(&row->rule);
    require(strcmp(actual, expected) == 0, "at %zu, in '%s': '%s', not '%s'", offset, text, actual, expected);
}

void assert_rows_fit(const unwind_row_list *rows, const struct instruction *listing)
{
    struct bytes code = {0};
    for (const char *expected = ""; listing->hex; listing++) {
        expected = listing->rule ? listing->rule : expected;
        assert_rule_at(rows, code.size, listing->text, expected);
        bytes_add_hex(&code, listing->hex);
        if (strncmp(listing->text, "call", 4) == 0)
            assert_rule_at(rows, code.size - 1, listing->text, expected);
    }
    assert_rows_ascend(rows, code.size);
}

void assert_rows_ascend(const unwind_row_list *rows, uint64_t last_offset)
{
    require(rows->count && rows->items[0].offset == 0, "there is no row for offset zero");
    for (size_t i = 1; i < rows->count; i++) {
        uint64_t offset = rows->items[i].offset;
        require(offset > rows->items[i - 1].offset && offset <= last_offset, "row %zu is at %" PRIu64, i,
                offset);
    }
}
