#include "contracts/code_functions.h"

#include "contracts/reader.h"
#include "contracts/ready_to_run.h"
#include "contracts/unwind_info.h"
#include "image/arm64_unwind.h"

#include <inttypes.h>

enum { MAX_FUNCTIONS = 1 << 16 };

static struct error *damaged(const struct code_block *body)
{
    return error_new(ERROR_BAD_DATA, "the table of functions of the code at 0x%" PRIx64 " is damaged",
                     body->start);
}

static struct error *list_compiled(struct runtime *runtime, const struct code_block *body,
                                   code_function_list *functions)
{
    if (body->section.kind == SECTION_INTERPRETER_HEAP)
        return error_new(ERROR_UNSUPPORTED, "this clrlens does not walk interpreted frames");
    READER(in, runtime);
    uint64_t count = MIN(read_field(&in, body->header, RealCodeHeader_NumUnwindInfos), MAX_FUNCTIONS);
    uint64_t entry = field_address(&in, body->header, RealCodeHeader_UnwindInfos);
    uint64_t base = body->start - read_field(&in, entry, RuntimeFunction_BeginAddress);
    for (uint32_t i = 0; i < count && !in.error; i++, entry += layout_value(&in, SizeOf_RuntimeFunction)) {
        struct code_function function = {
            .start = base + read_field(&in, entry, RuntimeFunction_BeginAddress),
            .unwind_info = base + read_field(&in, entry, RuntimeFunction_UnwindData),
            .index = i,
        };
        function.end = reader_has(&in, RuntimeFunction_EndAddress)
                           ? base + read_field(&in, entry, RuntimeFunction_EndAddress)
                           : unwind_info_function_end(&in, function.unwind_info, function.start);
        TRY(vector_push(functions, function));
    }
    return reader_finish(&in);
}

static bool lies_in(const struct code_function *function, uint64_t start, uint64_t size)
{
    return function->start >= start && function->start < function->end && function->end - start <= size;
}

struct error *code_functions_list(struct runtime *runtime, const struct code_block *body,
                                  code_function_list *functions)
{
    size_t first = functions->count;
    if (body->header)
        TRY(list_compiled(runtime, body, functions));
    else
        TRY(ready_to_run_functions(runtime, &body->section, body->start, body->size, functions));
    if (body->cold_size)
        TRY(ready_to_run_functions(runtime, &body->section, body->cold_start, body->cold_size, functions));
    for (size_t i = first; i < functions->count; i++) {
        const struct code_function *function = &functions->items[i];
        if ((i > first && function->start < function[-1].end) ||
            !(lies_in(function, body->start, body->size) ||
              lies_in(function, body->cold_start, body->cold_size)))
            return damaged(body);
    }
    return functions->count > first ? NULL : damaged(body);
}

struct error *code_function_at(struct runtime *runtime, const struct code_block *body, uint64_t address,
                               struct code_function *function)
{
    CLEANUP(vector_deinit) code_function_list functions = {0};
    // A dump may hold no more of an image's table than this one entry.
    if (body->header)
        TRY(code_functions_list(runtime, body, &functions));
    else
        TRY(ready_to_run_functions(runtime, &body->section, address, 1, &functions));
    const struct code_function *found = vector_floor(&functions, address);
    if (!found || address >= found->end)
        return damaged(body);
    *function = *found;
    return NULL;
}

static struct error *read_prolog(struct runtime *runtime, uint64_t address, struct prolog *prolog)
{
    uint8_t info[UNWIND_HEADER_SIZE + 2 * (UINT8_MAX + 1)];
    TRY(fallback_read(runtime->files, address, info, UNWIND_HEADER_SIZE));
    TRY(fallback_read(runtime->files, address, info, prolog_size(info)));
    return prolog_parse((struct span){info, prolog_size(info)}, prolog);
}

struct error *code_function_prolog(struct runtime *runtime, const struct code_block *body,
                                   const struct code_function *function, struct prolog *prolog)
{
    TRY(read_prolog(runtime, function->unwind_info, prolog));
    if (!prolog->is_chained)
        return NULL;
    READER(in, runtime);
    uint64_t link = field_address(&in, function->unwind_info + prolog->size, RuntimeFunction_UnwindData);
    uint64_t hot_info = body->section.start + read_constant(&in, link, sizeof(uint32_t));
    TRY(reader_finish(&in));
    if (prolog->step_count || body->header)
        return damaged(body);
    TRY(read_prolog(runtime, hot_info, prolog));
    prolog_mark_done(prolog);
    prolog->is_chained = true;
    return NULL;
}

static struct error *view_xdata(struct runtime *runtime, const struct code_function *function,
                                struct span *info)
{
    TRY(fallback_view(runtime->files, function->unwind_info, 2 * sizeof(uint32_t), info));
    struct xdata_header header =
        xdata_header_parse((uint32_t)decode_uint(info->data, sizeof(uint32_t), false),
                           (uint32_t)decode_uint(info->data + sizeof(uint32_t), sizeof(uint32_t), false));
    return fallback_view(runtime->files, function->unwind_info, header.size, info);
}

struct error *code_function_rule(struct runtime *runtime, const struct code_block *body,
                                 const struct code_function *function, uint64_t address,
                                 struct frame_rule *rule)
{
    if (runtime->cpu == &cpu_arm64) {
        struct span info;
        TRY(view_xdata(runtime, function, &info));
        return xdata_body_rule(info, rule);
    }
    struct prolog prolog;
    TRY(code_function_prolog(runtime, body, function, &prolog));
    *rule = prolog_rule_at(&prolog, (uint32_t)(address - function->start));
    return NULL;
}

struct error *code_function_rows(struct runtime *runtime, const struct code_block *body,
                                 const struct code_function *function, const struct code_window *code,
                                 unwind_row_list *rows)
{
    if (runtime->cpu == &cpu_arm64) {
        struct span info;
        TRY(view_xdata(runtime, function, &info));
        return xdata_rows(info, code, rows);
    }
    struct prolog prolog;
    TRY(code_function_prolog(runtime, body, function, &prolog));
    return unwind_rows_of_function(&prolog, code, rows);
}

uint32_t code_block_offset(const struct code_block *body, uint64_t address)
{
    bool is_cold = body->cold_size && address >= body->cold_start;
    return (uint32_t)(is_cold ? body->size + (address - body->cold_start) : address - body->start);
}
