#include "base/cleanup.h"
#include "commands/heap_output.h"

#include <inttypes.h>

struct verifier {
    struct heap_view view;
    const struct heap_object *holder;
    uint64_t object_count;
    uint64_t error_count;
    // A bit for each word of each range, set where an object begins.
    VECTOR(uint8_t *) starts;
};

static void verifier_deinit(struct verifier *verifier)
{
    heap_view_deinit(&verifier->view);
    vector_foreach (bits, &verifier->starts)
        free(*bits);
    vector_deinit(&verifier->starts);
}

static uint8_t *start_byte(const struct verifier *verifier, const struct heap_range *range, uint64_t address,
                           uint8_t *mask)
{
    uint64_t word = (address - range->start) / OBJECT_WORD;
    *mask = (uint8_t)(1U << word % 8);
    return verifier->starts.items[range - verifier->view.heap->ranges.items] + word / 8;
}

static struct error *mark_starts(void *context, unsigned walker, const struct heap_range *range,
                                 const struct heap_object *objects, size_t count)
{
    (void)walker;
    for (const struct heap_object *object = objects; object < objects + count; object++) {
        uint8_t mask;
        uint8_t *byte = start_byte(context, range, object->address, &mask);
        *byte |= object->type->is_free ? 0 : mask;
    }
    return NULL;
}

static struct error *put_error(struct verifier *verifier, uint64_t address, const char *kind,
                               struct text *detail)
{
    struct writer *out = verifier->view.out;
    verifier->error_count++;
    out_begin_object(out, NULL);
    out_address(out, "address", NULL, address);
    out_string(out, "kind", NULL, kind);
    out_string(out, "detail", NULL, text_string(detail));
    out_end(out);
    out_line(out, "%016" PRIx64 " %-13s %s", address, kind, text_string(detail));
    TRY(text_error(detail));
    return out_stream(out);
}

static struct error *check_reference(void *context, uint64_t offset, uint64_t reference)
{
    struct verifier *verifier = context;
    const struct heap_range *range = gc_heap_range_of(verifier->view.heap, reference);
    uint8_t mask = 0;
    if (range && reference % OBJECT_WORD == 0 && (*start_byte(verifier, range, reference, &mask) & mask))
        return NULL;
    // What was skipped has been reported, and may well hold objects.
    const struct heap_damage *damage = vector_floor(&verifier->view.report.damage, reference);
    if (damage && reference < damage->end)
        return NULL;
    CLEANUP(text_deinit) struct text detail = {0};
    text_printf(&detail, "at offset %" PRIu64 " it refers to 0x%" PRIx64 ", which is %s", offset, reference,
                range ? "no object's start" : "not in the heap");
    return put_error(verifier, verifier->holder->address, "bad-reference", &detail);
}

static struct error *check_objects(void *context, unsigned walker, const struct heap_range *range,
                                   const struct heap_object *objects, size_t count)
{
    (void)walker;
    (void)range;
    struct verifier *verifier = context;
    verifier->object_count += count;
    for (verifier->holder = objects; verifier->holder < objects + count; verifier->holder++)
        TRY(out_tolerate(verifier->view.out, object_references(verifier->view.runtime, verifier->holder,
                                                               check_reference, verifier)));
    return NULL;
}

static struct error *run_verifyheap(struct invocation *call)
{
    CLEANUP(verifier_deinit) struct verifier verifier = {0};
    struct heap_view *view = &verifier.view;
    TRY(heap_view_open(call, view));
    vector_foreach (range, &view->heap->ranges) {
        TRY(vector_push(&verifier.starts, NULL));
        uint8_t *bits = verifier.starts.items[verifier.starts.count - 1] =
            calloc((range->end - range->start) / OBJECT_WORD / 8 + 1, 1);
        if (!bits)
            return error_no_memory();
    }
    TRY(heap_walk(view->runtime, view->heap,
                  &(struct heap_visitor){mark_starts, &verifier, true, 0, UINT64_MAX}, &view->report));
    out_begin_array(call->out, "errors");
    vector_foreach (damage, &view->report.damage) {
        CLEANUP(text_deinit) struct text detail = {0};
        text_printf(&detail, "%s; %" PRIu64 " bytes are skipped", damage_description(damage),
                    damage->end - damage->start);
        TRY(put_error(&verifier, damage->start, damage->kind == DAMAGE_MISSING ? "missing" : "bad-object",
                      &detail));
    }
    CLEANUP(walk_report_deinit) struct walk_report again = {0};
    TRY(heap_walk(view->runtime, view->heap,
                  &(struct heap_visitor){check_objects, &verifier, false, 0, UINT64_MAX}, &again));
    out_end(call->out);
    out_number(call->out, "object_count", NULL, verifier.object_count);
    out_line(call->out, "%" PRIu64 " objects verified, %" PRIu64 " errors.", verifier.object_count,
             verifier.error_count);
    TRY(heap_view_put_skipped(view));
    if (!verifier.error_count && writer_is_complete(call->out))
        out_line(call->out, "No heap corruption detected.");
    return NULL;
}

const struct command verifyheap_command = {
    .name = "verifyheap",
    .spelling = "VerifyHeap",
    .summary = "Check that the GC heap is sound",
    .description = "Every object must have a type and fit its region, and every reference in one\n"
                   "must lead to the start of another. Finding an error is not a failure.",
    .examples = {"verifyheap"},
    .run = run_verifyheap,
};
