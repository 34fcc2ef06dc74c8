#include "commands/graph_output.h"

#include "analysis/source_lines.h"
#include "base/cleanup.h"
#include "commands/address.h"
#include "commands/frame_output.h"
#include "heap/root_name.h"

#include <inttypes.h>

// A folded path shows each type twice, up to MAX_SHOWN objects, and its last ones. Many roots can lead into
// one chain, so of a long run only the two ends are looked at.
enum { MAX_SHOWN = 40, TIMES_SHOWN = 2, LAST_SHOWN = 2, MIN_FOLD = 4, RUN_END = 500 };

struct error *heap_view_add_graph(struct heap_view *view)
{
    TRY(heap_graph_open(view->runtime, &view->graph));
    if (view->graph->roots.gaps.count && target_about(view->runtime->target)->missing_bytes)
        TRY(out_notice(view->out,
                       "the cut took roots, or what tells them from dead values. So objects may be "
                       "taken for alive or dead in error, and retained sizes may be off either way"));
    vector_foreach (gap, &view->graph->roots.gaps)
        TRY(heap_view_tolerate(view, error_copy(*gap)));
    return NULL;
}

struct error *heap_view_open_at(struct invocation *call, const char *word, struct heap_view *view,
                                uint32_t *node)
{
    uint64_t address;
    TRY(address_parse(call->session, word, &address));
    TRY(heap_view_open(call, view));
    if (!gc_heap_range_of(view->heap, address))
        return error_new(ERROR_NOT_FOUND, "0x%" PRIx64 " is not in the GC heap. dumpheap lists the objects",
                         address);
    TRY(heap_view_add_graph(view));
    TRY(object_index_holder(view->runtime, &view->graph->index, address, node));
    const struct heap_damage *damage = vector_floor(&view->graph->index.report.damage, address);
    if (!*node && damage && address < damage->end)
        return error_new(ERROR_BAD_DATA, "0x%" PRIx64 " is in a part of the heap where %s. See verifyheap",
                         address, damage_description(damage));
    return *node ? NULL
                 : error_new(ERROR_NOT_FOUND,
                             "0x%" PRIx64
                             " is in free space of the GC heap. Its object may have been collected or "
                             "moved; dumpheap lists the objects",
                             address);
}

struct error *liveness_parse(bool is_live, bool is_dead, enum liveness *liveness)
{
    *liveness = is_live * ONLY_LIVE + is_dead * ONLY_DEAD;
    return is_live && is_dead ? error_new(ERROR_USAGE, "no object is both -live and -dead. Give one of them")
                              : NULL;
}

struct error *heap_view_choose(struct heap_view *view, enum liveness liveness, struct object_set *set,
                               const struct object_set **only)
{
    *only = NULL;
    if (liveness == LIVE_OR_DEAD)
        return NULL;
    TRY(heap_view_add_graph(view));
    TRY(heap_graph_need_origins(view->graph));
    *set = (struct object_set){&view->graph->index, view->graph->origins, liveness == ONLY_DEAD};
    *only = set;
    return NULL;
}

struct error *heap_view_object(const struct heap_view *view, uint32_t node, struct named_object *named)
{
    TRY(object_index_read(view->runtime, &view->graph->index, node, &named->object));
    return heap_view_type_name(view, named->object.type, &named->type);
}

static const struct stack_root *frame_of(const struct root *root)
{
    return root->kind == ROOT_STACK || root->kind == ROOT_CONSERVATIVE ? root->frame : NULL;
}

static struct error *find_place(const struct heap_view *view, const struct stack_root *frame,
                                struct source_place *place)
{
    struct frame_view traced = {0};
    if (frame->method_desc && frame->ip)
        TRY(frame_view_open_traced(view->runtime, view->out, frame->ip - 1, frame->method_desc, &traced));
    *place = traced.place;
    return NULL;
}

struct error *root_put(const struct heap_view *view, const struct root *root)
{
    struct writer *out = view->out;
    if (!out->json)
        return NULL;
    CLEANUP(text_deinit) struct text name = {0};
    TRY(out_tolerate(out, root_name_append(view->runtime, root, &name)));
    const struct stack_root *frame = frame_of(root);
    out_begin_object(out, "root");
    out_string(out, "kind", NULL, root_kind_name(root));
    out_string(out, "name", NULL, name.length ? text_string(&name) : NULL);
    out_address_or_null(out, "slot", NULL, root->slot);
    out_bool(out, "conservative", NULL, root->kind == ROOT_CONSERVATIVE);
    if (root->os_thread)
        out_number(out, "os_id", NULL, root->os_thread);
    if (frame) {
        struct source_place place;
        TRY(find_place(view, frame, &place));
        out_address_or_null(out, "sp", NULL, frame->sp);
        out_address_or_null(out, "ip", NULL, frame->ip);
        out_string(out, "register", NULL, frame->register_name);
        out_bool(out, "interior", NULL, frame->is_interior);
        out_bool(out, "pinned", NULL, frame->is_pinned);
        source_place_put(out, &place);
    }
    out_end(out);
    return text_error(&name);
}

static void append_heading(const struct root *root, struct text *heading)
{
    if (root->os_thread)
        text_printf(heading, "Thread %" PRIx64 ":", root->os_thread);
    else if (root->kind == ROOT_HANDLE)
        text_append(heading, "HandleTable:");
    else
        text_append(heading, root->kind == ROOT_FINALIZER ? "Finalizer Queue:" : "Statics:");
}

static struct error *put_frame_lines(const struct heap_view *view, const struct root *root)
{
    const struct stack_root *frame = root->frame;
    CLEANUP(text_deinit) struct text line = {0};
    struct source_place place;
    TRY(out_tolerate(view->out, root_name_append(view->runtime, root, &line)));
    TRY(find_place(view, frame, &place));
    if (place.file)
        text_printf(&line, " [%s @ %u]", place.file, place.line);
    out_line(view->out, "    %016" PRIx64 " %016" PRIx64 " %s", frame->sp, frame->ip, text_string(&line));
    line.length = 0;
    if (frame->register_name)
        text_append(&line, frame->register_name);
    else if (frame->slot)
        text_printf(&line, "%016" PRIx64, frame->slot);
    else
        text_append(&line, "its code");
    out_line(view->out, "        %s:%s%s%s", text_string(&line), frame->is_interior ? " (interior)" : "",
             frame->is_pinned ? " (pinned)" : "",
             frame->is_conservative ? " (conservative: it may be stale)" : "");
    return text_error(&line);
}

struct error *root_put_lines(const struct heap_view *view, const struct root *root,
                             const struct root *previous)
{
    if (view->out->json)
        return NULL;
    CLEANUP(text_deinit) struct text line = {0};
    if (!previous || previous->os_thread != root->os_thread ||
        (!root->os_thread && previous->kind != root->kind)) {
        append_heading(root, &line);
        out_line(view->out, "%s", text_string(&line));
        line.length = 0;
    }
    if (frame_of(root))
        return put_frame_lines(view, root);
    TRY(out_tolerate(view->out, root_label_append(view->runtime, root, &line)));
    out_line(view->out, "    %016" PRIx64 " (%s)", root->slot, text_string(&line));
    return text_error(&line);
}

static struct error *put_step(const struct heap_view *view, const struct root_path *path, size_t index,
                              size_t skipped)
{
    struct writer *out = view->out;
    struct named_object step;
    CLEANUP(text_deinit) struct text member = {0};
    TRY(heap_view_object(view, path->nodes.items[index], &step));
    if (index) {
        struct heap_object before;
        TRY(object_index_read(view->runtime, &view->graph->index, path->nodes.items[index - 1], &before));
        TRY(out_tolerate(out, step_name_append(view->graph, &before, step.object.address, &member)));
    }
    out_begin_object(out, NULL);
    out_address(out, "address", NULL, step.object.address);
    out_string(out, "type", NULL, step.type);
    out_string(out, "via", NULL, member.length ? text_string(&member) : NULL);
    out_number(out, "skipped", NULL, skipped);
    out_end(out);
    if (skipped)
        out_line(out, "             ... %zu more objects (-nofold shows them)", skipped);
    out_line(out, "          -> %016" PRIx64 " %s%s%s%s", step.object.address, step.type,
             member.length ? " (" : "", text_string(&member), member.length ? ")" : "");
    TRY(text_error(&member));
    return out_stream(out);
}

struct shown_types {
    const struct object_type *types[MAX_SHOWN];
    size_t count;
};

// Moves `*index` on to the next object that a folded path must show.
static struct error *skip_repeats(const struct heap_view *view, const struct root_path *path,
                                  struct shown_types *shown, size_t *index)
{
    size_t ending = path->nodes.count - MIN(path->nodes.count, LAST_SHOWN);
    for (size_t start = *index; *index < ending && shown->count < MAX_SHOWN; ++*index) {
        if (*index - start == RUN_END && ending - *index > RUN_END)
            *index = ending - RUN_END;
        struct heap_object object;
        TRY(object_index_read(view->runtime, &view->graph->index, path->nodes.items[*index], &object));
        unsigned times = 0;
        for (size_t i = 0; i < shown->count; i++)
            times += shown->types[i] == object.type;
        if (times < TIMES_SHOWN) {
            shown->types[shown->count++] = object.type;
            return NULL;
        }
    }
    *index = MAX(*index, ending);
    return NULL;
}

struct error *path_put(const struct heap_view *view, const struct root_path *path, bool is_folded)
{
    struct shown_types shown = {0};
    out_number(view->out, "length", NULL, path->nodes.count);
    out_begin_array(view->out, "path");
    for (size_t index = 0; index < path->nodes.count;) {
        size_t next = index;
        if (is_folded)
            TRY(skip_repeats(view, path, &shown, &next));
        for (bool is_short = next - index < MIN_FOLD; is_short && index < next; index++)
            TRY(put_step(view, path, index, 0));
        TRY(put_step(view, path, next, next - index));
        index = next + 1;
    }
    out_end(view->out);
    out_blank_line(view->out);
    return NULL;
}
