#include "symbols/area_symbols.h"

#include "analysis/method_name.h"
#include "analysis/source_lines.h"
#include "contracts/nibble_map.h"
#include "contracts/ready_to_run.h"
#include "contracts/unwind_info.h"
#include "image/arm64_code.h"
#include "image/machine_code.h"

#include <inttypes.h>

enum { PAGE_SIZE = 4096, MAX_AREA_SIZE = 1 << 30 };

struct extent {
    uint64_t start;
    uint64_t end;
};

struct describer {
    struct runtime *runtime;
    const struct code_area *area;
    const struct code_survey *survey;
    struct symbol_file *file;
    struct omissions *omissions;
    struct table_style style;
    VECTOR(struct extent) described;
    VECTOR(struct lined_function) lined;
    struct arena arena; // of those
    // Kept from one method to the next, for their memory.
    code_function_list functions;
    unwind_row_list rows;
    source_map map;
    struct text name;
    struct text code;
};

static void describer_deinit(struct describer *describer)
{
    vector_deinit(&describer->described);
    vector_deinit(&describer->lined);
    arena_deinit(&describer->arena);
    vector_deinit(&describer->functions);
    vector_deinit(&describer->rows);
    vector_deinit(&describer->map);
    text_deinit(&describer->name);
    text_deinit(&describer->code);
}

static struct error *tolerate(struct describer *describer, struct error *error)
{
    if (!error || error_is_fatal(error))
        return error;
    if (describer->omissions->count++)
        error_destroy(error);
    else
        describer->omissions->first = error;
    return NULL;
}

// The result lasts until the next call.
static struct error *read_code(struct describer *describer, uint64_t start, uint64_t end, struct span *code)
{
    if (start < describer->area->start || end > describer->area->end || end - start > MAX_AREA_SIZE)
        return error_new(ERROR_BAD_DATA, "the code at 0x%" PRIx64 " reaches out of its range", start);
    *code = (struct span){target_borrow(describer->runtime->target, start, end - start), end - start};
    if (code->data)
        return NULL;
    char *copy = text_reserve(&describer->code, code->size);
    code->data = (const uint8_t *)copy;
    return copy ? fallback_read(describer->runtime->files, start, copy, code->size) : error_no_memory();
}

static struct error *add_described(struct describer *describer, uint64_t start, uint64_t end)
{
    frame_table_add(&describer->file->frames, &describer->style, start, end - start, &describer->rows,
                    &describer->survey->quirks);
    TRY(symbol_file_add_symbol(describer->file, start, end - start, text_string(&describer->name)));
    return vector_push(&describer->described, (struct extent){start, end});
}

static bool calls_funclet(const struct describer *describer, struct span code, uint64_t start,
                          struct extent part)
{
    for (uint64_t at = part.start; at < MIN(part.end, start + code.size); at++) {
        struct span rest = {code.data + (at - start), MIN(part.end, start + code.size) - at};
        uint64_t target = direct_call_target(describer->runtime->cpu, at, rest);
        if (!target)
            continue;
        vector_foreach (function, &describer->functions) {
            if (function->start == target)
                return true;
        }
    }
    return false;
}

// A debugger's `next` ends in code without a line, such as the counter in a tier-0 loop. So between two
// lines, such code goes to the first. Not so the call of a finally block, whose frame would have a wrong
// line. Returns how many places are left.
static size_t close_gaps(const struct describer *describer, struct span code, uint64_t start,
                         struct source_place *places, size_t count)
{
    size_t kept = 1;
    for (size_t i = 1; i < count; i++) {
        const struct source_place *before = &places[kept - 1];
        bool is_gap =
            !places[i].file && before->file && i + 1 < count &&
            !calls_funclet(describer, code, start, (struct extent){places[i].offset, places[i + 1].offset});
        if (!is_gap && (places[i].file != before->file || places[i].line != before->line))
            places[kept++] = places[i];
    }
    return kept;
}

static struct error *add_lines(struct describer *describer, const struct code_block *body,
                               const struct code_function *function, struct span code)
{
    const source_map *map = &describer->map;
    uint64_t first = code_block_offset(body, function->start);
    const struct source_place *from = vector_floor(map, first);
    const struct source_place *last = vector_floor(map, first + (function->end - function->start) - 1);
    if (!last)
        return NULL;
    from = from ? from : map->items;
    size_t count = (size_t)(last - from) + 1;
    struct source_place *places = arena_copy(&describer->arena, from, count * sizeof *from);
    const char *name = arena_string(&describer->arena, text_string(&describer->name));
    if (!places || !name)
        return error_no_memory();
    // At a fault, lldb 21 searches a function that it knows for the pointer's origin, for minutes on end.
    if (describer->survey->faulting_code - function->start < function->end - function->start)
        name = NULL;
    for (size_t i = 0; i < count; i++)
        places[i].offset = function->start + (MAX(places[i].offset, first) - first);
    count = close_gaps(describer, code, function->start, places, count);
    return vector_push(&describer->lined,
                       (struct lined_function){function->start, function->end, name, places, count});
}

static struct error *add_function(struct describer *describer, const struct code_block *body,
                                  const struct code_function *function)
{
    READER(in, describer->runtime);
    struct code_window window = {.function_size = (uint32_t)(function->end - function->start)};
    TRY(read_code(describer, function->start, function->end, &window.bytes));
    describer->rows.count = 0;
    TRY(code_function_rows(describer->runtime, body, function, &window, &describer->rows));
    // A part that had the method's own name would be one more place for its breakpoints.
    size_t name_length = describer->name.length;
    if (function->start != body->start)
        text_append(&describer->name,
                    unwind_info_continues(&in, function->unwind_info) ? "$cold" : "$funclet");
    struct error *error = add_described(describer, function->start, function->end);
    if (!error && describer->map.count)
        error = add_lines(describer, body, function, window.bytes);
    describer->name.length = name_length;
    return error;
}

static struct error *add_body(struct describer *describer, const struct code_block *body)
{
    struct runtime *runtime = describer->runtime;
    struct method_desc method;
    describer->name.length = describer->functions.count = describer->map.count = 0;
    // Without a name it can still be unwound.
    struct error *unreadable = method_desc_read(runtime, body->method_desc, &method);
    if (unreadable) {
        text_printf(&describer->name, "<MethodDesc 0x%" PRIx64 ">", body->method_desc);
        TRY(tolerate(describer, unreadable));
    } else {
        TRY(tolerate(describer, method_bare_name_append(runtime, &method, &describer->name)));
        TRY(tolerate(describer, source_map_read(runtime, body, &method, &describer->map)));
    }
    TRY(code_functions_list(runtime, body, &describer->functions));
    vector_foreach (function, &describer->functions)
        TRY(tolerate(describer, add_function(describer, body, function)));
    return NULL;
}

static struct error *add_stubs(struct describer *describer, uint64_t start, uint64_t end, enum stub_kind kind)
{
    struct span code = {0};
    if (stubs_may_push(kind) && describer->runtime->cpu == &cpu_x64)
        TRY(read_code(describer, start, end, &code));
    describer->rows.count = describer->name.length = 0;
    TRY(stub_rows(describer->runtime->cpu, code, &describer->rows));
    bool has_name = kind != STUB_NONE && kind != STUB_UNKNOWN;
    text_printf(&describer->name, "clr$%s", has_name ? stub_kind_name(kind) : "stub");
    return add_described(describer, start, end);
}

static struct error *add_block(struct describer *describer, uint64_t start, uint64_t end)
{
    struct code_block block;
    struct stub stub = {0};
    TRY(code_block_at(describer->runtime, &describer->area->section, start, &block));
    if (block.kind == BLOCK_METHOD)
        return add_body(describer, &block);
    TRY(error_unless_fatal(stub_find(describer->runtime, &block, start, &stub)));
    return end > start ? add_stubs(describer, start, end, stub.kind) : NULL;
}

static struct error *add_heap(struct describer *describer)
{
    READER(in, describer->runtime);
    struct nibble_map map = nibble_map_of(&in, describer->area->section.heap_node);
    map.end = MIN(map.end, describer->area->end);
    for (uint64_t start = nibble_map_next(&in, &map, MAX(map.start, describer->area->start)), next; start;
         start = next) {
        next = nibble_map_next(&in, &map, start + 1);
        TRY(tolerate(describer, add_block(describer, start, next ? next - pointer_size(&in) : map.end)));
    }
    return reader_finish(&in);
}

static struct error *add_entry(struct describer *describer, uint64_t entry)
{
    struct code_block body = {.kind = BLOCK_GAP, .section = describer->area->section};
    TRY(ready_to_run_find(describer->runtime, entry, &body));
    return body.kind == BLOCK_METHOD ? add_body(describer, &body) : NULL;
}

// Only prepared methods can have run.
static struct error *add_image(struct describer *describer)
{
    const struct range_section *section = &describer->area->section;
    CLEANUP(vector_deinit) address_list entries = {0};
    struct pe_range thunks;
    TRY(tolerate(describer, ready_to_run_entries(describer->runtime, section, &entries)));
    vector_foreach (entry, &entries)
        TRY(tolerate(describer, add_entry(describer, *entry)));
    if (!entries.count)
        return NULL;
    TRY(ready_to_run_thunks(describer->runtime, section, &thunks));
    uint64_t start = section->start + thunks.rva;
    return thunks.size ? add_stubs(describer, start, start + thunks.size, STUB_CALL_THUNK) : NULL;
}

// lldb knows a signal's frame on arm64 by this name, which it does not find in a dump's vDSO.
static struct error *add_signal_return(struct describer *describer)
{
    enum { SIZE = 2 * ARM64_INSTRUCTION };
    struct span code = {0};
    TRY(read_code(describer, describer->area->start, describer->area->end, &code));
    for (size_t position = ARM64_INSTRUCTION; position < code.size; position += ARM64_INSTRUCTION) {
        uint64_t start = describer->area->start + position;
        if (arm64_shape_at(code, position) != SHAPE_SIGNAL_RETURN)
            continue;
        TRY(symbol_file_add_symbol(describer->file, start, SIZE, "__kernel_rt_sigreturn"));
        return vector_push(&describer->described, (struct extent){start, start + SIZE});
    }
    return NULL;
}

// Much of a range of stubs is only reserved, and a dump leaves out more.
static struct error *add_stub_range(struct describer *describer)
{
    const struct code_area *area = describer->area;
    struct target *target = describer->runtime->target;
    struct native_library *vdso = NULL;
    if (area->section.kind == SECTION_NONE && describer->runtime->cpu == &cpu_arm64)
        TRY(native_library_find(describer->runtime->libraries, area->start, &vdso));
    if (vdso)
        return error_unless_fatal(add_signal_return(describer));
    if (!target_about(target)->core_path && !stubs_may_push(area->stubs))
        return add_stubs(describer, area->start, area->end, area->stubs);
    uint64_t limit = MIN(area->end, area->start + MAX_AREA_SIZE);
    for (uint64_t start = area->start, end = start; start < limit;
         start = end += PAGE_SIZE - end % PAGE_SIZE) {
        uint8_t byte;
        struct error *absent = NULL;
        while (end < limit && !(absent = target_read(target, end, &byte, sizeof byte)))
            end = MIN(limit, end + PAGE_SIZE - end % PAGE_SIZE);
        TRY(error_unless_fatal(absent));
        if (end > start)
            TRY(add_stubs(describer, start, end, area->stubs));
    }
    return NULL;
}

// A dump's sections carry their bytes: the debuggers would take absent code for zeros, or from any file
// of the right name. So a section is split until all of it can be had.
static struct error *add_sections(struct describer *describer, const struct extent *extents, size_t count)
{
    struct code_section section = {extents->start, extents[count - 1].end - extents->start};
    if (target_about(describer->runtime->target)->core_path) {
        struct span bytes;
        struct error *absent = fallback_view(describer->runtime->files, section.start, section.size, &bytes);
        if (absent) {
            TRY(error_unless_fatal(absent));
            if (count > 1)
                TRY(add_sections(describer, extents, count / 2));
            return count > 1 ? add_sections(describer, extents + count / 2, count - count / 2) : NULL;
        }
        section.bytes = bytes.data;
    }
    return vector_push(&describer->file->sections, section);
}

static struct error *finish(struct describer *describer)
{
    // Cold parts come out of order.
    vector_sort(&describer->lined);
    vector_foreach (function, &describer->lined)
        TRY(line_table_add(&describer->file->lines, function));
    TRY(line_table_end_unit(&describer->file->lines));
    vector_sort(&describer->described);
    return describer->described.count
               ? add_sections(describer, describer->described.items, describer->described.count)
               : NULL;
}

struct error *area_symbols_add(struct runtime *runtime, const struct code_area *area,
                               const struct code_survey *survey, struct symbol_file *file,
                               struct omissions *omissions)
{
    CLEANUP(describer_deinit)
    struct describer describer = {runtime, area, survey, file, omissions, {runtime->cpu, UINT64_MAX}};
    TRY(return_address_strip(runtime, &describer.style.address_mask));
    file->cpu = runtime->cpu;
    enum section_kind kind = area->section.kind;
    TRY(tolerate(&describer, kind == SECTION_CODE_HEAP      ? add_heap(&describer)
                             : kind == SECTION_READY_TO_RUN ? add_image(&describer)
                                                            : add_stub_range(&describer)));
    return finish(&describer);
}

struct error *trampoline_symbols_add(struct runtime *runtime, bool as_linked, struct symbol_file *file)
{
    CLEANUP(elf_module_deinit) struct elf_module module = {0};
    TRY(elf_module_open(runtime->target, runtime->image.base, &module));
    file->cpu = runtime->cpu;
    file->build_id = &runtime->image.build_id;
    vector_foreach (segment, &module.headers.segments) {
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X))
            continue;
        struct span code;
        CLEANUP(vector_deinit) unwind_row_list found = {0};
        TRY(fallback_view(runtime->files, module.bias + segment->p_vaddr,
                          MIN(segment->p_filesz, MAX_AREA_SIZE), &code));
        TRY(trampoline_rows(runtime->cpu, code, &found));
        // Just the end of the call and its return address, which is where the debuggers look.
        vector_foreach (row, &found) {
            uint64_t address = (as_linked ? 0 : module.bias) + segment->p_vaddr + row->offset;
            unwind_row_list rows = {&(struct unwind_row){0, row->rule}, 1};
            frame_table_add(&file->frames, &(struct table_style){runtime->cpu}, address - 1, 2, &rows, NULL);
        }
    }
    return NULL;
}
