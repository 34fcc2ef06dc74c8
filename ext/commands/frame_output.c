#include "commands/frame_output.h"

#include "analysis/method_name.h"
#include "analysis/stack_cycles.h"
#include "base/cleanup.h"
#include "contracts/ecma_metadata.h"

#include <inttypes.h>

enum { PLACES_WIDTH = 2 * (ADDRESS_WIDTH + 1), PLAIN_INDENT = 4 };

static struct error *name_method(struct runtime *runtime, struct writer *out, uint64_t method_desc,
                                 struct frame_view *view)
{
    struct method_desc method;
    view->method_desc = method_desc;
    view->method = "<unknown>";
    struct error *error = method_desc_read(runtime, method_desc, &method);
    if (error)
        return out_tolerate(out, error_context(error, "cannot read a method"));
    TRY(out_tolerate(out, method_name(runtime, &method, &view->method)));
    return out_tolerate(out, module_name(runtime, method.table.module, &view->module));
}

static struct error *find_line(struct runtime *runtime, struct writer *out, const struct code_block *body,
                               struct frame_view *view)
{
    return out_tolerate(
        out, error_context(source_place_find(runtime, body, &view->place), "a source line is missing"));
}

// A transition's field holds other things too, and a stub need not know where it leads.
static struct error *name_callee(struct runtime *runtime, uint64_t candidate, struct frame_view *view)
{
    struct method_desc method;
    const char *name;
    TRY(method_desc_verify(runtime, candidate, &method));
    TRY(method_name(runtime, &method, &name));
    view->method = name;
    return NULL;
}

static struct error *name_stub(struct runtime *runtime, const struct frame_code *code,
                               struct frame_view *view)
{
    struct stub stub;
    TRY(stub_find(runtime, &code->body, code->address, &stub));
    return stub.method_desc ? name_callee(runtime, stub.method_desc, view) : NULL;
}

static struct error *name_native(const struct stack_frame *frame, struct frame_view *view)
{
    struct native_library *library = frame->code->library;
    if (!library)
        return NULL;
    uint64_t start = native_library_base(library);
    view->module = path_base_name(native_library_path(library));
    TRY(native_library_symbol(library, frame->code->address, &view->symbol, &start));
    view->offset = frame->ip - start;
    return NULL;
}

struct error *frame_view_open(struct runtime *runtime, struct writer *out, const struct stack_frame *frame,
                              struct frame_view *view)
{
    const struct frame_code *code = frame->code;
    if (!code) {
        *view = (struct frame_view){"transition", .symbol = frame->transition};
        return frame->callee ? error_unless_fatal(name_callee(runtime, frame->callee, view)) : NULL;
    }
    if (code->owner == CODE_STUB) {
        *view = (struct frame_view){"stub"};
        return error_unless_fatal(name_stub(runtime, code, view));
    }
    if (code->owner != CODE_MANAGED) {
        *view = (struct frame_view){frame->is_signal ? "signal" : "native"};
        return name_native(frame, view);
    }
    *view = (struct frame_view){"managed", .offset = code->body.offset + (frame->ip - code->address)};
    TRY(name_method(runtime, out, code->body.method_desc, view));
    return find_line(runtime, out, &code->body, view);
}

struct error *frame_view_open_traced(struct runtime *runtime, struct writer *out, uint64_t ip,
                                     uint64_t method_desc, struct frame_view *view)
{
    *view = (struct frame_view){"managed"};
    TRY(name_method(runtime, out, method_desc, view));
    struct code_block body = {0};
    if (ip)
        TRY(out_tolerate(out, code_block_find(runtime, ip, &body)));
    if (body.kind != BLOCK_METHOD || body.method_desc != method_desc)
        return NULL;
    view->offset = body.offset;
    return find_line(runtime, out, &body, view);
}

void frames_put_heading(struct writer *out)
{
    out_line(out, "%*s %*s Call Site", ADDRESS_WIDTH, "Child SP", ADDRESS_WIDTH, "IP");
}

void source_place_put(struct writer *out, const struct source_place *place)
{
    out_string(out, "file", NULL, place->file);
    if (place->file)
        out_number(out, "line", NULL, place->line);
    else
        out_null(out, "line");
}

static bool is_kind(const struct frame_view *view, const char *kind)
{
    return strcmp(view->kind, kind) == 0;
}

static void append_call_site(const struct stack_frame *frame, const struct frame_view *view,
                             struct frame_style style, struct text *line)
{
    const char *space = view->method ? " " : "";
    const char *method = view->method ? view->method : "";
    if (is_kind(view, "transition"))
        text_printf(line, "[%s: %016" PRIx64 "]%s%s", view->symbol, frame->sp, space, method);
    else if (is_kind(view, "stub"))
        text_printf(line, "[stub]%s%s", space, method);
    else if (is_kind(view, "signal"))
        text_append(line, "<signal handler called>");
    else if (!view->module)
        text_append(line, view->method ? method : "<unknown>");
    else if (view->method && !style.has_modules)
        text_append(line, method);
    else if (view->method || view->symbol)
        text_printf(line, "%s!%s + %" PRIu64, view->module, view->symbol ? view->symbol : method,
                    view->offset);
    else
        text_printf(line, "%s + 0x%" PRIx64, view->module, view->offset);
    if (view->place.file && !style.hides_lines)
        text_printf(line, " [%s @ %u]", view->place.file, view->place.line);
}

static void put_members(struct writer *out, const struct stack_frame *frame, const struct frame_view *view,
                        struct frame_style style)
{
    bool is_managed = is_kind(view, "managed");
    if (!style.hides_places) {
        out_address(out, "ip", NULL, frame->ip);
        out_address(out, "sp", NULL, frame->sp);
    }
    out_string(out, "kind", NULL, view->kind);
    out_string(out, "method", NULL, is_managed ? view->method : NULL);
    out_address_or_null(out, "method_desc", NULL, view->method_desc);
    out_string(out, "module", NULL, view->module);
    if (!is_managed) {
        out_string(out, "symbol", NULL, view->symbol);
        out_string(out, "callee", NULL, view->method);
    }
    if (!style.hides_places && view->module)
        out_number(out, "offset", NULL, view->offset);
    else if (!style.hides_places)
        out_null(out, "offset");
    source_place_put(out, style.hides_lines ? &(struct source_place){0} : &view->place);
}

struct error *frame_put(struct writer *out, const struct stack_frame *frame, const struct frame_view *view,
                        struct frame_style style)
{
    if (out->json) {
        put_members(out, frame, view, style);
        return NULL;
    }
    CLEANUP(text_deinit) struct text site = {0};
    append_call_site(frame, view, style, &site);
    if (style.hides_places)
        out_line(out, "%*s%s", PLAIN_INDENT, "", text_string(&site));
    else
        out_line(out, "%016" PRIX64 " %016" PRIX64 " %s", frame->sp, frame->ip, text_string(&site));
    return text_error(&site);
}

struct error *frames_put_folded(struct writer *out, const struct stack_frame *frames, size_t count,
                                struct frame_style style, frame_printer *print, void *context)
{
    for (size_t index = 0; index < count;) {
        struct stack_cycle cycle = {0};
        if (!out->json && !style.is_unfolded)
            cycle = stack_cycle_at(frames + index, count - index);
        for (size_t end = index + MAX(cycle.length, 1); index < end; index++)
            TRY(print(context, index));
        if (cycle.length) {
            size_t folded = cycle.length * (cycle.repeats - 1);
            int indent = style.hides_places ? PLAIN_INDENT : PLACES_WIDTH;
            if (cycle.length == 1)
                out_line(out, "%*s... the frame above repeats %zu more times", indent, "", folded);
            else
                out_line(out, "%*s... the %zu frames above repeat %zu more times (%zu frames)", indent, "",
                         cycle.length, cycle.repeats - 1, folded);
            index += folded;
        }
        TRY(out_stream(out));
    }
    return NULL;
}

struct plain_frames {
    struct runtime *runtime;
    struct writer *out;
    const struct stack_frame *frames;
    struct frame_style style;
};

static struct error *print_plain(void *context, size_t index)
{
    const struct plain_frames *plain = context;
    struct frame_view view;
    TRY(frame_view_open(plain->runtime, plain->out, &plain->frames[index], &view));
    out_begin_object(plain->out, NULL);
    TRY(frame_put(plain->out, &plain->frames[index], &view, plain->style));
    out_end(plain->out);
    return NULL;
}

struct error *frames_put(struct runtime *runtime, struct writer *out, const struct stack_frame *frames,
                         size_t count, struct frame_style style)
{
    out_begin_array(out, "frames");
    TRY(frames_put_folded(out, frames, count, style, print_plain,
                          &(struct plain_frames){runtime, out, frames, style}));
    out_end(out);
    return NULL;
}

struct error *stack_put_ending(struct writer *out, uint64_t os_id, const struct error *failure)
{
    out_bool(out, "complete", NULL, !failure);
    out_string(out, "reason", NULL, failure ? failure->message : NULL);
    if (!failure)
        return NULL;
    out_line(out, "<this stack is incomplete: %s>", failure->message);
    return out_tolerate(
        out, error_context(error_copy(failure), "the stack of thread %" PRIu64 " is incomplete", os_id));
}
