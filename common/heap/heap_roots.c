#include "heap/heap_roots.h"

#include "contracts/finalizer_queue.h"
#include "contracts/reader.h"

#include <inttypes.h>

struct gathering {
    struct runtime *runtime;
    const struct object_index *index;
    struct heap_roots *roots;
    managed_thread_list threads;
    uint64_t stray_count; // of roots that lead to no object
    uint64_t first_stray;
};

static void gathering_deinit(struct gathering *gathering)
{
    vector_deinit(&gathering->threads);
}

struct error *heap_roots_note_gap(struct heap_roots *roots, struct error *error, const char *what)
{
    if (!error || error_is_fatal(error))
        return error;
    CLEANUP(error_cleanup) struct error *gap = error_context(error, "%s may be missing from the roots", what);
    TRY(vector_make_room(&roots->gaps, sizeof(struct error *)));
    return vector_push(&roots->gaps, TAKE(gap));
}

static uint32_t node_of(struct gathering *gathering, uint64_t object)
{
    uint32_t node = object_index_node(gathering->index, object);
    if (object && !node && !gathering->stray_count++)
        gathering->first_stray = object;
    return node;
}

static struct error *add_root(struct gathering *gathering, struct root root)
{
    return root.node ? vector_push(&gathering->roots->all, root) : NULL;
}

static struct error *add_statics(struct gathering *gathering)
{
    static const char what[] = "static fields";
    static_reference_list *statics = &gathering->roots->statics;
    TRY(heap_roots_note_gap(gathering->roots, static_references_list(gathering->runtime, statics), what));
    vector_sort(statics);
    READER(in, gathering->runtime);
    vector_foreach (field, statics) {
        uint32_t node = field->is_collectible ? 0 : node_of(gathering, read_pointer(&in, field->slot));
        TRY(add_root(gathering,
                     (struct root){node, ROOT_STATIC, field->slot, field->os_thread, .field = field}));
    }
    return heap_roots_note_gap(gathering->roots, reader_finish(&in), what);
}

static struct error *add_handles(struct gathering *gathering)
{
    CLEANUP(vector_deinit) gc_handle_list handles = {0};
    TRY(heap_roots_note_gap(gathering->roots, handles_list(gathering->runtime, &handles), "handles"));
    vector_foreach (handle, &handles) {
        uint32_t node = handle->is_root ? node_of(gathering, handle->object) : 0;
        uint32_t dependent = handle->kind == HANDLE_DEPENDENT ? node_of(gathering, handle->dependent) : 0;
        TRY(add_root(gathering, (struct root){node, ROOT_HANDLE, handle->address, .handle = handle->kind}));
        if (dependent)
            TRY(vector_push(&gathering->roots->dependences, (struct dependence){handle->object, dependent}));
    }
    vector_sort(&gathering->roots->dependences);
    return NULL;
}

static struct error *add_thread_statics(struct gathering *gathering)
{
    vector_foreach (thread, &gathering->threads) {
        uint64_t holder = 0;
        TRY(heap_roots_note_gap(gathering->roots, thread_statics_holder(gathering->runtime, thread, &holder),
                                "thread statics"));
        TRY(add_root(gathering,
                     (struct root){node_of(gathering, holder), ROOT_THREAD_STATICS, 0, thread->os_id}));
    }
    return NULL;
}

static struct error *add_frame_root(struct gathering *gathering, const struct stack_root *frame,
                                    uint64_t os_id)
{
    struct root root = {0, frame->is_conservative ? ROOT_CONSERVATIVE : ROOT_STACK, frame->slot, os_id,
                        .frame = frame};
    if (frame->is_interior || frame->is_conservative)
        TRY(object_index_holder(gathering->runtime, gathering->index, frame->value, &root.node));
    else
        root.node = node_of(gathering, frame->value);
    return add_root(gathering, root);
}

static struct error *add_stacks(struct gathering *gathering)
{
    static const char what[] = "a stack's references";
    stack_root_list *frames = &gathering->roots->frames;
    CLEANUP(vector_deinit) address_list owners = {0};
    vector_foreach (thread, &gathering->threads) {
        TRY(heap_roots_note_gap(gathering->roots,
                                error_context(stack_roots_list(gathering->runtime, thread, frames),
                                              "thread 0x%" PRIx64, thread->os_id),
                                what));
        while (owners.count < frames->count)
            TRY(vector_push(&owners, thread->os_id));
    }
    for (int is_conservative = 0; is_conservative <= 1; is_conservative++) {
        for (size_t i = 0; i < owners.count; i++) {
            if (frames->items[i].is_conservative == is_conservative)
                TRY(heap_roots_note_gap(gathering->roots,
                                        add_frame_root(gathering, &frames->items[i], owners.items[i]), what));
        }
    }
    return NULL;
}

static struct error *add_finalizable(struct gathering *gathering)
{
    static const char what[] = "objects that wait for their finalizers";
    CLEANUP(vector_deinit) finalizer_segment_list segments = {0};
    TRY(heap_roots_note_gap(gathering->roots, finalizer_queue_list(gathering->runtime, &segments), what));
    READER(in, gathering->runtime);
    vector_foreach (segment, &segments) {
        for (uint64_t slot = segment->start; segment->is_ready && slot < segment->end && !in.error;
             slot += OBJECT_WORD)
            TRY(add_root(gathering,
                         (struct root){node_of(gathering, read_pointer(&in, slot)), ROOT_FINALIZER, slot}));
    }
    return heap_roots_note_gap(gathering->roots, reader_finish(&in), what);
}

struct error *heap_roots_read(struct runtime *runtime, const struct object_index *index,
                              struct heap_roots *roots)
{
    CLEANUP(gathering_deinit) struct gathering gathering = {runtime, index, roots};
    TRY(heap_roots_note_gap(roots, managed_threads_list(runtime, &gathering.threads), "threads"));
    TRY(add_statics(&gathering));
    TRY(add_handles(&gathering));
    TRY(add_thread_statics(&gathering));
    TRY(add_stacks(&gathering));
    TRY(add_finalizable(&gathering));
    if (!gathering.stray_count)
        return NULL;
    return heap_roots_note_gap(roots,
                               error_new(ERROR_BAD_DATA,
                                         "%" PRIu64 " roots lead to no object, the first to 0x%" PRIx64,
                                         gathering.stray_count, gathering.first_stray),
                               "damaged objects");
}

void heap_roots_deinit(struct heap_roots *roots)
{
    vector_foreach (gap, &roots->gaps)
        error_destroy(*gap);
    vector_deinit(&roots->gaps);
    vector_deinit(&roots->all);
    vector_deinit(&roots->dependences);
    vector_deinit(&roots->statics);
    vector_deinit(&roots->frames);
}

const struct static_reference *heap_roots_static_at(const struct heap_roots *roots, uint64_t slot)
{
    const struct static_reference *field = vector_floor(&roots->statics, slot);
    return field && field->slot == slot ? field : NULL;
}

bool heap_roots_has_slot(const struct heap_roots *roots, uint64_t slot)
{
    const struct static_reference *field = heap_roots_static_at(roots, slot);
    return field && !field->is_collectible;
}
