#include "base/cleanup.h"
#include "commands/root_output.h"
#include "contracts/handles.h"

#include <inttypes.h>
#include <strings.h>

enum { OPTION_TYPE, OPTION_STAT };

// In the order of SOS's summary.
static const struct {
    enum handle_kind kind;
    const char *label;
} summary[] = {
    {HANDLE_STRONG, "Strong Handles:"},         {HANDLE_PINNED, "Pinned Handles:"},
    {HANDLE_REF_COUNTED, "Ref Count Handles:"}, {HANDLE_WEAK_LONG, "Weak Long Handles:"},
    {HANDLE_WEAK_SHORT, "Weak Short Handles:"}, {HANDLE_WEAK_INTERIOR, "Weak Interior Pointer Handles:"},
    {HANDLE_DEPENDENT, "Dependent Handles:"},
};

static struct error *parse_kind(const char *word, unsigned *kinds)
{
    for (size_t i = 0; i < COUNT_OF(summary); i++) {
        *kinds = 1U << summary[i].kind;
        if (strcasecmp(word, handle_kind_name(summary[i].kind)) == 0)
            return NULL;
    }
    return error_new(ERROR_USAGE,
                     "'%s' is no type of handle. They are Strong, Pinned, RefCounted, WeakLong, WeakShort, "
                     "WeakInteriorPointer and Dependent",
                     word);
}

static void put_data(struct writer *out, const struct gc_handle *handle)
{
    if (handle->kind == HANDLE_REF_COUNTED)
        out_number(out, out->json ? "reference_count" : "data", NULL, handle->reference_count);
    else if (handle->kind == HANDLE_DEPENDENT)
        out_address(out, out->json ? "dependent" : "data", NULL, handle->dependent);
    else if (handle->kind == HANDLE_WEAK_INTERIOR)
        out_address(out, out->json ? "interior_slot" : "data", NULL, handle->interior);
    else if (!out->json)
        out_string(out, "data", NULL, "");
}

static struct error *put_handle(struct writer *out, const struct gc_handle *handle,
                                const struct held_object *held)
{
    out_begin_row(out);
    out_address(out, "handle", NULL, handle->address);
    out_string(out, "kind", NULL, handle_kind_name(handle->kind));
    out_address(out, "object", NULL, handle->object);
    held_object_put_size(out, held);
    put_data(out, handle);
    out_string(out, "type", NULL, held->type_name);
    out_bool(out, "is_root", NULL, handle->is_root);
    out_end(out);
    return out_stream(out);
}

static void put_summary(struct writer *out, const uint64_t counts[HANDLE_KIND_LIMIT])
{
    out_blank_line(out);
    out_line(out, "Handles:");
    out_begin_object(out, "kinds");
    for (size_t i = 0; i < COUNT_OF(summary); i++) {
        uint64_t count = counts[summary[i].kind];
        out_number(out, handle_kind_name(summary[i].kind), NULL, count);
        if (count)
            out_line(out, "    %-21s %" PRIu64, summary[i].label, count);
    }
    out_end(out);
}

static struct error *run_gchandles(struct invocation *call)
{
    static const struct column columns[] = {
        {"handle", "Handle", ADDRESS_WIDTH},
        {"kind", "Type", -19},
        {"object", "Object", ADDRESS_WIDTH},
        {"size", "Size", 8},
        {"data", "Data", ADDRESS_WIDTH},
        {"type", "Type", 0},
        {0},
    };
    struct writer *out = call->out;
    bool lists = !call->option_values[OPTION_STAT];
    unsigned kinds = ~0U;
    if (call->option_values[OPTION_TYPE])
        TRY(parse_kind(call->option_values[OPTION_TYPE], &kinds));
    CLEANUP(heap_view_deinit) struct heap_view view = {0};
    CLEANUP(vector_deinit) gc_handle_list handles = {0};
    CLEANUP(vector_deinit) type_total_list totals = {0};
    TRY(heap_view_open(call, &view));
    struct error *damage = handles_list(view.runtime, &handles);
    TRY(handles.count ? out_tolerate(out, error_context(damage, "some handles may be left out")) : damage);
    vector_sort(&handles);

    uint64_t counts[HANDLE_KIND_LIMIT] = {0};
    if (lists)
        out_begin_table(out, "handles", columns);
    vector_foreach (handle, &handles) {
        if (!(kinds >> handle->kind & 1))
            continue;
        struct held_object held;
        counts[handle->kind]++;
        TRY(held_object_read(&view, handle->address, handle->object, &held));
        TRY(held_object_count(&held, &totals));
        if (lists)
            TRY(put_handle(out, handle, &held));
    }
    if (lists) {
        out_end(out);
        out_blank_line(out);
    }
    TRY(heap_view_put_totals(&view, &totals));
    put_summary(out, counts);
    return NULL;
}

const struct command gchandles_command = {
    .name = "gchandles",
    .spelling = "GCHandles",
    .summary = "List the GC handles, and count their objects by type",
    .description = "Strong and Pinned handles are roots, and so is a RefCounted one whose count is\n"
                   "not zero. Data is that count, the object that a Dependent handle keeps alive,\n"
                   "or the place of a WeakInteriorPointer's pointer. Empty handles are left out.",
    .options =
        {
            [OPTION_TYPE] = {"type", "handles of one type, such as Strong or Pinned", .value_name = "NAME"},
            [OPTION_STAT] = {"stat", "only the counts"},
        },
    .examples = {"gchandles -stat", "gchandles -type Pinned"},
    .run = run_gchandles,
};
