#include "analysis/frame_code.h"

#include "contracts/reader.h"
#include "image/arm64_code.h"
#include "image/machine_code.h"

#include <inttypes.h>

enum { PAGE_SIZE = 4096, X64_EPILOG_REACH = 64, ARM64_EPILOG_REACH = 1024, STUB_REACH = 192 };

// The runtime keeps its code within reach of a 32-bit call to itself.
#define RUNTIME_REACH ((uint64_t)1 << 31)

bool mapping_holds_unregistered_stubs(const struct runtime *runtime, const struct mapping *mapping)
{
    bool is_near = mapping->start - runtime->image.base + RUNTIME_REACH < 2 * RUNTIME_REACH;
    return mapping->is_executable && (mapping->path[0] ? path_begins_as_code_file(mapping->path) : is_near);
}

static struct error *recognise_trampoline(struct runtime *runtime, struct frame_code *code)
{
    uint8_t bytes[2 * TRAMPOLINE_REACH];
    CLEANUP(vector_deinit) unwind_row_list rows = {0};
    TRY(fallback_read(runtime->files, code->address + 1 - TRAMPOLINE_REACH, bytes, sizeof bytes));
    TRY(trampoline_rows(runtime->cpu, (struct span){bytes, sizeof bytes}, &rows));
    vector_foreach (row, &rows) {
        if (row->offset == TRAMPOLINE_REACH) {
            code->is_trampoline = true;
            code->rule = row->rule;
        }
    }
    return NULL;
}

// Six pushes, and then room for a Frame.
static const uint8_t helper_prolog[] = {0x55, 0x53, 0x41, 0x57, 0x41, 0x56, 0x41, 0x55,
                                        0x41, 0x54, 0x48, 0x8d, 0x64, 0x24, 0xc8};
static const uint8_t helper_pushes[] = {X64_RBP, X64_RBX, X64_R15, X64_R14, X64_R13, X64_R12};
enum { HELPER_REACH = 48, HELPER_FRAME_SIZE = 112 };

static struct error *recognise_helper(struct runtime *runtime, struct frame_code *code)
{
    uint8_t bytes[HELPER_REACH];
    TRY(fallback_read(runtime->files, code->address - sizeof bytes, bytes, sizeof bytes));
    code->may_hide_saves = memmem(bytes, sizeof bytes, helper_prolog, sizeof helper_prolog);
    return NULL;
}

struct error *frame_mend_saved_registers(struct runtime *runtime, const struct frame_code *code,
                                         const struct registers *callee, struct registers *caller)
{
    uint64_t cfa = caller->values[X64_RSP];
    if (!code->may_hide_saves || cfa - callee->values[X64_RSP] != HELPER_FRAME_SIZE)
        return NULL;
    READER(in, runtime);
    for (size_t i = 0; i < COUNT_OF(helper_pushes); i++)
        register_set(caller, helper_pushes[i], read_uint(&in, cfa - (i + 2) * STACK_WORD, STACK_WORD));
    return reader_finish(&in);
}

static struct error *describe_outside_libraries(struct runtime *runtime, struct frame_code *code)
{
    const struct mapping_list *mappings;
    TRY(target_mappings(runtime->target, &mappings));
    const struct mapping *mapping = mapping_list_find(mappings, code->address);
    if (mapping && mapping->is_executable)
        code->owner = mapping_holds_unregistered_stubs(runtime, mapping) ? CODE_STUB : CODE_NATIVE;
    return NULL;
}

static struct error *recognise_x64_shapes(struct runtime *runtime, struct frame_code *code)
{
    static const uint8_t jump_through_table[] = {0xff, 0x25};
    uint8_t bytes[sizeof jump_through_table];
    TRY(fallback_read(runtime->files, code->address, bytes, sizeof bytes));
    code->jumps_through_table = memcmp(bytes, jump_through_table, sizeof bytes) == 0;
    return NULL;
}

static struct error *recognise_arm64_shapes(struct runtime *runtime, struct frame_code *code)
{
    uint8_t bytes[2 * ARM64_SHAPE_REACH];
    uint64_t next = code->address + -code->address % ARM64_INSTRUCTION;
    TRY(fallback_read(runtime->files, next - ARM64_SHAPE_REACH, bytes, sizeof bytes));
    enum arm64_shape shape = arm64_shape_at((struct span){bytes, sizeof bytes}, ARM64_SHAPE_REACH);
    code->jumps_through_table = shape == SHAPE_TABLE_JUMP;
    code->ends_signal = shape == SHAPE_SIGNAL_RETURN;
    code->is_hijack_stub = shape == SHAPE_HIJACK_STUB;
    return NULL;
}

static struct error *describe_outside(struct runtime *runtime, struct frame_code *code)
{
    TRY(native_library_find(runtime->libraries, code->address, &code->library));
    if (!code->library)
        return describe_outside_libraries(runtime, code);
    TRY(error_unless_fatal(
        (runtime->cpu == &cpu_x64 ? recognise_x64_shapes : recognise_arm64_shapes)(runtime, code)));
    code->owner = CODE_NATIVE;
    if (native_library_base(code->library) != runtime->image.base)
        return NULL;
    if (runtime->cpu == &cpu_x64)
        TRY(error_unless_fatal(recognise_helper(runtime, code)));
    return error_unless_fatal(recognise_trampoline(runtime, code));
}

static struct error *describe_method(struct runtime *runtime, struct frame_code *code)
{
    TRY(code_function_at(runtime, &code->body, code->address, &code->function));
    TRY(code_function_rule(runtime, &code->body, &code->function, code->address, &code->rule));
    code->owner = CODE_MANAGED;
    return NULL;
}

static struct error *describe(struct runtime *runtime, struct frame_code *code)
{
    TRY(code_block_find(runtime, code->address, &code->body));
    enum block_kind kind = code->body.kind;
    if (kind == BLOCK_METHOD)
        TRY(describe_method(runtime, code));
    else if (kind == BLOCK_OUTSIDE)
        TRY(describe_outside(runtime, code));
    else if (kind != BLOCK_GAP && kind != BLOCK_UNPREPARED)
        code->owner = CODE_STUB;
    uint8_t bytes[MAX_CALL_SIZE];
    struct error *absent =
        fallback_read(runtime->files, code->address + 1 - sizeof bytes, bytes, sizeof bytes);
    code->ends_call = absent || ends_with_call(runtime->cpu, code->address + 1, bytes);
    return error_unless_fatal(absent);
}

struct error *frame_code_find(struct runtime *runtime, uint64_t address, const struct frame_code **result)
{
    *result = map_get(&runtime->caches[CACHE_FRAME_CODE], address);
    if (*result)
        return NULL;
    struct frame_code code = {.owner = CODE_NONE, .address = address};
    TRY(error_context(describe(runtime, &code), "cannot read the code at 0x%" PRIx64, address));
    // Code may yet come there.
    if (code.owner == CODE_NONE && runtime->is_kept)
        return (*result = arena_copy(&runtime->arena, &code, sizeof code)) ? NULL : error_no_memory();
    return runtime_remember(runtime, CACHE_FRAME_CODE, address, &code, sizeof code, result);
}

static struct error *add_method_rows(struct runtime *runtime, const struct frame_code *code,
                                     unwind_row_list *rows)
{
    const struct code_function *function = &code->function;
    uint64_t reach = runtime->cpu == &cpu_x64 ? X64_EPILOG_REACH : ARM64_EPILOG_REACH;
    uint64_t start = MAX(function->start, code->address - reach);
    struct code_window window = {.offset = (uint32_t)(start - function->start),
                                 .function_size = (uint32_t)(function->end - function->start)};
    TRY(fallback_view(runtime->files, start, MIN(function->end, code->address + reach) - start,
                      &window.bytes));
    return code_function_rows(runtime, &code->body, function, &window, rows);
}

static struct error *find_active_rule(struct runtime *runtime, const struct frame_code *code,
                                      struct frame_rule *rule)
{
    CLEANUP(vector_deinit) unwind_row_list rows = {0};
    uint64_t start = code->function.start;
    if (code->owner == CODE_MANAGED) {
        TRY(add_method_rows(runtime, code, &rows));
    } else {
        // The page before need not exist.
        struct span bytes;
        start = code->address - STUB_REACH;
        struct error *error = fallback_view(runtime->files, start, 2 * (size_t)STUB_REACH, &bytes);
        if (error) {
            TRY(error_unless_fatal(error));
            start = MAX(start, code->address - code->address % PAGE_SIZE);
            TRY(fallback_view_up_to(runtime->files, start, 2 * (size_t)STUB_REACH, &bytes));
        }
        TRY(stub_rows(runtime->cpu, bytes, &rows));
    }
    *rule = vector_floor(&rows, code->address - start)->rule;
    return NULL;
}

struct error *frame_is_in_epilog(struct runtime *runtime, const struct frame_code *code, bool *is_in_epilog)
{
    struct frame_rule rule;
    TRY(find_active_rule(runtime, code, &rule));
    *is_in_epilog = rule.base != code->rule.base || rule.cfa_offset != code->rule.cfa_offset ||
                    rule.saved != code->rule.saved;
    return NULL;
}

struct error *frame_unwind(struct runtime *runtime, const struct frame_code *code, bool is_active,
                           const struct registers *callee, struct registers *caller, uint64_t *return_slot)
{
    const struct cpu *cpu = runtime->cpu;
    struct frame_rule rule = code->rule;
    if (code->owner == CODE_MANAGED ? is_active : !code->is_trampoline)
        TRY(find_active_rule(runtime, code, &rule));
    if (!register_is_known(callee, rule.base))
        return error_new(ERROR_NOT_FOUND, "the frame pointer of the code at 0x%" PRIx64 " is not known",
                         code->address);
    uint64_t cfa = callee->values[rule.base] + rule.cfa_offset;
    // Only a frame that was stopped can have no room of its own, or its return address in a register.
    if (!rule.return_slot && !(is_active && register_is_known(callee, cpu->lr)))
        return error_new(ERROR_NOT_FOUND, "the return address of the code at 0x%" PRIx64 " is not known",
                         code->address);
    if (cfa < callee->values[cpu->sp] || (cfa == callee->values[cpu->sp] && rule.return_slot))
        return error_new(ERROR_BAD_DATA, "the frame pointer of the code at 0x%" PRIx64 " is overwritten",
                         code->address);
    READER(in, runtime);
    *caller = *callee;
    caller->known &= cpu->callee_saved;
    register_set(caller, cpu->sp, cfa);
    register_set(caller, cpu->pc,
                 rule.return_slot ? read_uint(&in, cfa - rule.return_slot, STACK_WORD)
                                  : callee->values[cpu->lr]);
    if (return_slot)
        *return_slot = rule.return_slot ? cfa - rule.return_slot : 0;
    for (unsigned which = 0; rule.saved >> which; which++) {
        if (rule.saved >> which & 1)
            register_set(caller, which, read_uint(&in, cfa - rule.slots[which], STACK_WORD));
    }
    return reader_finish(&in);
}
