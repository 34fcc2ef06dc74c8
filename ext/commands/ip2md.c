#include "analysis/code_site.h"
#include "analysis/source_lines.h"
#include "base/cleanup.h"
#include "commands/address.h"
#include "commands/frame_output.h"
#include "commands/method_output.h"
#include "contracts/code_heaps.h"
#include "contracts/ecma_metadata.h"
#include "contracts/feature_checks.h"
#include "contracts/ready_to_run.h"

enum { OPTION_SHORT };

enum { NEAR_AHEAD = 4, FAR_AHEAD = 8, CACHE_LINE_SIZE = 64 };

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

// What the answer says of a body, whichever address in it was asked about.
struct described_body {
    uint64_t start;
    const char *kind;
    const char *name;
    struct span identity; // the two ready-made parts of the full form
    struct span details;
    source_map lines;
};

struct lookup {
    uint64_t address;
    const struct described_body *body; // NULL if the address is in no method
    uint64_t funclet_start;
    uint32_t offset;
};

struct lookups {
    struct runtime *runtime;
    struct writer *out;
    bool is_short;
    VECTOR(struct lookup) all;
    struct arena arena;
};

static void lookups_deinit(struct lookups *lookups)
{
    vector_deinit(&lookups->all);
    arena_deinit(&lookups->arena);
}

static const struct column short_columns[] = {
    {"address", "Address", -ADDRESS_WIDTH},
    {"kind", "Kind", -11},
    {"start", "Start", -ADDRESS_WIDTH},
    {"offset", "Offset", 7},
    {"method", "Method", 0},
    {0},
};

// `start` is zero where unknown.
static void put_place(struct writer *out, const char *kind, uint64_t start, uint64_t offset)
{
    out_string(out, "kind", "Kind", kind);
    out_address_or_null(out, "start", "Code Start", start);
    if (start)
        out_hex_number(out, "offset", "Offset", offset);
    else
        out_null(out, "offset");
}

static struct error *put_heap(const struct lookups *lookups, const struct range_section *section)
{
    uint64_t heap = 0;
    if (section->heap_node)
        TRY(out_tolerate(lookups->out, code_heap_of_section(lookups->runtime, section, &heap)));
    out_address_or_null(lookups->out, "heap", "Code Heap", heap);
    return NULL;
}

static struct error *put_details(const struct lookups *lookups, const struct method_view *method,
                                 const struct code_block *body)
{
    struct writer *out = lookups->out;
    const char *tier;
    TRY(method_view_tier(method, body, &tier));
    out_hex_number(out, "size", "Size", body->size);
    if (body->cold_size) {
        out_address(out, "cold_start", "Cold Start", body->cold_start);
        out_hex_number(out, "cold_size", "Cold Size", body->cold_size);
    }
    out_string(out, "tier", "Tier", tier);
    TRY(put_heap(lookups, &body->section));
    return method_view_put_versions(method, body->start);
}

static struct error *describe_body(struct lookups *lookups, const struct code_block *block,
                                   const struct described_body **result)
{
    struct writer *out = lookups->out;
    struct method_view method;
    TRY(method_view_open(lookups->runtime, out, block->method_desc, &method));
    struct described_body body = {block->start, method_view_kind(&method, block), method.name};
    if (!lookups->is_short) {
        size_t mark = out_mark(out);
        TRY(method_view_put_identity(&method));
        TRY(out_take_back(out, mark, &lookups->arena, &body.identity));
        TRY(put_details(lookups, &method, block));
        TRY(out_take_back(out, mark, &lookups->arena, &body.details));
        CLEANUP(vector_deinit) source_map lines = {0};
        if (method.is_readable)
            TRY(out_tolerate(out, source_map_read(lookups->runtime, block, &method.method, &lines)));
        body.lines.count = lines.count;
        body.lines.items =
            lines.count ? arena_copy(&lookups->arena, lines.items, lines.count * sizeof *lines.items) : NULL;
        if (lines.count && !body.lines.items)
            return error_no_memory();
    }
    *result = arena_copy(&lookups->arena, &body, sizeof body);
    return *result ? NULL : error_no_memory();
}

// Goes by address, so that each body is described once and the target's memory is read in its order.
static struct error *find_bodies(struct lookups *lookups)
{
    struct place {
        uint64_t address;
        struct lookup *lookup;
    };
    CLEANUP(vector_deinit) VECTOR(struct place) sorted = {0};
    vector_foreach (lookup, &lookups->all)
        TRY(vector_push(&sorted, (struct place){lookup->address, lookup}));
    vector_sort(&sorted);
    const struct described_body *body = NULL;
    vector_foreach (place, &sorted) {
        __builtin_prefetch(place->lookup, 1);
        // put_other meets a failure again, and reports it.
        struct code_block block;
        struct error *error = code_block_find(lookups->runtime, place->address, &block);
        if (error || block.kind != BLOCK_METHOD) {
            TRY(error_unless_fatal(error));
            continue;
        }
        if (!body || body->start != block.start)
            TRY(describe_body(lookups, &block, &body));
        *place->lookup = (struct lookup){place->address, body, block.funclet_start, block.offset};
    }
    return NULL;
}

static void put_method(const struct lookups *lookups, const struct lookup *lookup)
{
    struct writer *out = lookups->out;
    const struct described_body *body = lookup->body;
    out_repeat(out, body->identity);
    put_place(out, body->kind, body->start, lookup->offset);
    if (lookups->is_short)
        out_string(out, "method", NULL, body->name);
    else if (lookup->funclet_start)
        out_address(out, "funclet_start", "Funclet Start", lookup->funclet_start);
    out_repeat(out, body->details);
    const struct source_place *place = vector_floor(&body->lines, lookup->offset);
    if (place && place->file) {
        source_place_put(out, place);
        out_line(out, "Source file:          %s @ %u", place->file, place->line);
    } else if (!lookups->is_short) {
        source_place_put(out, &(struct source_place){0});
    }
}

// A composite image holds the code of many modules, and its range names just one of them.
static struct error *name_image(struct runtime *runtime, uint64_t module, const char **name)
{
    bool is_composite;
    TRY(ready_to_run_is_composite(runtime, module, &is_composite));
    return is_composite ? NULL : module_name(runtime, module, name);
}

// The code heap, image or mapping around an address that is in no method.
static struct error *put_surroundings(const struct lookups *lookups, const struct code_site *site,
                                      bool has_method)
{
    struct writer *out = lookups->out;
    TRY(put_heap(lookups, &site->block.section));
    if (site->block.section.module && !has_method) {
        const char *module = NULL;
        TRY(out_tolerate(out, name_image(lookups->runtime, site->block.section.module, &module)));
        out_string(out, "module", "Module Name", module);
    }
    if (site->kind == SITE_NATIVE)
        out_string(out, "mapping", "Mapping", site->mapping->path[0] ? site->mapping->path : NULL);
    if (site->kind == SITE_UNMAPPED && target_about(lookups->runtime->target)->core_path)
        out_line(out, "This is not managed code. It was not mapped, or the dump leaves it out.");
    else if (site_names[site->kind].meaning)
        out_line(out, "%s", site_names[site->kind].meaning);
    return NULL;
}

static struct error *put_other(const struct lookups *lookups, uint64_t address)
{
    struct writer *out = lookups->out;
    struct code_site site;
    TRY(out_tolerate(out, code_site_find(lookups->runtime, address, &site)));
    const struct stub *stub = &site.stub;
    struct method_view method = {0};
    if (stub->method_desc)
        TRY(method_view_open(lookups->runtime, out, stub->method_desc, &method));
    put_place(out, site_names[site.kind].name, stub->start, address - stub->start);
    if (lookups->is_short || !method.name)
        out_string(out, "method", NULL, method.name);
    if (lookups->is_short)
        return NULL;
    if (stub->size)
        out_hex_number(out, "size", "Size", stub->size);
    if (site.kind == SITE_STUB)
        out_string(out, "stub", "Stub", stub_kind_name(stub->kind));
    TRY(put_surroundings(lookups, &site, method.name));
    if (!method.name)
        return NULL;
    const struct code_version *current = method_view_current(&method);
    TRY(method_view_put_identity(&method));
    return method_view_put_versions(&method, current ? current->code : 0);
}

// Inlined by force, since gcc drops a call that only prefetches.
__attribute__((always_inline)) static inline void prefetch_span(struct span bytes)
{
    for (size_t offset = 0; offset < bytes.size; offset += CACHE_LINE_SIZE)
        __builtin_prefetch(bytes.data + offset);
}

// The answer goes in the user's order, all over the descriptions, and would wait for the memory of each.
__attribute__((always_inline)) static inline void prefetch_descriptions(const struct lookup *next,
                                                                        size_t count)
{
    const struct described_body *near = NEAR_AHEAD < count ? next[NEAR_AHEAD].body : NULL;
    const struct described_body *far = FAR_AHEAD < count ? next[FAR_AHEAD].body : NULL;
    if (far)
        prefetch_span((struct span){(const uint8_t *)far, sizeof *far});
    if (!near)
        return;
    prefetch_span(near->identity);
    prefetch_span(near->details);
    __builtin_prefetch(near->lines.count ? (const void *)near->lines.items : near->name);
}

static struct error *put_results(const struct lookups *lookups)
{
    struct writer *out = lookups->out;
    if (lookups->is_short)
        out_begin_table(out, "results", short_columns);
    else
        out_begin_array(out, "results");
    vector_foreach (lookup, &lookups->all) {
        prefetch_descriptions(lookup, (size_t)(lookups->all.items + lookups->all.count - lookup));
        if (!lookups->is_short && lookup != lookups->all.items)
            out_blank_line(out);
        out_begin_row(out);
        out_address(out, "address", "Address", lookup->address);
        if (lookup->body)
            put_method(lookups, lookup);
        else
            TRY(put_other(lookups, lookup->address));
        out_end(out);
        TRY(out_stream(out));
    }
    out_end(out);
    return NULL;
}

static struct error *collect_addresses(struct invocation *call, address_list *addresses)
{
    vector_foreach (operand, &call->operands) {
        if (strcmp(*operand, "-") == 0 && call->operands.count > 1)
            return error_new(
                ERROR_USAGE,
                "- reads standard input, and must stand alone. Write a subtraction without spaces: $pc-8");
        if (strcmp(*operand, "-") == 0)
            return addresses_read_input(call->session, addresses);
        uint64_t address;
        TRY(address_parse(call->session, *operand, &address));
        TRY(vector_push(addresses, address));
    }
    return NULL;
}

static struct error *run_ip2md(struct invocation *call)
{
    CLEANUP(vector_deinit) address_list addresses = {0};
    CLEANUP(lookups_deinit)
    struct lookups lookups = {.out = call->out, .is_short = call->option_values[OPTION_SHORT]};
    TRY(collect_addresses(call, &addresses));
    TRY(invocation_runtime(call, &lookups.runtime));
    TRY(feature_require(lookups.runtime, FEATURE_CODE_LOOKUP));
    vector_foreach (address, &addresses)
        TRY(vector_push(&lookups.all, (struct lookup){*address}));
    TRY(find_bodies(&lookups));
    return put_results(&lookups);
}

const struct command ip2md_command = {
    .name = "ip2md",
    .spelling = "IP2MD",
    .operands = "ADDR... | -",
    .min_operands = 1,
    .max_operands = ANY_NUMBER,
    .summary = "Name the managed method or stub at a code address",
    .description = "Shows the method, the body that holds the address with its tier, the\n"
                   "method's other versions, and the source line. A stub is named as one, with its\n"
                   "method where the runtime records that. Other addresses get a plain answer.\n"
                   "With -, hexadecimal addresses are read from standard input.",
    .options = {[OPTION_SHORT] = {"short", "one line for each address"}},
    .examples = {"ip2md $pc", "ip2md 7f12a4c01040 0x7f12a4c01b38", "ip2md -short --json -"},
    .run = run_ip2md,
};
