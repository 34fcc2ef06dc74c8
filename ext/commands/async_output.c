#include "commands/async_output.h"

#include "base/cleanup.h"
#include "commands/frame_output.h"
#include "commands/value_output.h"
#include "contracts/reader.h"
#include "hang/core_library.h"

#include <inttypes.h>

enum { INDENT = 2, MAX_INDENTED_DEPTH = 40, FIELD_INDENT = 8 };

void async_site_put(struct writer *out, const struct async_site *site)
{
    static const char *const kinds[] = {
        [FORM_STATE_MACHINE] = "state-machine",
        [FORM_RUNTIME_ASYNC] = "runtime-async",
        [FORM_TASK] = "task",
        [FORM_BLOCKED_THREAD] = "blocked-thread",
        [FORM_CALLBACK] = "callback",
    };
    out_string(out, "kind", NULL, kinds[site->form]);
    out_address(out, "mt", NULL, site->type->handle);
    out_string(out, "type", NULL, site->type->name);
    out_string(out, "name", NULL, site->name);
    out_string(out, "method", NULL, site->method);
    if (site->has_state)
        out_signed(out, "state", NULL, site->state);
    else
        out_null(out, "state");
    source_place_put(out, &site->point.place);
}

void async_site_append(const struct async_site *site, struct text *line)
{
    text_append(line, site->name);
    if (site->point.place.file)
        text_printf(line, " [%s @ %u]", site->point.place.file, site->point.place.line);
    if (site->form == FORM_BLOCKED_THREAD)
        text_append(line, " (a thread is blocked on it)");
}

void async_indent(size_t depth, struct text *line)
{
    line->length = 0;
    text_printf(line, "%*s", (int)MIN(depth, MAX_INDENTED_DEPTH) * INDENT, "");
    if (depth > MAX_INDENTED_DEPTH)
        text_printf(line, "#%zu ", depth);
}

static struct error *reread(struct task_reader *reader, const struct async_node *node,
                            struct async_frame *frame)
{
    struct value value;
    TRY(value_of_object(reader->runtime, node->address, &value));
    return async_frame_read(reader, &value, frame);
}

// Runtime async keeps no awaiter, only the task or source.
static struct error *find_awaited(struct task_reader *reader, const struct async_node *node,
                                  struct value *awaiter, struct value *source)
{
    struct runtime *runtime = reader->runtime;
    struct async_frame frame;
    struct value value;
    if (node->site->form == FORM_RUNTIME_ASYNC) {
        CLEANUP(continuation_walk_deinit) struct continuation_walk walk = {0};
        TRY(value_of_object(runtime, node->task, &value));
        TRY(continuation_walk_begin(reader, &value, &walk));
        TRY(continuation_walk_next(reader, &walk, &frame));
        if (frame.value.object == node->address)
            *awaiter = *source = walk.awaited;
        return NULL;
    }
    if (!node->site->point.awaiter)
        return NULL;
    TRY(reread(reader, node, &frame));
    TRY(value_field(runtime, &frame.machine, node->site->point.awaiter, &value));
    *awaiter = value;
    if (value.kind != VALUE_STRUCT || !value.type->definition[0])
        return NULL;
    struct value value_task;
    TRY(value_field_if_any(runtime, awaiter, "_value", &value_task));
    TRY(value_task.kind == VALUE_STRUCT ? value_field_if_any(runtime, &value_task, "_obj", &value)
                                        : value_field_if_any(runtime, awaiter, "m_task", &value));
    *source = value;
    return NULL;
}

struct error *async_put_awaiting(struct task_reader *reader, struct writer *out,
                                 const struct async_node *node, bool *is_put)
{
    struct value awaiter = {0};
    struct value source = {0};
    TRY(out_tolerate(out, find_awaited(reader, node, &awaiter, &source)));
    *is_put = awaiter.kind != VALUE_NULL && awaiter.type;
    if (!*is_put) {
        out_null(out, "awaiting");
        return NULL;
    }
    uint64_t address = awaiter.object ? awaiter.object : awaiter.data;
    out_begin_object(out, "awaiting");
    out_address(out, "address", NULL, address);
    out_address_or_null(out, "mt", NULL, awaiter.type->layout);
    out_string(out, "type", NULL, awaiter.type->name);
    out_address_or_null(out, "source", NULL, source.object);
    out_string(out, "source_type", NULL, source.object ? source.type->name : NULL);
    out_end(out);
    CLEANUP(text_deinit) struct text suffix = {0};
    if (source.object && source.object != awaiter.object)
        text_printf(&suffix, " on %016" PRIx64 " %s", source.object, source.type->name);
    out_line(out, "<< Awaiting: %016" PRIx64 " %016" PRIx64 " %s >>%s", address, awaiter.type->layout,
             awaiter.type->name, text_string(&suffix));
    return text_error(&suffix);
}

// Consumes `failure`, which is that of finding the place. The field's object is open, and has its names.
static struct error *put_field(struct value_printer *printer, struct text *label, const struct place *place,
                               struct error *failure)
{
    VALUE_VIEW(view, printer->runtime, printer->out);
    TRY(value_view_open_place(&view, place, failure));
    text_append(label, " = ");
    TRY(value_view_append(&view, true, label));
    printer_line(printer, "%s", text_string(label));
    TRY(value_put(printer, &view, 0));
    out_end(printer->out);
    return NULL;
}

static struct error *put_members(struct task_reader *reader, struct value_printer *printer,
                                 const struct async_node *node)
{
    struct async_frame frame;
    const struct type_members *members;
    TRY(reread(reader, node, &frame));
    const struct value *owner = frame.machine.kind != VALUE_NULL ? &frame.machine : &frame.value;
    TRY(type_members(reader->runtime, owner->type, &members));
    vector_foreach (member, &members->all) {
        if (member->field->is_static)
            continue;
        struct place place;
        CLEANUP(text_deinit) struct text label = {0};
        text_append(&label, member->name);
        out_begin_object(printer->out, NULL);
        member_names_put(printer->out, member);
        TRY(put_field(printer, &label, &place, member_place(reader->runtime, owner, member, &place)));
    }
    return NULL;
}

struct slot_printer {
    struct value_printer *printer;
    uint64_t object;
    uint64_t next; // the address of the link to the caller
};

static struct error *put_slot(void *context, uint64_t offset, uint64_t reference)
{
    (void)reference;
    const struct slot_printer *slots = context;
    if (slots->object + offset == slots->next)
        return NULL;
    CLEANUP(text_deinit) struct text label = {0};
    text_printf(&label, "+0x%" PRIx64, offset);
    out_begin_object(slots->printer->out, NULL);
    out_string(slots->printer->out, "name", NULL, text_string(&label));
    out_null(slots->printer->out, "source_name");
    return put_field(slots->printer, &label, &(struct place){slots->object + offset, ELEMENT_CLASS}, NULL);
}

// No field describes what a continuation of runtime async keeps, but the GC knows its references.
static struct error *put_slots(struct value_printer *printer, uint64_t address)
{
    struct heap_object object;
    struct value value;
    struct place next;
    TRY(heap_object_read(printer->runtime, address, &object));
    TRY(value_of_object(printer->runtime, address, &value));
    TRY(field_place(printer->runtime, &value, "Next", &next));
    return object_references(printer->runtime, &object, put_slot,
                             &(struct slot_printer){printer, address, next.address});
}

struct error *async_put_fields(struct task_reader *reader, struct writer *out, const struct async_node *node,
                               size_t depth)
{
    CLEANUP(value_printer_deinit)
    struct value_printer printer = {reader->runtime, out,
                                    (int)MIN(depth, MAX_INDENTED_DEPTH) * INDENT + FIELD_INDENT};
    out_begin_array(out, "fields");
    TRY(out_tolerate(out, node->site->form == FORM_RUNTIME_ASYNC ? put_slots(&printer, node->address)
                                                                 : put_members(reader, &printer, node)));
    out_end(out);
    return NULL;
}
