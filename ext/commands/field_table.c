#include "commands/field_table.h"

#include "analysis/value_text.h"
#include "base/cleanup.h"

#include <inttypes.h>

enum { MIN_TYPE_WIDTH = 20, MAX_TYPE_WIDTH = 36 };

struct table_view {
    struct value_printer *printer;
    const struct value *instance;
    unsigned depth;
    int type_width;
};

// The column has no spaces, so that scripts can split rows. A long name loses its namespaces, then its end.
static void append_type_cell(const struct exact_type *type, struct text *cell)
{
    const char *name = type ? type->name : "<unknown>";
    bool is_long = strlen(name) > MAX_TYPE_WIDTH;
    for (size_t word = cell->length; *name; name++) {
        if (is_long && *name == '.')
            cell->length = word;
        else if (*name != ' ')
            text_append_char(cell, *name);
        word = strchr("<,(", *name) ? cell->length : word;
    }
    if (cell->length > MAX_TYPE_WIDTH) {
        cell->length = MAX_TYPE_WIDTH - strlen("...");
        while ((cell->data[cell->length] & 0xc0) == 0x80 && cell->length) // inside a character
            cell->length--;
        text_append(cell, "...");
    }
}

// As SOS has it: a number, or an address for dumpobj or dumpvc.
static void append_value_cell(const struct value_view *view, struct text *cell)
{
    const struct value *value = &view->stored;
    if (value->object || view->state != VIEW_READ)
        text_printf(cell, value->object ? "%016" PRIx64 : "-", value->object);
    else if (value->kind == VALUE_NULL || value->kind == VALUE_STRUCT)
        text_printf(cell, "%016" PRIx64, value->data);
    else if (view->scalar == SCALAR_POINTER)
        text_printf(cell, "%016" PRIx64, value->bits);
    else if (value->storage == ELEMENT_CHAR || value->storage == ELEMENT_BOOLEAN)
        text_printf(cell, "%" PRIx64, value->bits);
    else
        primitive_append(value->storage, value->bits, cell);
}

// What follows the name, unless the row says it all already.
static struct error *append_meaning(const struct value_view *view, const struct exact_type *declared,
                                    struct text *text)
{
    const struct value *value = &view->stored;
    bool is_number =
        view->scalar == SCALAR_INTEGER || view->scalar == SCALAR_REAL || view->scalar == SCALAR_POINTER;
    bool is_as_declared = value->kind == VALUE_CLASS && value->type == declared && !view->collection.kind &&
                          !view->has_characters;
    if (view->state == VIEW_READ && (value->kind == VALUE_NULL || is_as_declared ||
                                     (is_number && !value->object && value->kind != VALUE_STRUCT)))
        return NULL;
    text_append(text, " = ");
    return value_view_append(view, false, text);
}

static const char *attribute_of(const struct field *field)
{
    return field->is_thread_static ? "TLstatic" : field->is_static ? "static" : "instance";
}

// `view` is NULL for a row without a value.
static struct error *put_row(const struct table_view *table, const struct member *member,
                             const struct value_view *view)
{
    struct writer *out = table->printer->out;
    const struct field *field = member->field;
    const struct exact_type *type = NULL;
    TRY(out_tolerate(out, member_type(table->printer->runtime, member, &type)));
    uint64_t method_table = !type ? 0 : type->handle ? type->handle : type->layout;
    // Offsets count from the address that is shown, which for an object is that of its MethodTable pointer.
    bool is_boxed = table->instance ? table->instance->object != 0 : true;
    uint64_t offset =
        field->offset + (!field->is_static && is_boxed ? table->printer->runtime->model.pointer_size : 0);
    bool is_value_type =
        field->storage == ELEMENT_VALUE_TYPE || primitive_size(field->storage, sizeof(uint64_t));
    member_names_put(out, member);
    out_string(out, "owner", NULL, member->owner->name);
    out_string(out, "declared_type", NULL, type ? type->name : NULL);
    out_address_or_null(out, "mt", NULL, method_table);
    out_token(out, "token", NULL, field->token);
    out_number(out, "offset", NULL, offset);
    out_bool(out, "value_type", NULL, is_value_type);
    out_string(out, "storage", NULL,
               field->is_thread_static ? "thread"
               : field->has_rva        ? "image"
                                       : attribute_of(field));
    CLEANUP(text_deinit) struct text type_cell = {0};
    CLEANUP(text_deinit) struct text value_cell = {0};
    CLEANUP(text_deinit) struct text meaning = {0};
    append_type_cell(type, &type_cell);
    if (view) {
        append_value_cell(view, &value_cell);
        TRY(append_meaning(view, type, &meaning));
    }
    printer_line(table->printer, "%016" PRIx64 " %08x %8" PRIx64 " %*s %4s %8s %16s %s%s", method_table,
                 field->token, offset, table->type_width, text_string(&type_cell),
                 is_value_type ? "Yes" : "No", attribute_of(field), text_string(&value_cell), member->name,
                 text_string(&meaning));
    TRY(text_error(&type_cell));
    return text_error(&value_cell);
}

static struct error *put_threads(const struct table_view *table, const struct member *member)
{
    struct value_printer *printer = table->printer;
    CLEANUP(vector_deinit) managed_thread_list threads = {0};
    TRY(out_tolerate(printer->out, managed_threads_list(printer->runtime, &threads)));
    printer_line(printer, "    Thread static values (Thread:Value)");
    out_begin_array(printer->out, "threads");
    vector_foreach (thread, &threads) {
        struct place place;
        VALUE_VIEW(view, printer->runtime, printer->out);
        CLEANUP(text_deinit) struct text line = {0};
        TRY(value_view_open_place(&view, &place, static_place(printer->runtime, member, thread, &place)));
        if (view.state == VIEW_UNALLOCATED)
            continue;
        append_value_cell(&view, &line);
        TRY(append_meaning(&view, member->type, &line));
        printer_line(printer, "        %" PRIx64 ":%s", thread->os_id, text_string(&line));
        out_begin_object(printer->out, NULL);
        out_number_or_null(printer->out, "os_id", thread->os_id);
        TRY(value_put(printer, &view, 0));
        out_end(printer->out);
    }
    out_end(printer->out);
    return NULL;
}

static struct error *put_field(const struct table_view *table, const struct member *member)
{
    struct value_printer *printer = table->printer;
    const struct field *field = member->field;
    if (field->is_thread_static || (!field->is_static && !table->instance)) {
        TRY(put_row(table, member, NULL));
        return field->is_thread_static ? put_threads(table, member) : NULL;
    }
    struct place place;
    VALUE_VIEW(view, printer->runtime, printer->out);
    TRY(value_view_open_place(&view, &place,
                              field->is_static
                                  ? static_place(printer->runtime, member, NULL, &place)
                                  : member_place(printer->runtime, table->instance, member, &place)));
    TRY(put_row(table, member, &view));
    return value_put(printer, &view, field->is_static && table->instance ? 0 : table->depth);
}

static struct error *measure_types(struct runtime *runtime, const struct type_members *members, int *width)
{
    CLEANUP(text_deinit) struct text cell = {0};
    *width = MIN_TYPE_WIDTH;
    vector_foreach (member, &members->all) {
        const struct exact_type *type = NULL;
        TRY(error_unless_fatal(member_type(runtime, member, &type)));
        cell.length = 0;
        append_type_cell(type, &cell);
        *width = MAX(*width, (int)cell.length);
    }
    return NULL;
}

struct error *field_table_put(struct value_printer *printer, const struct exact_type *type,
                              const struct value *instance, unsigned depth)
{
    const struct type_members *members = NULL;
    struct table_view table = {printer, instance, depth};
    // An array's type stands on System.Array, which has only statics.
    if (!type->rank)
        TRY(out_tolerate(printer->out, type_members(printer->runtime, type, &members)));
    out_begin_array(printer->out, "fields");
    if (members && members->all.count) {
        TRY(measure_types(printer->runtime, members, &table.type_width));
        printer_line(printer, "%16s %8s %8s %*s %4s %8s %16s Name", "MT", "Field", "Offset", table.type_width,
                     "Type", "VT", "Attr", "Value");
    } else {
        printer_line(printer, members || type->rank ? "None" : "<unreadable>");
    }
    for (size_t i = 0; members && i < members->all.count; i++) {
        out_begin_object(printer->out, NULL);
        TRY(put_field(&table, &members->all.items[i]));
        out_end(printer->out);
        TRY(out_stream(printer->out));
    }
    out_end(printer->out);
    return NULL;
}
