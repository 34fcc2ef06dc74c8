#include "commands/region_output.h"

#include "commands/heap_output.h"

#include <inttypes.h>

struct error *memory_map_put_warnings(struct writer *out, const struct memory_map *map)
{
    vector_foreach (gap, &map->gaps)
        TRY(out_tolerate(out, error_copy(*gap)));
    vector_foreach (notice, &map->notices)
        TRY(out_notice(out, *notice));
    return NULL;
}

const char *region_generation_name(const struct region_use *use)
{
    if (use->kind != REGION_GC_HEAP)
        return NULL;
    return use->generation == GENERATION_NONE ? "free" : generation_name(use->generation);
}

void region_details_append(const struct region *region, struct text *text)
{
    const struct region_use *use = &region->use;
    if (region->view_of)
        text_printf(text, "writable view of %016" PRIx64, region->view_of);
    else if (use->kind == REGION_GC_HEAP)
        text_append(text, region_generation_name(use));
    else if (use->thread)
        text_printf(text, "thread 0x%" PRIx64 " (%" PRIu64 ")", use->thread, use->thread);
    else if (use->name)
        text_append(text, use->name);
}

void region_put_members(struct writer *out, const struct region *region)
{
    const struct region_use *use = &region->use;
    out_address(out, "start", NULL, region->start);
    out_address(out, "end", NULL, region->end);
    out_string(out, "kind", NULL, region_kind_name(use->kind));
    out_string(out, "generation", NULL, region_generation_name(use));
    out_string(out, "name", NULL, use->name);
    out_number_or_null(out, "os_id", use->thread);
    out_address_or_null(out, "view_of", NULL, region->view_of);
    if (use->kind == REGION_NATIVE_IMAGE) {
        out_address(out, "load_bias", NULL, use->load_bias);
        out_string(out, "build_id", NULL, use->build_id);
    }
}
