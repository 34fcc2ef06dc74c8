#include "hang/async_graph.h"

#include "base/cleanup.h"
#include "contracts/reader.h"
#include "hang/task_state.h"

enum { MARK_REACHED = 0x40, MARK_COVERED = 0x80 };

struct builder {
    struct async_graph *graph;
    // By the type's index. Most tasks on a heap are completed, and are passed over by their flags alone.
    VECTOR(struct verdict {
        bool is_known;
        bool is_wanted;
        uint32_t flags_offset; // zero for a pooled box
    }) verdicts;
    address_list found;
    address_list waiters;
    VECTOR(struct wait {
        struct async_node *awaited;
        uint64_t waiter;
    }) waits;
};

static void builder_deinit(struct builder *builder)
{
    vector_deinit(&builder->verdicts);
    vector_deinit(&builder->found);
    vector_deinit(&builder->waiters);
    vector_deinit(&builder->waits);
}

void async_graph_deinit(struct async_graph *graph)
{
    task_reader_deinit(&graph->reader);
    vector_deinit(&graph->nodes);
    map_deinit(&graph->entries);
}

static struct error *tolerate(const struct async_graph *graph, struct error *error)
{
    return error ? graph->tolerate(graph->context, error) : NULL;
}

static struct error *judge(struct task_reader *reader, const struct heap_object *object,
                           struct verdict *verdict)
{
    const struct exact_type *type;
    enum task_role role;
    verdict->is_known = true;
    if (object->type->is_free || object->type->component_size || !object->type->run_count)
        return NULL;
    TRY(exact_type_of(reader->runtime, object->type->method_table, &type));
    TRY(task_role_of(reader, type, &role));
    if (role_is_awaitable(role) && role != ROLE_POOLED_BOX) {
        struct value task;
        struct place flags;
        TRY(value_of_object(reader->runtime, object->address, &task));
        TRY(field_place(reader->runtime, &task, "m_stateFlags", &flags));
        verdict->flags_offset = (uint32_t)(flags.address - object->address);
    }
    verdict->is_wanted = role_is_awaitable(role);
    return NULL;
}

static struct error *collect(void *context, unsigned walker, const struct heap_range *range,
                             const struct heap_object *objects, size_t count)
{
    (void)walker;
    (void)range;
    struct builder *builder = context;
    struct async_graph *graph = builder->graph;
    READER(in, graph->reader.runtime);
    for (const struct heap_object *object = objects; object < objects + count; object++) {
        while (builder->verdicts.count <= object->type->index)
            TRY(vector_push(&builder->verdicts, (struct verdict){0}));
        struct verdict *verdict = &builder->verdicts.items[object->type->index];
        if (!verdict->is_known)
            TRY(tolerate(graph, judge(&graph->reader, object, verdict)));
        if (!verdict->is_wanted)
            continue;
        uint64_t flags = verdict->flags_offset && !graph->has_completed
                             ? read_uint(&in, object->address + verdict->flags_offset, sizeof(uint32_t))
                             : 0;
        TRY(tolerate(graph, reader_finish(&in)));
        if (!task_is_completed((uint32_t)flags))
            TRY(vector_push(&builder->found, object->address));
    }
    return NULL;
}

static struct error *add_node(struct async_graph *graph, struct async_node fresh, struct async_node **node)
{
    *node = arena_copy(&graph->reader.arena, &fresh, sizeof fresh);
    return *node ? vector_push(&graph->nodes, *node) : error_no_memory();
}

static struct error *add_link(struct async_graph *graph, struct async_node *awaited,
                              struct async_node *waiter)
{
    struct async_link *links = arena_alloc(&graph->reader.arena, 2 * sizeof *links);
    if (!links)
        return error_no_memory();
    links[0] = (struct async_link){waiter, awaited->waiters};
    links[1] = (struct async_link){awaited, waiter->awaited};
    awaited->waiters = &links[0];
    waiter->awaited = &links[1];
    return NULL;
}

// A node for each suspended method of a runtime-async task. `last` stays NULL if there is none.
static struct error *add_continuations(struct async_graph *graph, const struct async_frame *task,
                                       struct async_node **last)
{
    CLEANUP(continuation_walk_deinit) struct continuation_walk walk = {0};
    TRY(continuation_walk_begin(&graph->reader, &task->value, &walk));
    while (walk.next.object) {
        struct async_frame frame;
        struct async_node *node;
        TRY(tolerate(graph, continuation_walk_next(&graph->reader, &walk, &frame)));
        if (!frame.site)
            continue;
        TRY(add_node(graph,
                     (struct async_node){frame.value.object, task->value.object, frame.site,
                                         .flags = task->flags, .is_async = true, .is_found = true},
                     &node));
        TRY(*last ? add_link(graph, *last, node) : map_put(&graph->entries, task->value.object, node));
        *last = node;
    }
    return NULL;
}

static struct error *add_object(struct builder *builder, uint64_t address, bool is_found)
{
    struct async_graph *graph = builder->graph;
    struct value value;
    struct async_frame frame;
    struct async_node *last = NULL;
    TRY(value_of_object(graph->reader.runtime, address, &value));
    TRY(tolerate(graph, async_frame_read(&graph->reader, &value, &frame)));
    if (is_found && frame.role == ROLE_POOLED_BOX && frame.machine.kind == VALUE_NULL)
        return NULL;
    if (is_found && frame.role == ROLE_RUNTIME_TASK && !task_is_completed(frame.flags))
        TRY(tolerate(graph, add_continuations(graph, &frame, &last)));
    if (!last) {
        bool is_task = role_is_awaitable(frame.role) && frame.role != ROLE_POOLED_BOX;
        bool is_async = role_is_awaitable(frame.role) && frame.role != ROLE_TASK;
        TRY(add_node(graph,
                     (struct async_node){address, is_task ? address : 0, frame.site, .flags = frame.flags,
                                         .is_async = is_async && is_found, .is_found = is_found},
                     &last));
        TRY(map_put(&graph->entries, address, last));
    }
    builder->waiters.count = 0;
    if (is_found)
        TRY(tolerate(graph, continuations_list(&graph->reader, &value, &frame.machine, &builder->waiters)));
    vector_foreach (waiter, &builder->waiters)
        TRY(vector_push(&builder->waits, (struct wait){last, *waiter}));
    return NULL;
}

// Marks all that `start` leads to, and `start` itself only if it leads back there.
static struct error *flood(struct async_node *start, uint8_t mark, bool is_forwards, async_node_list *pending)
{
    TRY(vector_push(pending, start));
    while (pending->count) {
        const struct async_node *node = pending->items[--pending->count];
        for (struct async_link *link = is_forwards ? node->waiters : node->awaited; link; link = link->next) {
            if (link->node->marks & mark)
                continue;
            link->node->marks |= mark;
            TRY(vector_push(pending, link->node));
        }
    }
    return NULL;
}

// What no top leads to hangs from a cycle. Each such node is tried as a top, and then those are dropped that
// a later one leads to.
static struct error *choose_tops(struct async_graph *graph)
{
    CLEANUP(vector_deinit) async_node_list pending = {0};
    CLEANUP(vector_deinit) async_node_list tried = {0};
    vector_foreach (node, &graph->nodes) {
        (*node)->is_top = !(*node)->awaited;
        if ((*node)->is_top)
            TRY(flood(*node, MARK_REACHED, true, &pending));
    }
    vector_foreach (node, &graph->nodes) {
        if ((*node)->is_top || ((*node)->marks & MARK_REACHED))
            continue;
        TRY(vector_push(&tried, *node));
        TRY(flood(*node, MARK_REACHED, true, &pending));
    }
    while (tried.count) {
        struct async_node *node = tried.items[--tried.count];
        node->is_top = !(node->marks & MARK_COVERED);
        TRY(flood(node, MARK_COVERED, true, &pending));
    }
    return NULL;
}

struct error *async_graph_build(struct async_graph *graph, const struct gc_heap *heap,
                                struct walk_report *report)
{
    CLEANUP(builder_deinit) struct builder builder = {graph};
    TRY(heap_walk(graph->reader.runtime, heap,
                  &(struct heap_visitor){collect, &builder, false, 0, UINT64_MAX, "finding tasks"}, report));
    vector_foreach (address, &builder.found)
        TRY(tolerate(graph, add_object(&builder, *address, true)));
    // Backwards, since each link goes to the front of its list.
    while (builder.waits.count) {
        struct wait wait = builder.waits.items[--builder.waits.count];
        if (!map_get(&graph->entries, wait.waiter))
            TRY(tolerate(graph, add_object(&builder, wait.waiter, false)));
        struct async_node *waiter = map_get(&graph->entries, wait.waiter);
        if (waiter)
            TRY(add_link(graph, wait.awaited, waiter));
    }
    return choose_tops(graph);
}

struct error *async_graph_spread_mark(struct async_graph *graph, uint8_t mark)
{
    CLEANUP(vector_deinit) async_node_list pending = {0};
    vector_foreach (node, &graph->nodes) {
        if ((*node)->marks & mark)
            TRY(flood(*node, mark, false, &pending));
    }
    return NULL;
}
