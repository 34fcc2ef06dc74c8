#include "commands/root_output.h"

#include <inttypes.h>

struct error *held_object_read(const struct heap_view *view, uint64_t holder, uint64_t reference,
                               struct held_object *held)
{
    *held = (struct held_object){{reference}};
    struct error *error = gc_heap_range_of(view->heap, reference)
                              ? heap_object_read(view->runtime, reference, &held->object)
                              : error_new(ERROR_BAD_DATA, "0x%" PRIx64 " is not in the GC heap", reference);
    if (!error)
        return heap_view_type_name(view, held->object.type, &held->type_name);
    held->object.type = NULL;
    return out_tolerate(view->out, error_context(error, "the reference at 0x%" PRIx64, holder));
}

struct error *held_object_count(const struct held_object *held, type_total_list *totals)
{
    const struct heap_object *object = &held->object;
    return object->type ? totals_add(totals, (struct type_total){object->size, 1, object->type}) : NULL;
}

void held_object_put_size(struct writer *out, const struct held_object *held)
{
    if (held->object.type)
        out_number(out, "size", NULL, held->object.size);
    else
        out_null(out, "size");
}
