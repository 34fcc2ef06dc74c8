#include "analysis/code_site.h"
#include "base/cleanup.h"
#include "commands/address.h"
#include "commands/method_output.h"
#include "contracts/code_heaps.h"
#include "contracts/ecma_metadata.h"
#include "contracts/feature_checks.h"

enum { OPTION_SHORT };

static const char *const stub_names[STUB_KIND_COUNT] = {
    [STUB_UNKNOWN] = "unknown",
    [STUB_FIXUP_PRECODE] = "fixup-precode",
    [STUB_PRECODE] = "stub-precode",
    [STUB_PINVOKE_PRECODE] = "pinvoke-precode",
    [STUB_RETURN_BUFFER_PRECODE] = "return-buffer-precode",
    [STUB_REVERSE_PINVOKE_PRECODE] = "reverse-pinvoke-precode",
    [STUB_INTERPRETER_PRECODE] = "interpreter-precode",
    [STUB_JUMP] = "jump",
    [STUB_DYNAMIC_HELPER] = "dynamic-helper",
    [STUB_DISPATCH] = "interface-dispatch",
    [STUB_RESOLVE] = "interface-resolve",
    [STUB_LOOKUP] = "interface-lookup",
    [STUB_VTABLE] = "vtable-call",
    [STUB_CALL_COUNTING] = "call-counting",
    [STUB_WRAPPER] = "wrapper",
    [STUB_SHUFFLE] = "shuffle-thunk",
    [STUB_CALL_THUNK] = "call-thunk",
};

static const struct {
    const char *name;
    const char *meaning;
} site_names[] = {
    [SITE_UNKNOWN] = {"unknown", "What is here could not be read."},
    [SITE_METHOD] = {NULL, NULL},
    [SITE_STUB] = {"stub", NULL},
    [SITE_UNPREPARED] = {"unprepared", "This is ReadyToRun code of a method that has never been called."},
    [SITE_GAP] = {"gap", "This is among managed code, but in no method: padding, data or free space."},
    [SITE_NATIVE] = {"native", "This is not managed code."},
    [SITE_UNMAPPED] = {"unmapped", "Nothing is mapped here."},
};

// What both forms of the answer show of one address.
struct result {
    uint64_t address;
    struct code_site site;
    struct method_view method; // its name is NULL if there is none
    const char *kind;
    uint64_t start; // zero where unknown
    uint64_t offset;
};

static struct error *look_up(struct runtime *runtime, struct writer *out, uint64_t address,
                             struct result *result)
{
    const struct code_site *site = &result->site;
    result->address = address;
    result->method = (struct method_view){0};
    TRY(out_tolerate(out, code_site_find(runtime, address, &result->site)));
    if (code_site_method(site))
        TRY(method_view_open(runtime, out, code_site_method(site), &result->method));
    bool in_method = site->kind == SITE_METHOD;
    result->kind = in_method ? method_view_kind(&result->method, &site->block) : site_names[site->kind].name;
    result->start = in_method ? site->block.start : site->stub.start;
    result->offset = in_method ? site->block.offset : address - site->stub.start;
    return NULL;
}

static void put_start(struct writer *out, const struct result *result)
{
    out_address_or_null(out, "start", "Code Start", result->start);
    if (result->start)
        out_hex_number(out, "offset", "Offset", result->offset);
    else
        out_null(out, "offset");
}

static struct error *put_body(struct writer *out, const struct result *result)
{
    const struct code_block *body = &result->site.block;
    const char *tier;
    TRY(method_view_tier(&result->method, body, &tier));
    out_string(out, "tier", "Tier", tier);
    out_hex_number(out, "size", "Size", body->size);
    if (body->cold_size) {
        out_address(out, "cold_start", "Cold Start", body->cold_start);
        out_hex_number(out, "cold_size", "Cold Size", body->cold_size);
    }
    if (body->funclet_start)
        out_address(out, "funclet_start", "Funclet Start", body->funclet_start);
    return NULL;
}

// The code heap, image or mapping around the address.
static struct error *put_surroundings(struct runtime *runtime, struct writer *out,
                                      const struct result *result)
{
    const struct code_site *site = &result->site;
    uint64_t heap = 0;
    if (site->block.section.heap_node)
        TRY(out_tolerate(out, code_heap_of_section(runtime, &site->block.section, &heap)));
    out_address_or_null(out, "heap", "Code Heap", heap);
    if (site->block.section.module && !result->method.name) {
        const char *module = NULL;
        TRY(out_tolerate(out, module_name(runtime, site->block.section.module, &module)));
        out_string(out, "module", "Module Name", module);
    }
    if (site->kind == SITE_NATIVE)
        out_string(out, "mapping", "Mapping", site->mapping->path[0] ? site->mapping->path : NULL);
    return NULL;
}

static struct error *put_full(struct runtime *runtime, struct writer *out, const struct result *result)
{
    const struct code_site *site = &result->site;
    out_begin_object(out, NULL);
    out_address(out, "address", "Address", result->address);
    out_string(out, "kind", "Kind", result->kind);
    if (site->kind == SITE_STUB)
        out_string(out, "stub", "Stub", stub_names[site->stub.kind]);
    if (result->method.name)
        TRY(method_view_put_identity(&result->method));
    else
        out_null(out, "method");
    put_start(out, result);
    if (site->kind == SITE_METHOD)
        TRY(put_body(out, result));
    else if (site->stub.size)
        out_hex_number(out, "size", "Size", site->stub.size);
    TRY(put_surroundings(runtime, out, result));
    if (result->method.name) {
        const struct code_version *current = method_view_current(&result->method);
        TRY(method_view_put_versions(&result->method, site->kind == SITE_METHOD ? result->start
                                                      : current                 ? current->code
                                                                                : 0));
    }
    if (site->kind == SITE_UNMAPPED && target_about(runtime->target)->core_path)
        out_line(out, "This is not managed code. It was not mapped, or the dump leaves it out.");
    else if (site_names[site->kind].meaning)
        out_line(out, "%s", site_names[site->kind].meaning);
    out_end(out);
    return NULL;
}

static const struct column short_columns[] = {
    {"address", "Address", -ADDRESS_WIDTH},
    {"kind", "Kind", -11},
    {"start", "Start", -ADDRESS_WIDTH},
    {"offset", "Offset", 7},
    {"method", "Method", 0},
    {0},
};

static void put_short(struct writer *out, const struct result *result)
{
    out_begin_row(out);
    out_address(out, "address", NULL, result->address);
    out_string(out, "kind", NULL, result->kind);
    put_start(out, result);
    out_string(out, "method", NULL, result->method.name);
    out_end(out);
}

static struct error *run_ip2md(struct invocation *call)
{
    CLEANUP(vector_deinit) address_list addresses = {0};
    vector_foreach (operand, &call->operands) {
        if (strcmp(*operand, "-") == 0) {
            TRY(addresses_read_input(call->session, &addresses));
            continue;
        }
        uint64_t address;
        TRY(address_parse(call->session, *operand, &address));
        TRY(vector_push(&addresses, address));
    }
    struct runtime *runtime;
    TRY(invocation_runtime(call, &runtime));
    TRY(feature_require(runtime, FEATURE_CODE_LOOKUP));

    struct writer *out = call->out;
    bool is_short = call->option_values[OPTION_SHORT];
    if (is_short)
        out_begin_table(out, "results", short_columns);
    else
        out_begin_array(out, "results");
    vector_foreach (address, &addresses) {
        struct result result;
        TRY(look_up(runtime, out, *address, &result));
        if (!is_short && address != addresses.items)
            out_blank_line(out);
        if (is_short)
            put_short(out, &result);
        else
            TRY(put_full(runtime, out, &result));
        TRY(out_stream(out));
    }
    out_end(out);
    return NULL;
}

const struct command ip2md_command = {
    .name = "ip2md",
    .spelling = "IP2MD",
    .operands = "ADDR... | -",
    .min_operands = 1,
    .max_operands = ANY_NUMBER,
    .summary = "Name the managed method or stub at a code address",
    .description = "Shows the method, the body that holds the address with its tier, and the\n"
                   "method's other versions. A stub is named as one, with its method where the\n"
                   "runtime records that. Native and unmapped addresses get a plain answer.\n"
                   "With -, hexadecimal addresses are read from standard input.",
    .options = {[OPTION_SHORT] = {"short", "one line for each address"}},
    .examples = {"ip2md $pc", "ip2md 7f12a4c01040 0x7f12a4c01b38", "ip2md -short --json -"},
    .run = run_ip2md,
};
