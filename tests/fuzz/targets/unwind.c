// Unwind info of x64 and arm64 with its function's code, and all that knows code by its shape.
#include "image/arm64_code.h"
#include "image/arm64_unwind.h"
#include "image/x64_inference.h"
#include "image/x64_jit_tally.h"
#include "image/x64_jumps.h"
#include "image/x64_stubs.h"
#include "input.h"
#include "symbols/frame_table.h"

enum { SHAPES_SIZE = 128 };

static void write_table(const struct cpu *cpu, const unwind_row_list *rows, size_t size)
{
    CLEANUP(text_deinit) struct text table = {0};
    promise(rows->count && !rows->items[0].offset);
    for (size_t i = 1; i < rows->count; i++)
        promise(rows->items[i - 1].offset < rows->items[i].offset);
    frame_table_add(&table, &(struct table_style){cpu, UINT32_MAX}, INPUT_ADDRESS, size, rows, NULL);
}

static void visit_x64_function(struct cursor *input)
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
        write_table(&cpu_x64, &rows, window.function_size);
}

static void visit_arm64_function(struct cursor *input)
{
    uint32_t skipped = cursor_u8(input) * ARM64_INSTRUCTION;
    CLEANUP(part_free) struct span info = input_part(input);
    struct cursor words = {.bytes = info};
    uint32_t first = cursor_u32(&words);
    struct xdata_header header = xdata_header_parse(first, cursor_u32(&words));
    struct frame_rule rule;
    accepted(xdata_body_rule(info, &rule));
    CLEANUP(vector_deinit) unwind_row_list rows = {0};
    struct code_window window = {input_rest(input), skipped, header.function_size};
    if (accepted(xdata_rows(info, &window, &rows)))
        write_table(&cpu_arm64, &rows, window.function_size);
}

static void visit_arm64_shapes(struct span code)
{
    CLEANUP(vector_deinit) unwind_row_list rows = {0};
    accepted(arm64_rows_of_trampolines(code, &rows));
    for (size_t position = 0; position <= MIN(code.size, SHAPES_SIZE); position += ARM64_INSTRUCTION) {
        arm64_shape_at(code, position);
        arm64_branch_target(code, INPUT_ADDRESS, position);
        arm64_allocation(arm64_instruction(code, position));
    }
}

static void visit_x64_shapes(struct span code)
{
    CLEANUP(vector_deinit) unwind_row_list rows = {0};
    if (accepted(unwind_rows_of_stubs(code, &rows)))
        write_table(&cpu_x64, &rows, code.size);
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

static void visit_x64_without_tables(struct span code)
{
    CLEANUP(vector_deinit) inferred_row_list rows = {0};
    if (!accepted(x64_infer_rows(code, &rows)))
        return;
    for (size_t i = 1; i < rows.count; i++)
        promise(rows.items[i - 1].offset <= rows.items[i].offset && rows.items[i].offset <= code.size);
}

void fuzz_one_input(struct cursor *input)
{
    switch (cursor_u8(input)) {
    case 'F':
        return visit_x64_function(input);
    case 'f':
        return visit_arm64_function(input);
    case 'I':
        return visit_x64_without_tables(input_rest(input));
    case 's':
        return visit_arm64_shapes(input_rest(input));
    default:
        return visit_x64_shapes(input_rest(input));
    }
}
