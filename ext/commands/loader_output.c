#include "commands/loader_output.h"

#include "base/cleanup.h"
#include "contracts/loader_heaps.h"

#include <inttypes.h>

enum { LABEL_WIDTH = 21 };

#define KIND(name)                                                                                           \
    {                                                                                                        \
#name, LoaderAllocator_##name                                                                        \
    }

static const struct heap_kind {
    const char *name;
    enum layout_entry field;
} kinds[] = {
    KIND(LowFrequencyHeap), KIND(HighFrequencyHeap), KIND(StubHeap),
    KIND(ExecutableHeap),   KIND(FixupPrecodeHeap),  KIND(NewStubPrecodeHeap),
};

// A collectible context has fewer heaps than names for them.
static struct error *put_heap(struct runtime *runtime, struct writer *out, uint64_t allocator,
                              const struct heap_kind *kind, struct map *seen)
{
    CLEANUP(vector_deinit) heap_block_list blocks = {0};
    TRY(out_tolerate(out, loader_heap_blocks(runtime, allocator, kind->field, &blocks)));
    if (!blocks.count || map_get(seen, blocks.items->start))
        return NULL;
    TRY(map_put(seen, blocks.items->start, seen));
    CLEANUP(text_deinit) struct text line = {0};
    uint64_t reserved = 0;
    out_begin_object(out, NULL);
    out_string(out, "name", NULL, kind->name);
    out_begin_array(out, "blocks");
    vector_foreach (block, &blocks) {
        out_begin_object(out, NULL);
        out_address(out, "start", NULL, block->start);
        out_address(out, "end", NULL, block->end);
        out_end(out);
        text_printf(&line, "%" PRIx64 "(%" PRIx64 ") ", block->start, block->end - block->start);
        reserved += block->end - block->start;
    }
    out_end(out);
    out_number(out, "reserved", NULL, reserved);
    out_end(out);
    text_printf(&line, "Reserved: 0x%" PRIx64 " (%" PRIu64 ") bytes total.", reserved, reserved);
    out_line(out, "%s:%*s%s", kind->name, LABEL_WIDTH - (int)strlen(kind->name), "", text_string(&line));
    return text_error(&line);
}

struct error *loader_heaps_put(struct runtime *runtime, struct writer *out)
{
    CLEANUP(vector_deinit) address_list allocators = {0};
    CLEANUP(map_deinit) struct map seen = {0};
    TRY(out_tolerate(out, loader_allocators_list(runtime, &allocators)));
    out_line(out, "Loader Heap:");
    out_begin_array(out, "loaders");
    vector_foreach (allocator, &allocators) {
        out_begin_object(out, NULL);
        out_address(out, "address", "LoaderAllocator", *allocator);
        out_begin_array(out, "heaps");
        for (const struct heap_kind *kind = kinds; kind < kinds + COUNT_OF(kinds); kind++) {
            if (layout_has(&runtime->layout, kind->field))
                TRY(put_heap(runtime, out, *allocator, kind, &seen));
        }
        out_end(out);
        out_end(out);
        out_blank_line(out);
    }
    out_end(out);
    return NULL;
}
