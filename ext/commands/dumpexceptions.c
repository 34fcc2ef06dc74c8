#include "analysis/display_name.h"
#include "base/cleanup.h"
#include "commands/frame_output.h"
#include "commands/graph_output.h"
#include "contracts/exception.h"
#include "contracts/feature_checks.h"
#include "contracts/reader.h"

#include <inttypes.h>

enum { OPTION_TYPE, OPTION_GENERATION, OPTION_LIVE, OPTION_DEAD };
enum type_choice { TYPE_NOT_SEEN, TYPE_WANTED, TYPE_UNWANTED };

struct listing {
    struct heap_view view;
    const char *type_part;
    struct object_filter filter;
    uint64_t base_class;
    VECTOR(uint8_t) choices; // by the type's index
    address_list found;
};

static void listing_deinit(struct listing *listing)
{
    heap_view_deinit(&listing->view);
    vector_deinit(&listing->choices);
    vector_deinit(&listing->found);
}

static struct error *judge(struct listing *listing, const struct object_type *type)
{
    const char *name = "";
    bool is_exception = false;
    while (listing->choices.count <= type->index)
        TRY(vector_push(&listing->choices, TYPE_NOT_SEEN));
    if (!type->is_free)
        TRY(out_tolerate(listing->view.out,
                         method_table_derives_from(listing->view.runtime, type->method_table,
                                                   listing->base_class, &is_exception)));
    if (is_exception)
        TRY(heap_view_type_name(&listing->view, type, &name));
    listing->choices.items[type->index] =
        is_exception && strstr(name, listing->type_part) ? TYPE_WANTED : TYPE_UNWANTED;
    return NULL;
}

static struct error *collect(void *context, unsigned walker, const struct heap_range *range,
                             const struct heap_object *objects, size_t count)
{
    (void)walker;
    struct listing *listing = context;
    for (const struct heap_object *object = objects; object < objects + count; object++) {
        uint32_t index = object->type->index;
        if (index >= listing->choices.count || listing->choices.items[index] == TYPE_NOT_SEEN)
            TRY(judge(listing, object->type));
        if (listing->choices.items[index] == TYPE_WANTED && filter_accepts(&listing->filter, range, object))
            TRY(vector_push(&listing->found, object->address));
    }
    return NULL;
}

static struct error *put_top_frame(struct runtime *runtime, struct writer *out,
                                   const struct exception *exception)
{
    CLEANUP(vector_deinit) trace_element_list trace = {0};
    struct frame_view frame = {0};
    TRY(out_tolerate(out, exception_trace(runtime, exception, &trace)));
    if (trace.count)
        TRY(frame_view_open_traced(runtime, out, trace.items->ip, trace.items->method_desc, &frame));
    out_string(out, "method", NULL, frame.method);
    source_place_put(out, &frame.place);
    if (frame.method && frame.place.file)
        out_line(out, "        StackFrame: %s [%s @ %u]", frame.method, frame.place.file, frame.place.line);
    else if (frame.method)
        out_line(out, "        StackFrame: %s", frame.method);
    return NULL;
}

static struct error *put_exception(struct runtime *runtime, struct writer *out, uint64_t address)
{
    struct exception exception;
    const char *type;
    const char *message = NULL;
    struct error *error = exception_read(runtime, address, &exception);
    if (error)
        return out_tolerate(out, error);
    TRY(out_tolerate(out, type_display_name(runtime, exception.method_table, &type)));
    TRY(out_tolerate(out, object_string(runtime, exception.message, MAX_STRING_LENGTH, &message)));
    out_begin_object(out, NULL);
    out_address(out, "address", NULL, address);
    out_address(out, "mt", NULL, exception.method_table);
    out_string(out, "type", NULL, type);
    out_string(out, "message", NULL, message);
    out_line(out, "%016" PRIx64 " %016" PRIx64 " %s", address, exception.method_table, type);
    out_line(out, "        Message: %s", message ? message : exception.message ? "<unreadable>" : "<null>");
    TRY(put_top_frame(runtime, out, &exception));
    out_end(out);
    return out_stream(out);
}

static struct error *run_dumpexceptions(struct invocation *call)
{
    const char *const *options = call->option_values;
    CLEANUP(listing_deinit)
    struct listing listing = {.type_part = options[OPTION_TYPE] ? options[OPTION_TYPE] : ""};
    struct heap_view *view = &listing.view;
    struct writer *out = call->out;
    enum liveness liveness;
    struct object_set chosen;
    TRY(liveness_parse(options[OPTION_LIVE], options[OPTION_DEAD], &liveness));
    if (options[OPTION_GENERATION])
        TRY(generation_parse(options[OPTION_GENERATION], &listing.filter.skipped_generations));
    TRY(heap_view_open(call, view));
    TRY(heap_view_choose(view, liveness, &chosen, &listing.filter.only));
    TRY(feature_require(view->runtime, FEATURE_EXCEPTIONS));
    READER(in, view->runtime);
    listing.base_class = read_variable(&in, Global_ExceptionMethodTable);
    TRY(reader_finish(&in));
    TRY(heap_walk(view->runtime, view->heap, &(struct heap_visitor){collect, &listing, false, 0, UINT64_MAX},
                  &view->report));
    out_heading(out, "%16s %16s Name", "Address", "MethodTable");
    out_begin_array(out, "exceptions");
    vector_foreach (address, &listing.found)
        TRY(put_exception(view->runtime, out, *address));
    out_end(out);
    out_number(out, "count", NULL, listing.found.count);
    out_blank_line(out);
    out_line(out, "    Total: %zu objects", listing.found.count);
    return heap_view_put_skipped(view);
}

const struct command dumpexceptions_command = {
    .name = "dumpexceptions",
    .spelling = "DumpExceptions",
    .summary = "List the exception objects on the GC heap",
    .description = "Shows each with its message and the method that threw it; pe shows the rest.\n"
                   "Those that were caught long ago count until the GC has removed them. The runtime\n"
                   "makes a few in advance, for running out of memory or stack.",
    .options =
        {
            [OPTION_TYPE] = {"type", "types whose names have this in them", .value_name = "TEXT"},
            [OPTION_GENERATION] = {"gen", "one of gen0, gen1, gen2, loh, poh and foh", .value_name = "NAME"},
            [OPTION_LIVE] = {"live", "those that a root reaches"},
            [OPTION_DEAD] = {"dead", "those that none does"},
        },
    .examples = {"dumpexceptions", "dumpexceptions -type Timeout"},
    .run = run_dumpexceptions,
};
