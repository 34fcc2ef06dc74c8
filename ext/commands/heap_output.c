#include "commands/heap_output.h"

#include "analysis/display_name.h"
#include "heap/root_paths.h"

#include <inttypes.h>
#include <strings.h>

const char *generation_name(enum generation generation)
{
    static const char *const names[GENERATION_COUNT] = {"gen0", "gen1", "gen2", "large", "pinned", "frozen"};
    return names[generation];
}

struct error *generation_parse(const char *word, unsigned *skipped)
{
    static const char *const aliases[GENERATION_COUNT] = {"0", "1", "2", "loh", "poh", "foh"};
    for (unsigned generation = 0; generation < GENERATION_COUNT; generation++) {
        *skipped = ~(1U << generation);
        if (strcasecmp(word, generation_name(generation)) == 0 || strcasecmp(word, aliases[generation]) == 0)
            return NULL;
    }
    return error_new(ERROR_USAGE, "'%s' is no generation. They are gen0, gen1, gen2, loh, poh and foh", word);
}

const char *damage_description(const struct heap_damage *damage)
{
    static const char *const descriptions[] = {
        [DAMAGE_MISSING] = "the memory is missing",
        [DAMAGE_NO_TYPE] = "the MethodTable is wrong or cannot be read",
        [DAMAGE_TOO_LARGE] = "the object is larger than the room that it has",
    };
    return descriptions[damage->kind];
}

struct error *heap_view_open(struct invocation *call, struct heap_view *view)
{
    view->out = call->out;
    TRY(invocation_runtime(call, &view->runtime));
    return heap_view_read(view);
}

struct error *heap_view_tolerate(const struct heap_view *view, struct error *error)
{
    return out_tolerate(view->out, view->label ? error_context(error, "%s", view->label) : error);
}

NEVER_NULL static struct error *gc_in_progress(void)
{
    return error_new(ERROR_BAD_DATA, "a GC is in progress, so objects may be missed, misread or counted "
                                     "twice. Look again when it has ended");
}

struct error *heap_view_read(struct heap_view *view)
{
    TRY(gc_heap_read(view->runtime, &view->heap));
    if (view->heap->is_collecting)
        TRY(heap_view_tolerate(view, gc_in_progress()));
    if (view->heap->damage)
        TRY(heap_view_tolerate(view, error_new(ERROR_BAD_DATA,
                                               "a part of the heap, of unknown size, may be left out: %s",
                                               view->heap->damage)));
    return NULL;
}

struct error *heap_warn_if_collecting(struct runtime *runtime, struct writer *out)
{
    const struct gc_heap *heap = NULL;
    TRY(error_unless_fatal(gc_heap_read(runtime, &heap)));
    return heap && heap->is_collecting ? out_tolerate(out, gc_in_progress()) : NULL;
}

struct error *heap_runtime_open(struct invocation *call, struct runtime **runtime)
{
    TRY(invocation_runtime(call, runtime));
    return heap_warn_if_collecting(*runtime, call->out);
}

void heap_view_deinit(struct heap_view *view)
{
    walk_report_deinit(&view->report);
}

// While a background GC sweeps, dead objects refer to others that are gone, which does no harm.
static struct error *put_broken_references(const struct heap_view *view)
{
    struct heap_graph *graph = view->graph;
    if (!view->reached)
        TRY(heap_graph_need_origins(graph));
    const uint32_t *reached = view->reached ? view->reached : graph->origins;
    uint32_t count = 0;
    uint32_t first = 0;
    for (uint32_t node = 1; node < graph->index.node_count; node++) {
        if (graph->broken.bits[node / 8] >> node % 8 & 1 && reached[node] && !count++)
            first = node;
    }
    if (!count)
        return NULL;
    return heap_view_tolerate(
        view, error_new(ERROR_BAD_DATA,
                        "references of %u objects could not be followed, the first in 0x%" PRIx64
                        ", so live objects may look dead. verifyheap lists them",
                        count, object_index_address(&graph->index, first)));
}

struct error *heap_view_put_skipped(const struct heap_view *view)
{
    const struct heap_graph *graph = view->graph;
    const struct walk_report *report = graph ? &graph->index.report : &view->report;
    if (graph && graph->broken.has_any)
        TRY(put_broken_references(view));
    out_number(view->out, "skipped_bytes", NULL, report->skipped_bytes);
    if (!report->damage.count)
        return NULL;
    return heap_view_tolerate(view,
                              error_new(ERROR_BAD_DATA,
                                        "%" PRIu64 " bytes of the heap were skipped, first at 0x%" PRIx64
                                        ", where %s. verifyheap lists the places",
                                        report->skipped_bytes, report->damage.items->start,
                                        damage_description(report->damage.items)));
}

struct error *heap_view_type_name(const struct heap_view *view, const struct object_type *type,
                                  const char **name)
{
    return heap_view_tolerate(view, type_display_name(view->runtime, type->method_table, name));
}

struct error *heap_view_put_total(const struct heap_view *view, const struct type_total *total)
{
    struct writer *out = view->out;
    const char *name;
    TRY(heap_view_type_name(view, total->type, &name));
    out_begin_row(out);
    out_address(out, "mt", NULL, total->type->method_table);
    out_number(out, "count", NULL, total->count);
    out_number(out, "bytes", NULL, total->bytes);
    if (view->has_retained)
        out_number(out, "retained", NULL, total->retained);
    out_string(out, "name", NULL, name);
    out_end(out);
    return out_stream(out);
}

void heap_view_begin_totals(const struct heap_view *view)
{
    static const struct column columns[][6] = {
        {{"mt", "MT", ADDRESS_WIDTH},
         {"count", "Count", 10},
         {"bytes", "TotalSize", 12},
         {"name", "Class Name"}},
        {{"mt", "MT", ADDRESS_WIDTH},
         {"count", "Count", 10},
         {"bytes", "TotalSize", 12},
         {"retained", "Retained", 12},
         {"name", "Class Name"}},
    };
    out_begin_table(view->out, "types", columns[view->has_retained]);
}

struct error *heap_view_put_totals(const struct heap_view *view, type_total_list *totals)
{
    struct writer *out = view->out;
    struct type_total sum = {0};
    totals_rank(totals, view->ranks_by_count);
    out_line(out, "Statistics:");
    heap_view_begin_totals(view);
    vector_foreach (total, totals) {
        TRY(heap_view_put_total(view, total));
        sum.count += total->count;
        sum.bytes += total->bytes;
    }
    out_end(out);
    out_number(out, "count", NULL, sum.count);
    out_number(out, "bytes", NULL, sum.bytes);
    out_line(out, "Total %" PRIu64 " objects, %" PRIu64 " bytes", sum.count, sum.bytes);
    return NULL;
}
