#include "heap/root_name.h"

#include "analysis/method_name.h"
#include "base/cleanup.h"
#include "heap/member_name.h"

#include <ctype.h>

const char *root_kind_name(const struct root *root)
{
    static const char *const names[ROOT_KIND_COUNT] = {
        [ROOT_STATIC] = "static", [ROOT_HANDLE] = "handle",      [ROOT_THREAD_STATICS] = "thread-static",
        [ROOT_STACK] = "stack",   [ROOT_CONSERVATIVE] = "stack", [ROOT_FINALIZER] = "finalizer",
    };
    return names[root->kind == ROOT_STATIC && root->os_thread ? ROOT_THREAD_STATICS : root->kind];
}

static struct error *append_frame(struct runtime *runtime, const struct stack_root *frame, struct text *name)
{
    if (!frame->method_desc) {
        text_append(name, frame->holder ? frame->holder : "");
        return NULL;
    }
    struct method_desc method;
    const char *full = "";
    TRY(method_desc_read(runtime, frame->method_desc, &method));
    struct error *error = method_name(runtime, &method, &full);
    text_append(name, full);
    return error;
}

struct error *root_name_append(struct runtime *runtime, const struct root *root, struct text *name)
{
    if (root->kind == ROOT_STATIC)
        return static_name_append(runtime, root->field, name);
    if (root->kind == ROOT_STACK || root->kind == ROOT_CONSERVATIVE)
        return append_frame(runtime, root->frame, name);
    for (const char *word = root->kind == ROOT_HANDLE ? handle_kind_name(root->handle) : ""; *word; word++)
        text_append_char(name, (char)tolower(*word));
    return NULL;
}

struct error *root_label_append(struct runtime *runtime, const struct root *root, struct text *label)
{
    static const char *const phrases[ROOT_KIND_COUNT][2] = {
        [ROOT_STATIC] = {"static ", ""},
        [ROOT_HANDLE] = {"", " handle"},
        [ROOT_THREAD_STATICS] = {"a thread's table of statics", ""},
        [ROOT_STACK] = {"stack of ", ""},
        [ROOT_CONSERVATIVE] = {"stack of ", " (conservative)"},
        [ROOT_FINALIZER] = {"finalizer queue", ""},
    };
    text_append(label, root->kind == ROOT_STATIC && root->os_thread ? "thread " : "");
    text_append(label, phrases[root->kind][0]);
    struct error *error = root_name_append(runtime, root, label);
    text_append(label, phrases[root->kind][1]);
    return error;
}

struct slot_search {
    const struct heap_roots *roots;
    uint64_t holder;
    uint64_t wanted;
    uint64_t offset; // zero until it is found
};

// An error is the one way to end the search of a large array.
static struct error *stop_at_wanted(void *context, uint64_t offset, uint64_t reference)
{
    struct slot_search *search = context;
    if (reference != search->wanted || heap_roots_has_slot(search->roots, search->holder + offset))
        return NULL;
    search->offset = offset;
    return error_new(ERROR_NOT_FOUND, "found");
}

static bool is_dependence(const struct heap_graph *graph, uint64_t key, uint32_t node)
{
    const struct dependence *first = graph->roots.dependences.items;
    const struct dependence *last = vector_floor(&graph->roots.dependences, key);
    for (size_t i = last ? (size_t)(last - first) + 1 : 0; i && first[i - 1].key == key; i--) {
        if (first[i - 1].node == node)
            return true;
    }
    return false;
}

struct error *step_name_append(const struct heap_graph *graph, const struct heap_object *from, uint64_t to,
                               struct text *name)
{
    struct slot_search search = {&graph->roots, from->address, to};
    CLEANUP(error_cleanup)
    struct error *error = object_references(graph->runtime, from, stop_at_wanted, &search);
    const struct static_reference *field = heap_roots_static_at(&graph->roots, from->address + search.offset);
    if (search.offset && field) {
        text_append(name, "static ");
        return static_name_append(graph->runtime, field, name);
    }
    if (search.offset)
        return member_name_append(graph->runtime, from, search.offset, name);
    uint32_t node = object_index_node(&graph->index, to);
    if (is_dependence(graph, from->address, node))
        text_append(name, "dependent handle");
    else if (from->type->index < graph->index.totals.count && graph->keepers[from->type->index] == node)
        text_append(name, "collectible type");
    return TAKE(error);
}
