#include "commands/value_output.h"

#include "base/cleanup.h"

#include <inttypes.h>

// Each level opens an array and an object, and the commands need a few of their own.
enum { MAX_LEVELS = (MAX_NESTING - 16) / 2, MAX_INNER_VALUES = 1000000, INDENT = 4 };

// The map holds pointers into this, by depth.
static char depth_marks[MAX_VALUE_DEPTH + 1];

void value_printer_deinit(struct value_printer *printer)
{
    map_deinit(&printer->shown);
}

void printer_line(const struct value_printer *printer, const char *format, ...)
{
    if (printer->out->json)
        return;
    CLEANUP(text_deinit) struct text line = {0};
    va_list arguments;
    va_start(arguments, format);
    text_vprintf(&line, format, arguments);
    va_end(arguments);
    printer->out->buffer.failed |= line.failed;
    out_line(printer->out, "%*s%s", printer->indent, "", text_string(&line));
}

void member_names_put(struct writer *out, const struct member *member)
{
    CLEANUP(text_deinit) struct text source_name = {0};
    member_source_name_append(member->name, &source_name);
    out->buffer.failed |= source_name.failed;
    out_string(out, "name", NULL, member->name);
    out_string(out, "source_name", NULL, text_string(&source_name));
}

static struct error *put_labelled(struct value_printer *printer, struct text *label, struct value_view *view,
                                  unsigned depth)
{
    text_append(label, " = ");
    TRY(value_view_append(view, true, label));
    printer_line(printer, "%s", text_string(label));
    return value_put(printer, view, depth);
}

static struct error *put_key(struct value_printer *printer, const struct collection_item *item,
                             unsigned depth, struct text *label)
{
    VALUE_VIEW(key, printer->runtime, printer->out);
    TRY(value_view_open_place(&key, &item->key, NULL));
    text_append_char(label, '[');
    TRY(value_view_append(&key, true, label));
    text_append_char(label, ']');
    if (!printer->out->json)
        return NULL;
    out_begin_object(printer->out, "key");
    TRY(value_put(printer, &key, depth));
    out_end(printer->out);
    return NULL;
}

static struct error *put_item(struct value_printer *printer, const struct value_view *whole,
                              const struct collection_item *item, const struct item_style *style)
{
    struct writer *out = printer->out;
    const struct collection *collection = &whole->collection;
    CLEANUP(text_deinit) struct text label = {0};
    out_begin_object(out, NULL);
    out_number(out, "position", NULL, item->position);
    if (collection_has_keys(collection)) {
        printer->level++;
        TRY(put_key(printer, item, style->depth, &label));
        printer->level--;
    } else if (whole->value.type->element == ELEMENT_ARRAY) {
        int64_t indexes[MAX_ARRAY_RANK];
        array_indexes(&collection->shape, (uint32_t)item->position, indexes);
        array_indexes_append(&collection->shape, (uint32_t)item->position, &label);
        out_begin_array(out, "indexes");
        for (uint32_t i = 0; i < collection->shape.rank; i++)
            out_signed(out, NULL, NULL, indexes[i]);
        out_end(out);
    } else {
        text_printf(&label, "[%" PRIu64 "]", item->position);
    }
    VALUE_VIEW(view, printer->runtime, out);
    TRY(value_view_open_place(&view, &item->value, NULL));
    TRY(style->print ? style->print(style->context, text_string(&label), &view)
                     : put_labelled(printer, &label, &view, style->depth));
    out_end(out);
    return out_stream(out);
}

struct error *items_put(struct value_printer *printer, struct value_view *view,
                        const struct item_style *style)
{
    struct collection *collection = &view->collection;
    uint64_t shown = 0;
    out_begin_array(printer->out, "items");
    struct error *error = collection_skip(collection, style->window.start);
    // At the end one more is asked for, which shows whether a hash table has more than it says.
    for (bool is_found = true;
         !error && is_found && (shown < style->window.length || collection->position == collection->count);) {
        struct collection_item item;
        error = collection_next(collection, &item, &is_found);
        if (!error && is_found)
            TRY(put_item(printer, view, &item, style));
        shown += !error && is_found;
    }
    out_end(printer->out);
    out_bool(printer->out, "cut", NULL, error || shown < collection->count);
    uint64_t left = collection->count - collection->position;
    if (error)
        printer_line(printer, "... the rest cannot be read");
    else if (left && (!printer->level || view->value.object))
        printer_line(
            printer,
            "... %" PRIu64 " more of %" PRIu64 ". For them%s add -start %" PRIu64 " -length %" PRIu64, left,
            collection->count, printer->level ? " give it to dumpobj, and" : "", collection->position, left);
    else if (left)
        printer_line(printer,
                     "... %" PRIu64 " more of %" PRIu64
                     ". For them give its path to dumpobj, and add -length %" PRIu64,
                     left, collection->count, collection->count);
    return out_tolerate(printer->out, error);
}

// Of a collection, only the fields that a derived class adds.
static struct error *put_fields(struct value_printer *printer, const struct value_view *whole, unsigned depth)
{
    const struct type_members *members = NULL;
    const struct type_members *hidden = &(struct type_members){0};
    const struct collection *collection = &whole->collection;
    if (collection->kind && collection->base == whole->value.type)
        return NULL;
    struct error *error = collection->kind ? type_members(printer->runtime, collection->base, &hidden) : NULL;
    error = error ? error : type_members(printer->runtime, whole->value.type, &members);
    if (error || !members)
        return out_tolerate(printer->out, error);
    out_begin_array(printer->out, "fields");
    for (size_t i = hidden->all.count; i < members->all.count; i++) {
        const struct member *member = &members->all.items[i];
        if (member->field->is_static)
            continue;
        struct place place;
        VALUE_VIEW(view, printer->runtime, printer->out);
        CLEANUP(text_deinit) struct text label = {0};
        TRY(value_view_open_place(&view, &place,
                                  member_place(printer->runtime, &whole->value, member, &place)));
        member_source_name_append(member->name, &label);
        out_begin_object(printer->out, NULL);
        member_names_put(printer->out, member);
        TRY(put_labelled(printer, &label, &view, depth));
        out_end(printer->out);
    }
    out_end(printer->out);
    return out_stream(printer->out);
}

static struct error *put_parts(struct value_printer *printer, struct value_view *view, unsigned depth)
{
    struct writer *out = printer->out;
    uint64_t object = view->value.object;
    const char *mark = object ? map_get(&printer->shown, object) : NULL;
    if (mark && mark >= &depth_marks[depth]) {
        out_bool(out, "repeated", NULL, true);
        printer_line(printer, "(shown above)");
        return NULL;
    }
    if (printer->level > MAX_LEVELS || printer->inner_count > MAX_INNER_VALUES) {
        out_bool(out, "cut", NULL, true);
        printer_line(printer, "...");
        return out_notice(
            out,
            "the answer is cut where it grew too deep or too long. Give a path to the part that you want");
    }
    if (object)
        TRY(map_put(&printer->shown, object, &depth_marks[depth]));
    depth -= object != 0;
    TRY(put_fields(printer, view, depth));
    return view->collection.kind ? items_put(printer, view, &(struct item_style){{0, INNER_ITEMS}, depth})
                                 : NULL;
}

struct error *value_put(struct value_printer *printer, struct value_view *view, unsigned depth)
{
    value_view_put(view);
    // Each value of the first level has its own allowance if it is a struct that is only being spelled out.
    printer->inner_count = printer->level || depth ? printer->inner_count + (printer->level > 0) : 0;
    if (!value_view_has_parts(view) || (!depth && (view->value.object || !printer->out->json)))
        return NULL;
    printer->level++;
    printer->indent += INDENT;
    TRY(put_parts(printer, view, depth));
    printer->indent -= INDENT;
    printer->level--;
    return NULL;
}

struct error *value_printer_note(struct value_printer *printer, uint64_t object)
{
    return object ? map_put(&printer->shown, object, &depth_marks[MAX_VALUE_DEPTH]) : NULL;
}
