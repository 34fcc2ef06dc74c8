// Unwind info with its function's code, and all that knows code by its shape.
#include "image/x64_jit_tally.h"
#include "image/x64_jumps.h"
#include "image/x64_stubs.h"
#include "input.h"
#include "symbols/frame_table.h"

static void write_table(const unwind_row_list *rows, size_t size)
{
    CLEANUP(text_deinit) struct text table = {0};
    promise(rows->count && !rows->items[0].offset);
    for (size_t i = 1; i < rows->count; i++)
        promise(rows->items[i - 1].offset < rows->items[i].offset);
    frame_table_add(&table, INPUT_ADDRESS, size, rows, NULL);
}

static void visit_function(struct cursor *input)
{
    uint8_t skipped = cursor_u8(input);
    CLEANUP(part_free) struct span info = input_part(input);
    struct span code = input_rest(input);
    struct prolog prolog;
    if (info.size < UNWIND_HEADER_SIZE ||
        !accepted(prolog_parse((struct span){info.data, MIN(info.size, prolog_size(info.data))}, &prolog)))
        return;
    if (prolog.is_chained)
        prolog_mark_done(&prolog);
    prolog_rule_at(&prolog, skipped);
    CLEANUP(vector_deinit) unwind_row_list rows = {0};
    struct code_window window = {code, skipped, (uint32_t)code.size + 2 * skipped};
    if (accepted(unwind_rows_of_function(&prolog, &window, &rows)))
        write_table(&rows, window.function_size);
}

static void visit_shapes(struct span code)
{
    CLEANUP(vector_deinit) unwind_row_list rows = {0};
    if (accepted(unwind_rows_of_stubs(code, &rows)))
        write_table(&rows, code.size);
    rows.count = 0;
    accepted(unwind_rows_of_trampolines(code, &rows));
    struct jit_tally tally;
    struct x64_jump jump;
    jit_tally_find(code, INPUT_ADDRESS, &tally);
    x64_may_jump_to_start(code);
    x64_jump_decode(code, 0, &jump);
    if (code.size >= MAX_CALL_SIZE)
        code_ends_with_call(code.data + code.size - MAX_CALL_SIZE);
}

void fuzz_one_input(struct cursor *input)
{
    if (cursor_u8(input) == 'F')
        visit_function(input);
    else
        visit_shapes(input_rest(input));
}
