#include "commands/exception_output.h"

#include "analysis/type_name.h"
#include "commands/frame_output.h"
#include "contracts/reader.h"

#include <inttypes.h>

enum { MAX_BRIEF_ENTRIES = 4, MAX_BRIEF_LENGTH = 300 };

static struct error *read_causes(struct runtime *runtime, uint64_t address, address_list *causes)
{
    struct exception exception;
    TRY(exception_read(runtime, address, &exception));
    return exception_causes(runtime, &exception, causes);
}

struct error *exceptions_collect(struct runtime *runtime, struct writer *out, struct exception_entry root,
                                 exception_entry_list *entries)
{
    CLEANUP(map_deinit) struct map seen = {0};
    CLEANUP(vector_deinit) exception_entry_list pending = {0};
    TRY(vector_push(&pending, root));
    while (pending.count) {
        struct exception_entry entry = pending.items[--pending.count];
        TRY(vector_push(entries, entry));
        // One that several share is listed for each, but its own causes only once.
        if (map_get(&seen, entry.address))
            continue;
        TRY(map_put(&seen, entry.address, entries));
        CLEANUP(vector_deinit) address_list causes = {0};
        TRY(out_tolerate(out, read_causes(runtime, entry.address, &causes)));
        while (causes.count)
            TRY(vector_push(&pending, (struct exception_entry){causes.items[--causes.count], RELATION_INNER,
                                                               entry.address}));
    }
    return NULL;
}

struct trace {
    struct runtime *runtime;
    struct writer *out;
    trace_element_list elements;
    VECTOR(struct stack_frame) frames;
};

static void trace_deinit(struct trace *trace)
{
    vector_deinit(&trace->elements);
    vector_deinit(&trace->frames);
}

static struct error *print_element(void *context, size_t index)
{
    const struct trace *trace = context;
    const struct trace_element *element = &trace->elements.items[index];
    struct frame_view view;
    TRY(frame_view_open_traced(trace->runtime, trace->out, element->ip, element->method_desc, &view));
    out_begin_object(trace->out, NULL);
    TRY(frame_put(trace->out, &trace->frames.items[index], &view, (struct frame_style){0}));
    out_bool(trace->out, "rethrown", NULL, element->is_rethrown);
    out_end(trace->out);
    if (element->is_rethrown)
        out_line(trace->out, "--- End of stack trace from previous location ---");
    return NULL;
}

static struct error *put_trace(struct runtime *runtime, struct writer *out, const struct exception *exception)
{
    CLEANUP(trace_deinit) struct trace trace = {runtime, out};
    TRY(out_tolerate(out, exception_trace(runtime, exception, &trace.elements)));
    vector_foreach (element, &trace.elements)
        TRY(vector_push(&trace.frames, (struct stack_frame){element->ip, element->sp}));
    out_line(out, "StackTrace (generated):");
    if (trace.frames.count)
        out_line(out, "%*s %*s Function", ADDRESS_WIDTH, "SP", ADDRESS_WIDTH, "IP");
    else
        out_line(out, "<none>");
    out_begin_array(out, "frames");
    TRY(frames_put_folded(out, trace.frames.items, trace.frames.count, (struct frame_style){0}, print_element,
                          &trace));
    out_end(out);
    return NULL;
}

// Traces that came as text have several lines, which stay lines.
static struct error *put_text(struct runtime *runtime, struct writer *out, const char *key, const char *label,
                              uint64_t object)
{
    const char *text = NULL;
    TRY(out_tolerate(out, object_string(runtime, object, MAX_STRING_LENGTH, &text)));
    out_string(out, key, NULL, text);
    if (text)
        out_line(out, "%s:", label);
    for (const char *line = text; line && *line; line += strspn(line, "\r\n")) {
        int length = (int)strcspn(line, "\r\n");
        out_line(out, "    %.*s", length, line);
        line += length;
    }
    return NULL;
}

static struct error *put_origin(struct runtime *runtime, struct writer *out,
                                const struct exception *exception)
{
    CLEANUP(trace_deinit) struct trace trace = {runtime, out};
    TRY(out_tolerate(out, exception_trace(runtime, exception, &trace.elements)));
    if (!trace.elements.count)
        return NULL;
    struct frame_view view;
    TRY(frame_view_open_traced(runtime, out, trace.elements.items->ip, trace.elements.items->method_desc,
                               &view));
    return frame_put(out, &(struct stack_frame){0}, &view, (struct frame_style){.hides_places = true});
}

static struct error *put_exception(struct runtime *runtime, struct writer *out,
                                   const struct exception_entry *entry, bool is_brief)
{
    static const char *const relations[] = {"thrown", "nested", "inner"};
    out_address(out, "address", is_brief ? NULL : "Exception object", entry->address);
    out_string(out, "relation", NULL, relations[entry->relation]);
    out_address_or_null(out, "parent", NULL, entry->parent);
    struct exception exception;
    struct error *unreadable = exception_read(runtime, entry->address, &exception);
    if (unreadable) {
        out_null(out, "type");
        return out_tolerate(out, unreadable);
    }
    CLEANUP(text_deinit) struct text type = {0};
    const char *message = NULL;
    TRY(out_tolerate(out, type_name_append(runtime, exception.method_table, &type)));
    TRY(out_tolerate(out, object_string(runtime, exception.message,
                                        is_brief ? MAX_BRIEF_LENGTH : MAX_STRING_LENGTH, &message)));
    if (is_brief) {
        out_line(out, "%-21s %s%s%s", entry->parent ? "Caused by:" : "Exception:", text_string(&type),
                 message ? ": " : "", message ? message : "");
        return put_origin(runtime, out, &exception);
    }
    out_string(out, "type", "Exception type", text_string(&type));
    out_string(out, "message", NULL, message);
    out_string(out, NULL, "Message", message ? message : "<none>");
    out_line(out, "InnerException:       %s", exception.inner ? "see below" : "<none>");
    TRY(put_trace(runtime, out, &exception));
    TRY(put_text(runtime, out, "stack_trace_string", "StackTraceString", exception.trace_text));
    TRY(put_text(runtime, out, "remote_stack_trace_string", "RemoteStackTraceString",
                 exception.remote_trace_text));
    out_token(out, "hresult", NULL, exception.hresult);
    out_line(out, "HResult:              %08x", exception.hresult);
    return NULL;
}

struct error *exceptions_put(struct runtime *runtime, struct writer *out, const exception_entry_list *entries,
                             bool is_brief)
{
    is_brief &= !out->json;
    out_begin_array(out, "exceptions");
    for (size_t i = 0; i < entries->count; i++) {
        const struct exception_entry *entry = &entries->items[i];
        if (is_brief && i == MAX_BRIEF_ENTRIES) {
            out_line(out, "... and %zu more inner exceptions, which pe shows", entries->count - i);
            break;
        }
        if (i && !is_brief)
            out_blank_line(out);
        if (entry->relation == RELATION_NESTED && !is_brief)
            out_line(out, "Nested exception, whose handler was running:");
        else if (entry->relation == RELATION_INNER && !is_brief)
            out_line(out, "Inner exception of %016" PRIx64 ":", entry->parent);
        out_begin_object(out, NULL);
        TRY(put_exception(runtime, out, entry, is_brief));
        out_end(out);
        TRY(out_stream(out));
    }
    out_end(out);
    return NULL;
}
