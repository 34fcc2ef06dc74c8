#include "commands/object_output.h"

#include "analysis/type_name.h"
#include "base/cleanup.h"
#include "commands/field_table.h"
#include "contracts/ecma_metadata.h"
#include "contracts/loader.h"
#include "heap/object_type.h"

#include <inttypes.h>

struct error *type_file_find(struct value_printer *printer, const struct exact_type *type, const char **file)
{
    const struct module *module = NULL;
    *file = NULL;
    if (token_table(type->token) == TABLE_TYPE_DEF)
        TRY(out_tolerate(printer->out, module_read(printer->runtime, type->module, &module)));
    if (module && !module->path[0])
        return out_tolerate(printer->out, module_assembly_name(printer->runtime, type->module, file));
    *file = module ? module->path : NULL;
    return NULL;
}

struct error *type_long_name_append(struct runtime *runtime, const struct exact_type *type, struct text *name)
{
    if (type->handle && !type->damage && (type->inner || token_row(type->token)))
        return type_name_append(runtime, type->handle, name);
    text_append(name, type->name);
    return text_error(name);
}

// SOS gives a struct the size that its box would have.
static struct error *read_size(struct runtime *runtime, const struct value *value, uint64_t *size)
{
    struct heap_object object = {0};
    struct method_table table = {0};
    if (value->object)
        TRY(heap_object_read(runtime, value->object, &object));
    else if (value->type->layout)
        TRY(method_table_read(runtime, value->type->layout, &table));
    *size = value->object ? object.size : table.base_size;
    return NULL;
}

// SOS's word for the kind of an array's elements.
static const char *element_word(const struct exact_type *element)
{
    static const char *const words[] = {
        [ELEMENT_POINTER] = "PTR", [ELEMENT_VALUE_TYPE] = "VALUETYPE",   [ELEMENT_CLASS] = "CLASS",
        [ELEMENT_ARRAY] = "ARRAY", [ELEMENT_FUNCTION_POINTER] = "FNPTR", [ELEMENT_VECTOR] = "SZARRAY",
    };
    if (element->element < COUNT_OF(words) && words[element->element])
        return words[element->element];
    const char *dot = strrchr(element->name, '.');
    return dot ? dot + 1 : element->name;
}

struct error *object_heading_put(struct value_printer *printer, const struct value_view *view)
{
    struct writer *out = printer->out;
    const struct value *value = &view->value;
    const struct exact_type *type = value->type;
    value_view_put(view);
    if (value->kind == VALUE_NULL)
        return NULL;
    CLEANUP(text_deinit) struct text name = {0};
    uint64_t method_table = type->handle ? type->handle : type->layout;
    uint64_t size = 0;
    const char *file = NULL;
    TRY(out_tolerate(out, type_long_name_append(printer->runtime, type, &name)));
    TRY(out_tolerate(out, read_size(printer->runtime, value, &size)));
    TRY(type_file_find(printer, type->rank ? &(struct exact_type){0} : type, &file));
    out_address_or_null(out, "mt", NULL, method_table);
    out_number(out, "size", NULL, size);
    out_string(out, "file", NULL, file);
    printer_line(printer, "Name:        %s", text_string(&name));
    printer_line(printer, "MethodTable: %016" PRIx64, method_table);
    printer_line(printer, "Size:        %" PRIu64 "(0x%" PRIx64 ") bytes", size, size);
    if (file)
        printer_line(printer, "File:        %s", file);
    if (view->collection.kind == COLLECTION_ARRAY)
        printer_line(printer, "Array:       Rank %u, Number of elements %" PRIu64 ", Type %s", type->rank,
                     view->collection.count, element_word(type->inner));
    return NULL;
}

static struct error *put_characters(struct value_printer *printer, const struct value_view *view)
{
    const struct characters *characters = &view->characters;
    CLEANUP(text_deinit) struct text text = {0};
    uint64_t end = MIN(view->first_character, characters->length) + characters->units.count;
    units_append(characters->units.items, characters->units.count, 0, &text);
    printer_line(printer, "String:      %s", text_string(&text));
    if (end < characters->length)
        printer_line(printer,
                     "... %" PRIu64 " more of %" PRIu64 " characters. For them add -start %" PRIu64
                     " -length %" PRIu64,
                     characters->length - end, characters->length, end, characters->length - end);
    return text_error(&text);
}

static const char type_cache[] = "System.RuntimeType+RuntimeTypeCache";

// SOS says which type a System.Type, or its cache, stands for.
static struct error *put_meant_type(struct value_printer *printer, const struct value *value)
{
    int64_t handle;
    const struct exact_type *meant;
    CLEANUP(text_deinit) struct text name = {0};
    struct value type = *value;
    if (exact_type_is(value->type, type_cache))
        TRY(value_field(printer->runtime, value, "m_runtimeType", &type));
    TRY(value_integer_field(printer->runtime, &type, "m_handle", &handle));
    TRY(exact_type_of(printer->runtime, (uint64_t)handle, &meant));
    TRY(type_long_name_append(printer->runtime, meant, &name));
    out_string(printer->out, "meant_type", NULL, meant->name);
    printer_line(printer, "Type Name:   %s", text_string(&name));
    printer_line(printer, "Type MT:     %016" PRIx64, meant->handle);
    return NULL;
}

struct error *object_put(struct value_printer *printer, struct value_view *view,
                         const struct object_style *style)
{
    const struct value *value = &view->value;
    TRY(object_heading_put(printer, view));
    TRY(value_printer_note(printer, value->object));
    if (value->kind != VALUE_NULL)
        printer_line(printer, "Address:     %016" PRIx64, value->object ? value->object : value->data);
    if (value->kind == VALUE_CLASS &&
        (exact_type_is(value->type, "System.RuntimeType") || exact_type_is(value->type, type_cache)))
        TRY(out_tolerate(printer->out, put_meant_type(printer, value)));
    if (view->has_characters) {
        TRY(put_characters(printer, view));
    } else if (!value_view_has_parts(view)) {
        CLEANUP(text_deinit) struct text text = {0};
        TRY(value_view_append(view, false, &text));
        printer_line(printer, "Value:       %s", text_string(&text));
    }
    // A number has fields only as a box, where SOS shows them.
    bool has_fields = value->kind != VALUE_NULL && (value->object || value->kind == VALUE_STRUCT);
    if (has_fields && !style->hides_fields) {
        printer_line(printer, "Fields:");
        // The items say what a collection holds, so its own fields are not followed.
        TRY(field_table_put(
            printer, value->type, value,
            view->collection.kind && view->collection.base == value->type ? 0 : style->depth - 1));
    }
    if (!view->collection.kind || !style->window.length)
        return NULL;
    printer_line(printer, "Count:       %" PRIu64, view->collection.count);
    return items_put(printer, view, &(struct item_style){style->window, style->depth - 1});
}
