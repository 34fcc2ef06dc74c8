#include "commands/value_view.h"

#include "base/cleanup.h"

#include <inttypes.h>

// A line takes no more of a struct's parts once it is this long.
enum { LINE_LENGTH = 100 };

void value_view_deinit(struct value_view *view)
{
    text_deinit(&view->scalar_text);
    characters_deinit(&view->characters);
    collection_deinit(&view->collection);
}

static struct error *give_up(struct value_view *view, struct error *error)
{
    view->state = VIEW_UNREADABLE;
    return out_tolerate(view->out, error);
}

// A collection or a date that cannot be read as one is still shown by its fields.
struct error *value_view_open(struct value_view *view, const struct value *value, struct window characters)
{
    struct runtime *runtime = view->runtime;
    view->stored = view->value = *value;
    struct error *error;
    if (value->type && value->type->damage)
        TRY(out_tolerate(view->out, error_copy(value->type->damage)));
    if (value_has_characters(value)) {
        error = characters_read(runtime, value, characters.start, characters.length, &view->characters);
        view->first_character = characters.start;
        view->has_characters = !error;
    } else {
        error = scalar_append(runtime, value, &view->scalar_text, &view->scalar);
        if (!error && !view->scalar)
            error = collection_open(runtime, value, &view->collection);
    }
    bool has_fields = value->kind == VALUE_CLASS || value->kind == VALUE_STRUCT;
    return error && !has_fields ? give_up(view, error) : out_tolerate(view->out, error);
}

struct error *value_view_open_place(struct value_view *view, const struct place *place, struct error *failure)
{
    if (failure)
        return give_up(view, failure);
    if (!place->address) {
        view->state = VIEW_UNALLOCATED;
        return NULL;
    }
    struct value stored;
    struct error *error = value_at(view->runtime, place, &stored);
    struct value value = stored;
    error = error ? error : value_unwrap(view->runtime, &value);
    if (error) {
        view->stored = view->value = (struct value){.object = stored.object};
        return give_up(view, error);
    }
    TRY(value_view_open(view, &value, (struct window){0, INNER_CHARACTERS}));
    view->stored = stored;
    return NULL;
}

bool value_view_has_parts(const struct value_view *view)
{
    return view->state == VIEW_READ && view->value.kind != VALUE_NULL && !view->scalar &&
           !view->has_characters;
}

static const char *kind_name(const struct value_view *view)
{
    static const char *const scalars[SCALAR_KIND_COUNT] = {
        [SCALAR_BOOLEAN] = "bool",
        [SCALAR_CHAR] = "char",
        [SCALAR_INTEGER] = "integer",
        [SCALAR_REAL] = "real",
        [SCALAR_ENUM] = "enum",
        [SCALAR_POINTER] = "pointer",
        [SCALAR_DECIMAL] = "decimal",
        [SCALAR_GUID] = "guid",
        [SCALAR_TIME_SPAN] = "timespan",
        [SCALAR_DATE_TIME] = "datetime",
        [SCALAR_LOCAL_DATE_TIME] = "datetime",
        [SCALAR_DATE_TIME_OFFSET] = "datetimeoffset",
    };
    static const char *const collections[] = {
        [COLLECTION_ARRAY] = "array",
        [COLLECTION_BUFFER] = "buffer",
        [COLLECTION_LIST] = "list",
        [COLLECTION_QUEUE] = "queue",
        [COLLECTION_STACK] = "stack",
        [COLLECTION_SET] = "set",
        [COLLECTION_DICTIONARY] = "dictionary",
        [COLLECTION_CONCURRENT_DICTIONARY] = "dictionary",
    };
    if (view->state != VIEW_READ)
        return view->state == VIEW_UNREADABLE ? "unreadable" : "unallocated";
    if (view->scalar || view->collection.kind)
        return view->scalar ? scalars[view->scalar] : collections[view->collection.kind];
    if (view->has_characters)
        return "string";
    return view->value.kind == VALUE_NULL ? "null" : view->value.kind == VALUE_STRUCT ? "struct" : "object";
}

static void put_integer(struct writer *out, const char *key, const struct value *value)
{
    if (value_is_signed(value))
        out_signed(out, key, NULL, value_integer(value));
    else
        out_unsigned(out, key, NULL, value->bits);
}

static void put_real(struct writer *out, const struct value *value)
{
    float narrow;
    double wide;
    memcpy(&narrow, &(uint32_t){(uint32_t)value->bits}, sizeof narrow);
    memcpy(&wide, &value->bits, sizeof wide);
    out_real(out, "value", NULL, value->storage == ELEMENT_R4 ? narrow : wide, value->storage == ELEMENT_R4);
}

static const char *scalar_text(const struct value_view *view)
{
    return text_string((struct text *)&view->scalar_text);
}

static void put_scalar(const struct value_view *view)
{
    struct writer *out = view->out;
    const struct value *value = &view->value;
    if (view->scalar == SCALAR_BOOLEAN)
        out_bool(out, "value", NULL, value->bits);
    else if (view->scalar == SCALAR_CHAR)
        out_utf16(out, "value", &(uint16_t){(uint16_t)value->bits}, 1);
    else if (view->scalar == SCALAR_INTEGER)
        put_integer(out, "value", value);
    else if (view->scalar == SCALAR_REAL)
        put_real(out, value);
    else
        out_string(out, "value", NULL, scalar_text(view));
    if (view->scalar == SCALAR_ENUM || view->scalar == SCALAR_POINTER)
        put_integer(out, "number", value);
    if (view->scalar == SCALAR_DATE_TIME || view->scalar == SCALAR_LOCAL_DATE_TIME)
        out_bool(out, "local", NULL, view->scalar == SCALAR_LOCAL_DATE_TIME);
}

static void put_dimensions(struct writer *out, const struct array_shape *shape)
{
    out_begin_array(out, "dimensions");
    for (uint32_t i = 0; i < shape->rank; i++) {
        out_begin_object(out, NULL);
        out_signed(out, "lower_bound", NULL, shape->lower_bounds[i]);
        out_number(out, "length", NULL, shape->lengths[i]);
        out_end(out);
    }
    out_end(out);
}

void value_view_put(const struct value_view *view)
{
    struct writer *out = view->out;
    const struct value *value = &view->value;
    if (!out->json)
        return;
    bool is_there = view->state == VIEW_READ && value->kind != VALUE_NULL;
    out_string(out, "kind", NULL, kind_name(view));
    out_string(out, "type", NULL, is_there ? value->type->name : NULL);
    out_address_or_null(out, "address", NULL, value->object ? value->object : value->data);
    if (!is_there) {
        if (view->state == VIEW_READ)
            out_null(out, "value");
    } else if (view->scalar) {
        put_scalar(view);
    } else if (view->has_characters) {
        const struct characters *characters = &view->characters;
        out_utf16(out, "value", characters->units.items, characters->units.count);
        out_number(out, "length", NULL, characters->length);
        out_bool(out, "cut", NULL, characters->units.count < characters->length);
    } else if (view->collection.kind) {
        out_number(out, "count", NULL, view->collection.count);
        if (value->type->element == ELEMENT_ARRAY)
            put_dimensions(out, &view->collection.shape);
    }
}

static struct error *append_view(const struct value_view *view, bool with_address, size_t end,
                                 struct text *text);

static struct error *append_part(const struct value_view *whole, const struct place *place,
                                 struct error *failure, size_t end, struct text *text)
{
    VALUE_VIEW(part, whole->runtime, whole->out);
    TRY(value_view_open_place(&part, place, failure));
    return append_view(&part, true, end, text);
}

// The line grows with each level, so its length also bounds the depth.
static struct error *append_struct(const struct value_view *view, size_t end, struct text *text)
{
    const struct type_members *members = NULL;
    TRY(out_tolerate(view->out, type_members(view->runtime, view->value.type, &members)));
    const char *separator = "";
    text_append(text, members ? "{" : "{<unreadable>");
    for (size_t i = 0; members && i < members->all.count && !members->all.items[i].field->is_static; i++) {
        const struct member *member = &members->all.items[i];
        text_append(text, separator);
        separator = ", ";
        if (text->length >= end || text->failed) {
            text_append(text, "...");
            break;
        }
        struct place place;
        member_source_name_append(member->name, text);
        text_append(text, " = ");
        TRY(append_part(view, &place, member_place(view->runtime, &view->value, member, &place), end, text));
    }
    text_append_char(text, '}');
    return NULL;
}

static struct error *append_buffer(const struct value_view *view, size_t end, struct text *text)
{
    const struct collection *buffer = &view->collection;
    struct place place = buffer->first;
    text_append_char(text, '[');
    for (uint64_t i = 0; i < buffer->count; i++, place.address += buffer->shape.element_size) {
        text_append(text, i ? ", " : "");
        if (text->length >= end || text->failed) {
            text_printf(text, "... %" PRIu64 " more", buffer->count - i);
            break;
        }
        TRY(append_part(view, &place, NULL, end, text));
    }
    text_append_char(text, ']');
    return NULL;
}

static void append_characters(const struct value_view *view, struct text *text)
{
    const struct characters *characters = &view->characters;
    text_append_char(text, '"');
    units_append(characters->units.items, characters->units.count, '"', text);
    text_append_char(text, '"');
    if (characters->units.count < characters->length)
        text_printf(text, "... (%" PRIu64 " characters)", characters->length);
}

static struct error *append_view(const struct value_view *view, bool with_address, size_t end,
                                 struct text *text)
{
    const struct value *value = &view->value;
    bool is_plain = view->state == VIEW_READ && (view->scalar || view->has_characters);
    if (with_address && value->object && !is_plain)
        text_printf(text, "%016" PRIx64 " ", value->object);
    if (view->state != VIEW_READ) {
        text_append(text, view->state == VIEW_UNREADABLE ? "<unreadable>" : "<not allocated>");
    } else if (value->kind == VALUE_NULL) {
        text_append(text, "null");
    } else if (view->scalar == SCALAR_CHAR) {
        text_append_char(text, '\'');
        units_append(&(uint16_t){(uint16_t)value->bits}, 1, '\'', text);
        text_append_char(text, '\'');
    } else if (view->scalar) {
        text_printf(text, "%s%s", scalar_text(view),
                    view->scalar == SCALAR_LOCAL_DATE_TIME ? " (local)" : "");
    } else if (view->has_characters) {
        append_characters(view, text);
    } else if (value->kind == VALUE_STRUCT) {
        text_printf(text, "%s%s", value->object ? value->type->name : "", value->object ? " " : "");
        return view->collection.kind ? append_buffer(view, end, text) : append_struct(view, end, text);
    } else {
        text_append(text, value->type->name);
        if (view->collection.kind)
            text_printf(text, " (%" PRIu64 " item%s)", view->collection.count,
                        plural(view->collection.count));
    }
    return NULL;
}

struct error *value_view_append(const struct value_view *view, bool with_address, struct text *text)
{
    if (!view->out->json)
        TRY(append_view(view, with_address, text->length + LINE_LENGTH, text));
    return text_error(text);
}
