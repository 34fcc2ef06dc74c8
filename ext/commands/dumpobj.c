// dumpobj and dumpvc.
#include "base/cleanup.h"
#include "commands/address.h"
#include "commands/object_operand.h"
#include "commands/object_output.h"
#include "contracts/feature_checks.h"
#include "contracts/reader.h"
#include "heap/member_name.h"

#include <inttypes.h>

enum { OPTION_DEPTH, OPTION_START, OPTION_LENGTH, OPTION_NO_FIELDS, OPTION_REFERENCES };

#define SHARED_OPTIONS                                                                                       \
    [OPTION_DEPTH] = {"depth", "also what its references lead to, N objects deep", .value_name = "N"},       \
    [OPTION_START] = {"start", "items or characters from this position on", .value_name = "N"},              \
    [OPTION_LENGTH] = {"length", "this many items or characters", .value_name = "N"}

struct request {
    struct object_style style;
    struct window characters;
};

static struct error *parse(const struct invocation *call, struct request *request)
{
    const char *const *options = call->option_values;
    *request =
        (struct request){{options[OPTION_NO_FIELDS] != NULL, 1, {0, INNER_ITEMS}}, {0, MAX_STRING_LENGTH}};
    TRY(window_parse(options[OPTION_START], options[OPTION_LENGTH], &request->style.window));
    TRY(window_parse(options[OPTION_START], options[OPTION_LENGTH], &request->characters));
    return depth_parse(options[OPTION_DEPTH], &request->style.depth);
}

static struct error *show(struct runtime *runtime, struct writer *out, const struct value *value,
                          const struct request *request)
{
    CLEANUP(value_printer_deinit) struct value_printer printer = {runtime, out};
    VALUE_VIEW(view, runtime, out);
    TRY(value_view_open(&view, value, request->characters));
    return object_put(&printer, &view, &request->style);
}

struct reference_listing {
    struct runtime *runtime;
    struct writer *out;
    struct heap_object object;
};

static struct error *put_reference(void *context, uint64_t offset, uint64_t reference)
{
    const struct reference_listing *listing = context;
    struct writer *out = listing->out;
    CLEANUP(text_deinit) struct text path = {0};
    TRY(out_tolerate(out, member_name_append(listing->runtime, &listing->object, offset, &path)));
    out_begin_object(out, NULL);
    out_number(out, "offset", NULL, offset);
    out_address(out, "address", NULL, reference);
    out_string(out, "path", NULL, text_string(&path));
    out_end(out);
    out_line(out, "%8" PRIx64 " %016" PRIx64 " %s", offset, reference, text_string(&path));
    return out_stream(out);
}

static struct error *put_references(struct runtime *runtime, struct writer *out, uint64_t object)
{
    struct reference_listing listing = {runtime, out};
    TRY(heap_object_read(runtime, object, &listing.object));
    out_line(out, "GC Refs:");
    out_heading(out, "%8s %16s Path", "Offset", "Object");
    out_begin_array(out, "references");
    TRY(out_tolerate(out, object_references(runtime, &listing.object, put_reference, &listing)));
    out_end(out);
    return NULL;
}

static struct error *run_dumpobj(struct invocation *call)
{
    struct request request;
    struct object_operand operand;
    TRY(parse(call, &request));
    TRY(object_operand_read(call, &operand));
    bool wants_references = call->option_values[OPTION_REFERENCES];
    if (wants_references && !operand.value.object)
        return error_new(ERROR_USAGE, "-refs needs an object, and %s is none. Leave the flag out",
                         call->operands.items[0]);
    out_number(call->out, "interior_offset", NULL, operand.interior);
    if (operand.interior)
        out_line(call->out, "The address is 0x%" PRIx64 " bytes into this object:", operand.interior);
    TRY(show(operand.runtime, call->out, &operand.value, &request));
    return wants_references ? put_references(operand.runtime, call->out, operand.value.object) : NULL;
}

const struct command dumpobj_command = {
    .name = "dumpobj",
    .spelling = "DumpObj",
    .alias = "do",
    .operands = "OBJECT",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Show an object, with its fields and what they hold",
    .description = "OBJECT is an address in an object, or a static: Shop.Cache.Items. A path can\n"
                   "follow either, with fields, properties, indexes and keys. Strings, enums, dates\n"
                   "and collections are shown by their contents. In gdb and lldb plain 'do' stays\n"
                   "short for 'down', so write 'clr do' or 'dumpobj' there.",
    .options =
        {
            SHARED_OPTIONS,
            [OPTION_NO_FIELDS] = {"nofields", "without the table of fields"},
            [OPTION_REFERENCES] = {"refs", "also list the references that it holds"},
        },
    .examples = {"dumpobj 7f12a4c01040", "dumpobj 7f12a4c01040.Customer.Orders[3].Id",
                 "dumpobj -depth 3 Shop.Cache.Items[apples]"},
    .run = run_dumpobj,
};

static struct error *run_dumpvc(struct invocation *call)
{
    struct request request;
    struct runtime *runtime;
    uint64_t method_table;
    struct place place = {0};
    struct value value;
    TRY(parse(call, &request));
    TRY(address_parse(call->session, call->operands.items[0], &method_table));
    TRY(address_parse(call->session, call->operands.items[1], &place.address));
    TRY(invocation_runtime(call, &runtime));
    TRY(feature_require(runtime, FEATURE_FIELDS));
    struct method_table table;
    TRY(error_context(method_table_read(runtime, method_table, &table),
                      "dumpvc takes a MethodTable first, as in the MT column of dumpobj"));
    TRY(exact_type_of(runtime, method_table, &place.type));
    place.storage = place.type->storage;
    if (place.storage == ELEMENT_CLASS)
        return error_new(ERROR_NOT_FOUND, "%s is not a struct. dumpobj shows objects", place.type->name);
    if (table.is_open)
        return error_new(
            ERROR_NOT_FOUND,
            "%s has no generic arguments, so it has no layout. Give an instantiation's MethodTable",
            place.type->name);
    uint8_t first;
    TRY(target_read(runtime->target, place.address, &first, sizeof first));
    TRY(value_at(runtime, &place, &value));
    return show(runtime, call->out, &value, &request);
}

const struct command dumpvc_command = {
    .name = "dumpvc",
    .spelling = "DumpVC",
    .operands = "MT ADDR",
    .min_operands = 2,
    .max_operands = 2,
    .summary = "Show the struct at an address",
    .description = "MT and ADDR are in the MT and Value columns of dumpobj. Nothing at the address\n"
                   "says what is there, so any memory is shown as that type.",
    .options = {SHARED_OPTIONS},
    .examples = {"dumpvc 7f12a4d24e08 7f12a4c01050"},
    .run = run_dumpvc,
};
