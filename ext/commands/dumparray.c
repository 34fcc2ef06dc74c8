#include "base/cleanup.h"
#include "commands/object_operand.h"
#include "commands/object_output.h"

#include <inttypes.h>

enum { OPTION_START, OPTION_LENGTH, OPTION_DETAILS, OPTION_NO_FIELDS };
enum { DETAILS_INDENT = 4 };

struct listing {
    struct value_printer printer;
    bool has_details;
    struct object_style style; // of the details
};

static void listing_deinit(struct listing *listing)
{
    value_printer_deinit(&listing->printer);
}

static struct error *put_element(void *context, const char *index, struct value_view *view)
{
    struct listing *listing = context;
    struct value_printer *printer = &listing->printer;
    const struct value *value = &view->stored;
    CLEANUP(text_deinit) struct text line = {0};
    // SOS gives each dimension its own brackets.
    for (; *index; index++)
        text_append_bytes(&line, *index == ',' ? "][" : index, *index == ',' ? 2 : 1);
    text_append_char(&line, ' ');
    if (value->object || value->data)
        text_printf(&line, "%016" PRIx64 " = ", value->object ? value->object : value->data);
    TRY(value_view_append(view, false, &line));
    printer_line(printer, "%s", text_string(&line));
    if (!listing->has_details || view->state != VIEW_READ || value->kind == VALUE_NULL)
        return value_put(printer, view, 0);
    printer->indent += DETAILS_INDENT;
    printer->level++;
    printer->inner_count = 0;
    TRY(object_put(printer, view, &listing->style));
    printer->level--;
    printer->indent -= DETAILS_INDENT;
    return NULL;
}

static struct error *run_dumparray(struct invocation *call)
{
    const char *const *options = call->option_values;
    struct window window = {0, UINT64_MAX};
    struct object_operand operand;
    if (options[OPTION_NO_FIELDS] && !options[OPTION_DETAILS])
        return error_new(ERROR_USAGE, "only -details shows fields. Add it, or leave -nofields out");
    TRY(window_parse(options[OPTION_START], options[OPTION_LENGTH], &window));
    TRY(object_operand_read(call, &operand));
    const struct value *array = &operand.value;
    if (array->kind != VALUE_ARRAY)
        return error_new(ERROR_NOT_FOUND,
                         "%s is %s%s, not an array. dumpobj shows any value, and the items of collections",
                         call->operands.items[0], array->kind == VALUE_NULL ? "" : "a ",
                         array->kind == VALUE_NULL ? "null" : array->type->name);
    struct array_shape shape;
    TRY(array_shape_read(operand.runtime, array->object, &shape));
    if (window.start && window.start >= shape.count)
        return error_new(ERROR_USAGE, "-start is beyond the array's %u elements. It counts from 0",
                         shape.count);
    CLEANUP(listing_deinit)
    struct listing listing = {{operand.runtime, call->out},
                              options[OPTION_DETAILS] != NULL,
                              {options[OPTION_NO_FIELDS] != NULL, 1, {0, INNER_ITEMS}}};
    VALUE_VIEW(view, operand.runtime, call->out);
    TRY(value_view_open(&view, array, window));
    TRY(object_heading_put(&listing.printer, &view));
    out_address(call->out, "element_mt", NULL, array->type->inner->handle);
    out_line(call->out, "Element Methodtable: %016" PRIx64, array->type->inner->handle);
    return items_put(&listing.printer, &view, &(struct item_style){window, 0, put_element, &listing});
}

const struct command dumparray_command = {
    .name = "dumparray",
    .spelling = "DumpArray",
    .operands = "OBJECT",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "List the elements of an array",
    .description = "OBJECT is as for dumpobj. Positions count from 0 through all dimensions, the\n"
                   "last of them first, whatever the lower bounds are.",
    .options =
        {
            [OPTION_START] = {"start", "from this position on", .value_name = "N"},
            [OPTION_LENGTH] = {"length", "this many elements", .value_name = "N"},
            [OPTION_DETAILS] = {"details", "each as dumpobj or dumpvc shows it"},
            [OPTION_NO_FIELDS] = {"nofields", "those details without the tables of fields"},
        },
    .examples = {"dumparray 7f12a4c01040",
                 "dumparray -start 100 -length 5 -details Shop.Cache.Items._entries"},
    .run = run_dumparray,
};
