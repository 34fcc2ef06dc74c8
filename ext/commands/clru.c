#include "analysis/method_name.h"
#include "commands/address.h"
#include "commands/frame_output.h"
#include "commands/method_operand.h"
#include "contracts/reader.h"
#include "image/arm64_code.h"
#include "stop_events.h"

#include <inttypes.h>

enum { OPTION_NO_LINES, OPTION_OFFSETS };
enum { CALL = 0xe8, JUMP = 0xe9, INDIRECT = 0xff, CALL_BY_RIP = 0x15, JUMP_BY_RIP = 0x25, REX_W = 0x48 };

struct listing {
    struct runtime *runtime;
    struct writer *out;
    const struct code_block *body;
    uint64_t marked;
    bool shows_offsets;
    source_map lines;
    struct source_place last_place;
    uint64_t code_start; // of the function being listed
    struct span code;
};

static void listing_deinit(struct listing *listing)
{
    vector_deinit(&listing->lines);
}

// Where a call or jump leads that names its target or the cell that holds it; zero for other instructions.
static struct error *find_x64_target(struct runtime *runtime, uint64_t address, struct span code,
                                     uint64_t *target)
{
    struct cursor in = {.bytes = code};
    uint8_t opcode = cursor_u8(&in);
    if (opcode == REX_W)
        opcode = cursor_u8(&in);
    uint8_t modrm = opcode == INDIRECT ? cursor_u8(&in) : 0;
    bool is_direct = opcode == CALL || opcode == JUMP;
    int32_t distance = (int32_t)cursor_u32(&in);
    *target = 0;
    if (in.overrun || (!is_direct && modrm != CALL_BY_RIP && modrm != JUMP_BY_RIP))
        return NULL;
    READER(memory, runtime);
    uint64_t place = address + in.position + (uint64_t)(int64_t)distance;
    *target = is_direct ? place : read_pointer(&memory, place);
    return reader_finish(&memory);
}

// A call through a cell takes several instructions, which are followed back from the last.
static struct error *find_arm64_target(const struct listing *listing, uint64_t address, uint64_t *target)
{
    struct arm64_target found =
        arm64_branch_target(listing->code, listing->code_start, address - listing->code_start);
    READER(memory, listing->runtime);
    *target = found.is_cell ? read_pointer(&memory, found.address) : found.address;
    return reader_finish(&memory);
}

static struct error *name_native(struct runtime *runtime, uint64_t address, struct text *name)
{
    struct native_library *library;
    const char *symbol;
    uint64_t start;
    TRY(native_library_find(runtime->libraries, address, &library));
    if (!library)
        return NULL;
    TRY(native_library_symbol(library, address, &symbol, &start));
    text_append(name, path_base_name(native_library_path(library)));
    if (symbol && start == address)
        text_printf(name, "!%s", symbol);
    else
        text_printf(name, " + 0x%" PRIx64, address - native_library_base(library));
    return NULL;
}

static struct error *name_target(const struct listing *listing, uint64_t target, struct text *name)
{
    struct code_site site;
    TRY(code_site_find(listing->runtime, target, &site));
    if (site.kind == SITE_METHOD && site.block.start == listing->body->start && target != site.block.start)
        return NULL;
    if (site.kind == SITE_NATIVE)
        return name_native(listing->runtime, target, name);
    if (code_site_method(&site)) {
        struct method_desc method;
        const char *callee;
        TRY(method_desc_read(listing->runtime, code_site_method(&site), &method));
        TRY(method_name(listing->runtime, &method, &callee));
        text_append(name, callee);
    } else if (site.kind == SITE_STUB) {
        text_printf(name, "[%s stub]", stub_kind_name(site.stub.kind));
    }
    return NULL;
}

static struct error *put_instruction(void *context, uint64_t address, uint32_t size, const char *text)
{
    struct listing *listing = context;
    struct writer *out = listing->out;
    struct cursor code = {.bytes = listing->code};
    cursor_seek(&code, address - listing->code_start);
    uint64_t target;
    CLEANUP(text_deinit) struct text name = {0};
    TRY(out_tolerate(out, listing->runtime->cpu == &cpu_x64
                              ? find_x64_target(listing->runtime, address, cursor_bytes(&code, size), &target)
                              : find_arm64_target(listing, address, &target)));
    if (target)
        TRY(out_tolerate(out, name_target(listing, target, &name)));

    uint32_t offset = code_block_offset(listing->body, address);
    const struct source_place *found = vector_floor(&listing->lines, offset);
    struct source_place place = found ? *found : (struct source_place){0};
    if (place.file != listing->last_place.file || place.line != listing->last_place.line) {
        out_blank_line(out);
        if (place.file)
            out_line(out, "%s @ %u:", place.file, place.line);
    }
    listing->last_place = place;
    out_begin_object(out, NULL);
    out_address(out, "address", NULL, address);
    out_number(out, "offset", NULL, offset);
    out_number(out, "size", NULL, size);
    out_string(out, "text", NULL, text);
    out_string(out, "target", NULL, name.length ? text_string(&name) : NULL);
    source_place_put(out, &place);
    out_end(out);
    CLEANUP(text_deinit) struct text lead = {0};
    text_append(&lead, address == listing->marked ? ">>> " : "");
    if (listing->shows_offsets)
        text_printf(&lead, "%04x ", offset);
    out_line(out, "%s%016" PRIx64 " %s%s%s", text_string(&lead), address, text, name.length ? "  ; " : "",
             text_string(&name));
    return out_stream(out);
}

static struct error *put_functions(struct listing *listing, const struct host *host)
{
    CLEANUP(vector_deinit) code_function_list functions = {0};
    TRY(code_functions_list(listing->runtime, listing->body, &functions));
    out_begin_array(listing->out, "instructions");
    vector_foreach (function, &functions) {
        listing->code_start = function->start;
        TRY(fallback_view(listing->runtime->files, function->start, function->end - function->start,
                          &listing->code));
        TRY(host->disassemble(host->context, function->start, listing->code, put_instruction, listing));
    }
    out_end(listing->out);
    return NULL;
}

static struct error *find_current_body(const struct method_view *method, struct code_block *body)
{
    const struct code_version *current = method_view_current(method);
    if (current)
        TRY(code_block_find(method->runtime, current->code, body));
    if (body->kind == BLOCK_METHOD)
        return NULL;
    return error_new(ERROR_NOT_FOUND, "%s has no compiled code yet. dumpil shows its IL", method->name);
}

static struct error *run_clru(struct invocation *call)
{
    struct session *session = call->session;
    if (!session->host.disassemble)
        return error_new(
            ERROR_UNSUPPORTED,
            "clru uses the disassembler of gdb or lldb. Open one with 'clrlens gdb' or 'clrlens lldb'");
    struct code_block body;
    CLEANUP(listing_deinit)
    struct listing listing = {
        .out = call->out, .body = &body, .shows_offsets = call->option_values[OPTION_OFFSETS]};
    struct method_view method;
    TRY(address_parse(session, call->operands.items[0], &listing.marked));
    TRY(invocation_runtime(call, &listing.runtime));
    // The symbols also give the debugger the code that a dump leaves out.
    CLEANUP(error_cleanup) struct error *omission = NULL;
    if (!session->symbols.is_off)
        TRY(error_unless_fatal(session_require_symbols(session, &omission)));
    listing.runtime->notices.count = 0;
    TRY(method_operand_open(listing.runtime, call->out, listing.marked, &method, &body));
    if (body.kind != BLOCK_METHOD)
        TRY(find_current_body(&method, &body));
    if (!call->option_values[OPTION_NO_LINES])
        TRY(out_tolerate(call->out, source_map_read(listing.runtime, &body, &method.method, &listing.lines)));
    out_string(call->out, "method", NULL, method.name);
    out_string(call->out, "kind", NULL, method_view_kind(&method, &body));
    out_address(call->out, "start", NULL, body.start);
    out_number(call->out, "size", NULL, body.size);
    out_line(call->out, "%s", body.header ? "Normal JIT generated code" : "preJIT generated code");
    out_line(call->out, "%s", method.name);
    out_line(call->out, "Begin %016" PRIX64 ", size %x", body.start, body.size);
    return put_functions(&listing, &session->host);
}

const struct command clru_command = {
    .name = "clru",
    .spelling = "ClrU",
    .operands = "ADDR",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Disassemble a method, with source lines and the targets of calls",
    .description = "ADDR is in the code of a body, which is then shown, or a MethodDesc, for its\n"
                   "current body. The disassembler is the debugger's, so the CLI has no clru.",
    .options = {[OPTION_NO_LINES] = {"n", "no source lines"},
                [OPTION_OFFSETS] = {"o", "the offset of each instruction"}},
    .examples = {"clru $pc", "clru -o 7f12a4c01040"},
    .run = run_clru,
};
