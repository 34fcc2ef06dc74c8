#include "analysis/display_name.h"
#include "base/cleanup.h"
#include "commands/address.h"
#include "commands/frame_output.h"
#include "commands/method_output.h"
#include "commands/region_output.h"
#include "contracts/handles.h"
#include "heap/heap_walk.h"
#include "memory/data_symbol.h"
#include "memory/field_at.h"

#include <inttypes.h>

// Each put_ function below leaves the answer alone unless its kind of thing is at the address.
struct query {
    struct runtime *runtime;
    struct writer *out;
    uint64_t address;
    const struct region *region; // NULL if it is in none
    bool is_answered;
};

// `start` is zero where unknown.
static void put_kind(struct query *query, const char *kind, uint64_t start, uint64_t offset)
{
    query->is_answered = true;
    out_string(query->out, "kind", "Kind", kind);
    out_address_or_null(query->out, "start", "Start", start);
    if (start)
        out_hex_number(query->out, "offset", "Offset", offset);
    else
        out_null(query->out, "offset");
}

static struct error *put_type(const struct query *query, uint64_t method_table)
{
    const char *name = NULL;
    TRY(out_tolerate(query->out, type_display_name(query->runtime, method_table, &name)));
    out_string(query->out, "type", "Type", name);
    out_address(query->out, "mt", "MethodTable", method_table);
    return NULL;
}

static struct error *put_body(const struct query *query, const struct method_view *method,
                              const struct code_block *body)
{
    const char *tier;
    struct source_place place = {0};
    TRY(method_view_tier(method, body, &tier));
    out_string(query->out, "tier", "Tier", tier);
    TRY(out_tolerate(query->out, source_place_find(query->runtime, body, &place)));
    source_place_put(query->out, &place);
    if (place.file)
        out_line(query->out, "Source file:          %s @ %u", place.file, place.line);
    return NULL;
}

static struct error *put_code(struct query *query)
{
    struct code_site site;
    TRY(out_tolerate(query->out, code_site_find(query->runtime, query->address, &site)));
    if (site.kind == SITE_METHOD) {
        put_kind(query, "method", site.block.start, site.block.offset);
    } else if (site.kind == SITE_STUB) {
        put_kind(query, "stub", site.stub.start, query->address - site.stub.start);
        out_string(query->out, "stub", "Stub", stub_kind_name(site.stub.kind));
    }
    if (!code_site_method(&site))
        return NULL;
    struct method_view method;
    TRY(method_view_open(query->runtime, query->out, code_site_method(&site), &method));
    TRY(method_view_put_identity(&method));
    return site.kind == SITE_METHOD ? put_body(query, &method, &site.block) : NULL;
}

// An object's size counts the header word before it, and not the next one's.
static struct error *find_object(const struct query *query, struct heap_object *object)
{
    const struct gc_heap *heap;
    TRY(gc_heap_read(query->runtime, &heap));
    if (heap->is_collecting)
        return error_new(ERROR_NOT_READY, "a GC is in progress, so objects cannot be told");
    CLEANUP(walk_report_deinit) struct walk_report report = {0};
    uint64_t shifted = query->address + OBJECT_WORD;
    if (gc_heap_range_of(heap, shifted))
        TRY(heap_object_at(query->runtime, heap, shifted, object, &report));
    if (!object->type && report.skipped_bytes)
        return error_new(ERROR_BAD_DATA, "the heap is damaged or missing near this address. See verifyheap");
    return NULL;
}

static struct error *put_object(struct query *query)
{
    struct heap_object object = {0};
    TRY(find_object(query, &object));
    if (!object.type)
        return NULL;
    bool is_header = query->address < object.address;
    uint64_t start = is_header ? object.address - OBJECT_WORD : object.address;
    const char *kind = object.type->is_free ? "free" : is_header ? "object-header" : "object";
    put_kind(query, kind, start, query->address - start);
    out_number(query->out, "size", "Size", object.size);
    if (object.type->is_free)
        return NULL;
    out_address(query->out, "object", is_header ? "Object" : NULL, object.address);
    TRY(put_type(query, object.type->method_table));
    CLEANUP(text_deinit) struct text path = {0};
    if (!is_header)
        TRY(out_tolerate(query->out,
                         field_at_append(query->runtime, &object, query->address - start, &path)));
    out_string(query->out, "field", "Field", path.length ? text_string(&path) : NULL);
    return NULL;
}

static struct error *put_handle(struct query *query)
{
    CLEANUP(vector_deinit) gc_handle_list handles = {0};
    CLEANUP(error_cleanup) struct error *cut = handles_list(query->runtime, &handles);
    vector_foreach (handle, &handles) {
        if (query->address - handle->address >= OBJECT_WORD)
            continue;
        put_kind(query, "handle", handle->address, query->address - handle->address);
        out_string(query->out, "handle_kind", "Handle Type", handle_kind_name(handle->kind));
        out_address(query->out, "object", "Object", handle->object);
        struct heap_object object;
        TRY(heap_object_read(query->runtime, handle->object, &object));
        return put_type(query, object.type->method_table);
    }
    return TAKE(cut);
}

static struct error *put_method_table(struct query *query)
{
    struct method_table table;
    struct error *error = method_table_read(query->runtime, query->address, &table);
    if (error)
        return error_unless_fatal(error);
    put_kind(query, "method-table", query->address, 0);
    return put_type(query, query->address);
}

static struct error *put_method_desc(struct query *query)
{
    struct method_desc method;
    struct error *error = method_desc_verify(query->runtime, query->address, &method);
    if (error || method.is_vacant)
        return error_unless_fatal(error);
    put_kind(query, "method-desc", query->address, 0);
    struct method_view view;
    TRY(method_view_open(query->runtime, query->out, query->address, &view));
    return method_view_put_identity(&view);
}

// A frame reaches from its stack pointer to its caller's. A signal handler's caller can be on another stack.
static const struct stack_frame *frame_holding(const struct query *query, const struct stack *stack)
{
    const struct stack_frame *callee = NULL;
    vector_foreach (frame, &stack->frames) {
        if (!frame->code)
            continue;
        if (callee && callee->sp >= query->region->start && callee->sp <= query->address &&
            query->address < frame->sp && frame->sp <= query->region->end)
            return callee;
        callee = frame;
    }
    return NULL;
}

static struct error *put_stack_frame(struct query *query)
{
    uint64_t os_id = query->region->use.thread;
    CLEANUP(vector_deinit) managed_thread_list threads = {0};
    CLEANUP(stack_deinit) struct stack stack = {0};
    TRY(out_tolerate(query->out, managed_threads_list(query->runtime, &threads)));
    TRY(stack_walk(query->runtime, os_id, managed_thread_find(&threads, os_id), WALK_NATIVE, &stack));
    const struct stack_frame *frame = frame_holding(query, &stack);
    // Where frames are missing, the distance to the next one is not all this one's.
    if (stack.failure && (!frame || !frame_is_managed(frame)))
        return error_context(error_copy(stack.failure), "the frame cannot be told");
    if (!frame)
        return NULL;
    struct frame_view view;
    TRY(frame_view_open(query->runtime, query->out, frame, &view));
    put_kind(query, "stack-frame", frame->sp, query->address - frame->sp);
    out_number(query->out, "os_id", NULL, os_id);
    frames_put_heading(query->out);
    out_begin_object(query->out, "frame");
    TRY(frame_put(query->out, frame, &view, (struct frame_style){0}));
    out_end(query->out);
    return NULL;
}

static struct error *put_symbol(struct query *query)
{
    const struct region_use *image = &query->region->use;
    struct native_library *library;
    const char *name = NULL;
    uint64_t start = 0;
    CLEANUP(text_deinit) struct text variable = {0};
    TRY(native_library_find(query->runtime->libraries, query->address, &library));
    if (library)
        TRY(native_library_symbol(library, query->address, &name, &start));
    if (!name)
        TRY(data_symbol_find(query->runtime, image, query->address, &variable, &start));
    if (!name && !variable.length)
        return NULL;
    put_kind(query, "native-symbol", start, query->address - start);
    out_string(query->out, "symbol", "Symbol", name ? name : text_string(&variable));
    out_string(query->out, "module", "Module Name", path_base_name(image->name));
    return NULL;
}

static struct error *put_contents(struct query *query)
{
    if (!query->region || query->region->view_of)
        return NULL;
    enum region_kind kind = query->region->use.kind;
    if (kind == REGION_GC_HEAP)
        return put_object(query);
    if (kind == REGION_HANDLE_TABLE)
        return put_handle(query);
    if (kind == REGION_THREAD_STACK)
        return put_stack_frame(query);
    if (kind == REGION_NATIVE_IMAGE)
        return put_symbol(query);
    // What is `other` can be a part of the runtime's that could not be listed.
    if (kind == REGION_CODE_HEAP || kind == REGION_STUBS || kind == REGION_MANAGED_IMAGE ||
        kind == REGION_OTHER)
        TRY(put_code(query));
    if (kind != REGION_LOADER_HEAP && kind != REGION_OTHER)
        return NULL;
    if (!query->is_answered)
        TRY(put_method_table(query));
    return query->is_answered ? NULL : put_method_desc(query);
}

static struct error *put_region(const struct query *query)
{
    struct writer *out = query->out;
    const struct region *region = query->region;
    if (!region) {
        out_null(out, "region");
        out_line(out, "%s",
                 target_about(query->runtime->target)->core_path
                     ? "Nothing was mapped here, or the dump leaves it out."
                     : "Nothing is mapped here.");
        return NULL;
    }
    out_begin_object(out, "region");
    region_put_members(out, region);
    out_end(out);
    CLEANUP(text_deinit) struct text details = {0};
    region_details_append(region, &details);
    out_line(out, "Region:               %016" PRIx64 "-%016" PRIx64 " %s%s%s", region->start, region->end,
             region_kind_name(region->use.kind), details.length ? " " : "", text_string(&details));
    return text_error(&details);
}

static struct error *put_result(struct query *query)
{
    out_begin_object(query->out, NULL);
    out_address(query->out, "address", "Address", query->address);
    TRY(out_tolerate(query->out, put_contents(query)));
    uint64_t start = query->region ? query->region->start : 0;
    if (!query->is_answered)
        put_kind(query, query->region ? "region" : "unmapped", start, query->address - start);
    TRY(put_region(query));
    out_end(query->out);
    return out_stream(query->out);
}

static struct error *run_clraddr(struct invocation *call)
{
    CLEANUP(vector_deinit) address_list addresses = {0};
    vector_foreach (operand, &call->operands) {
        uint64_t address;
        TRY(address_parse(call->session, *operand, &address));
        TRY(vector_push(&addresses, address));
    }
    struct runtime *runtime;
    CLEANUP(memory_map_deinit) struct memory_map map = {0};
    TRY(invocation_runtime(call, &runtime));
    TRY(memory_map_read(runtime, false, &map));
    bool is_in_doubt = false;
    out_begin_array(call->out, "results");
    vector_foreach (address, &addresses) {
        struct query query = {runtime, call->out, *address, memory_map_find(&map, *address)};
        if (address != addresses.items)
            out_blank_line(call->out);
        TRY(put_result(&query));
        is_in_doubt |= !query.region || query.region->use.kind == REGION_OTHER ||
                       query.region->use.generation == GENERATION_NONE;
    }
    out_end(call->out);
    return is_in_doubt ? memory_map_put_warnings(call->out, &map) : NULL;
}

const struct command clraddr_command = {
    .name = "clraddr",
    .spelling = "ClrAddr",
    .operands = "ADDR...",
    .min_operands = 1,
    .max_operands = ANY_NUMBER,
    .summary = "Say what is at an address",
    .description = "Names the method, stub, object and field, MethodTable, MethodDesc, handle,\n"
                   "stack frame or native symbol at each address, and the region that holds it.",
    .examples = {"clraddr $pc", "clraddr $rsp+8 7f12a4c01040"},
    .run = run_clraddr,
};
