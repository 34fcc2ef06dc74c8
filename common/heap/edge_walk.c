#include "heap/edge_walk.h"

#include "base/cleanup.h"
#include "heap/heap_window.h"

enum { EDGE_BATCH_SIZE = 1024, PAGE_SIZE = 4096 };

struct scanner {
    const struct edge_source *source;
    const struct edge_visitor *visitor;
    uint64_t range_end;
    uint32_t holder_node;
    bool may_hold_statics;
    size_t edge_count;
    struct edge edges[EDGE_BATCH_SIZE];
    struct heap_window window;
};

static void flush(struct scanner *scanner)
{
    const struct edge_visitor *visitor = scanner->visitor;
    if (visitor->is_parallel) {
        visitor->visit(visitor->context, scanner->edges, scanner->edge_count);
    } else {
        HOLD_TARGET(scanner->source->runtime->target);
        visitor->visit(visitor->context, scanner->edges, scanner->edge_count);
    }
    scanner->edge_count = 0;
}

static inline void add_edge(struct scanner *scanner, uint32_t to)
{
    scanner->edges[scanner->edge_count++] = (struct edge){scanner->holder_node, to};
    if (scanner->edge_count == EDGE_BATCH_SIZE)
        flush(scanner);
}

static void note_broken(const struct scanner *scanner)
{
    struct broken_holders *broken = scanner->source->broken;
    __atomic_store_n(&broken->has_any, true, __ATOMIC_RELAXED);
    __atomic_fetch_or(&broken->bits[scanner->holder_node / 8], 1U << scanner->holder_node % 8,
                      __ATOMIC_RELAXED);
}

static inline struct error *scan_run(struct scanner *scanner, uint64_t slot, uint64_t count)
{
    struct heap_window *window = &scanner->window;
    for (uint64_t end = slot + count * OBJECT_WORD; slot < end; slot += OBJECT_WORD) {
        if (!heap_window_holds(window, slot, OBJECT_WORD)) {
            TRY(heap_window_move(window, scanner->source->runtime->target, slot, OBJECT_WORD,
                                 scanner->range_end));
            if (!window->bytes.size) {
                uint64_t missing = MIN(end - slot, PAGE_SIZE - slot % PAGE_SIZE);
                note_broken(scanner);
                slot += missing - OBJECT_WORD;
                continue;
            }
        }
        uint64_t reference = decode_uint(heap_window_at(window, slot), OBJECT_WORD, false);
        if (!reference || (scanner->may_hold_statics && heap_roots_has_slot(scanner->source->roots, slot)))
            continue;
        uint32_t node = object_index_node(scanner->source->index, reference);
        if (node)
            add_edge(scanner, node);
        else
            note_broken(scanner);
    }
    return NULL;
}

static struct error *scan_array(struct scanner *scanner, const struct heap_object *object)
{
    const struct object_type *type = object->type;
    uint64_t element = object->address + type->first_element;
    uint64_t end = object->address + object->size - OBJECT_WORD;
    if (type->is_array_of_references) {
        const struct static_reference *last = vector_floor(&scanner->source->roots->statics, end - 1);
        scanner->may_hold_statics = last && last->slot >= element;
        struct error *error = scan_run(scanner, element, (end - element) / OBJECT_WORD);
        scanner->may_hold_statics = false;
        return error;
    }
    for (; element < end; element += type->component_size) {
        for (const struct reference_run *run = type->runs; run < type->runs + type->run_count; run++)
            TRY(scan_run(scanner, element + run->offset, run->count));
    }
    return NULL;
}

static struct error *scan_fields(struct scanner *scanner, const struct heap_object *object)
{
    const struct object_type *type = object->type;
    if (type->run_count && type->component_size)
        return scan_array(scanner, object);
    for (uint32_t i = 0; i < type->run_count; i++)
        TRY(scan_run(scanner, object->address + type->runs[i].offset, type->runs[i].count));
    return NULL;
}

static struct error *scan_objects(void *context, unsigned walker, const struct heap_range *range,
                                  const struct heap_object *objects, size_t count)
{
    struct scanner *scanner = (struct scanner *)context + walker;
    const struct edge_source *source = scanner->source;
    const struct heap_roots *roots = source->roots;
    const struct dependence *before = vector_floor(&roots->dependences, objects->address - 1);
    size_t next = before ? (size_t)(before - roots->dependences.items) + 1 : 0;
    scanner->range_end = range->end;
    // Unless there is free space among them, the objects have consecutive numbers.
    uint32_t first = object_index_node(source->index, objects->address);
    bool are_consecutive =
        first && object_index_node(source->index, objects[count - 1].address) == first + count - 1;
    for (const struct heap_object *object = objects; object < objects + count; object++) {
        scanner->holder_node = are_consecutive ? first + (uint32_t)(object - objects)
                                               : object_index_node(source->index, object->address);
        uint32_t type = object->type->index;
        if (!scanner->holder_node || type >= source->index->totals.count)
            continue;
        TRY(scan_fields(scanner, object));
        if (source->keepers[type])
            add_edge(scanner, source->keepers[type]);
        for (; next < roots->dependences.count && roots->dependences.items[next].key <= object->address;
             next++) {
            if (roots->dependences.items[next].key == object->address)
                add_edge(scanner, roots->dependences.items[next].node);
        }
    }
    return NULL;
}

struct error *edge_walk(const struct edge_source *source, const struct edge_visitor *visitor)
{
    CLEANUP(free_pointer) struct scanner *scanners = calloc(MAX_WALKERS, sizeof *scanners);
    if (!scanners)
        return error_no_memory();
    for (size_t i = 0; i < MAX_WALKERS; i++) {
        scanners[i].source = source;
        scanners[i].visitor = visitor;
    }
    struct heap_visitor objects = {scan_objects, scanners, true, 0, UINT64_MAX, "Reading references"};
    CLEANUP(walk_report_deinit) struct walk_report as_before = {0};
    TRY(heap_walk(source->runtime, source->heap, &objects, &as_before));
    for (size_t i = 0; i < MAX_WALKERS; i++)
        flush(&scanners[i]);
    return NULL;
}
