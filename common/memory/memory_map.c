#include "memory/memory_map.h"

#include "base/cleanup.h"
#include "memory/claims.h"
#include "memory/residency.h"
#include "target/procfs.h"

enum { LARGEST_PAGE_SIZE = 64 << 10 };

static const struct {
    const char *subject;
    struct error *(*claim)(struct claims *claims);
} owners[] = {
    {"native images", claim_native_images}, {"managed images", claim_managed_images},
    {"threads' stacks", claim_stacks},      {"the GC heap", claim_gc_heap},
    {"handle tables", claim_handle_tables}, {"code", claim_code},
    {"loader heaps", claim_loader_heaps},   {"writable views of code", claim_writable_views},
    {"malloc's memory", claim_malloc},
};

const char *region_kind_name(enum region_kind kind)
{
    static const char *const names[REGION_KIND_COUNT] = {
        "gc-heap",       "gc-bookkeeping", "handle-table", "loader-heap",  "code-heap", "stubs",
        "managed-image", "native-image",   "thread-stack", "malloc-arena", "other",
    };
    return names[kind];
}

struct layer {
    struct claims *claims;
    const struct claim *last_claim; // of the last region
};

// `mapping` is NULL for memory that a dump leaves out.
static struct error *add_stretch(struct layer *layer, uint64_t start, uint64_t end, const struct claim *claim,
                                 const struct mapping *mapping)
{
    struct memory_map *map = layer->claims->map;
    struct region *region = map->regions.count ? &map->regions.items[map->regions.count - 1] : NULL;
    if (!region || !claim || claim != layer->last_claim || region->end != start) {
        struct region added = {start, .use = {REGION_OTHER}};
        if (claim) {
            added.use = claim->use;
            added.view_of = claim->view_distance ? start + claim->view_distance : 0;
        } else if (mapping->path[0] && !(added.use.name = arena_string(&map->arena, mapping->path))) {
            return error_no_memory();
        }
        TRY(vector_push(&map->regions, added));
        region = &map->regions.items[map->regions.count - 1];
    }
    layer->last_claim = claim;
    region->end = end;
    // The vsyscall page is the kernel's, and no part of the process's size.
    if ((int64_t)start < 0)
        return NULL;
    struct byte_counts *counts = region->view_of ? &map->repeated : &region->bytes;
    counts->reserved += end - start;
    counts->committed += mapping && !mapping->is_inaccessible ? end - start : 0;
    return NULL;
}

static struct error *add_range(struct layer *layer, uint64_t start, uint64_t limit,
                               const struct mapping *mapping)
{
    for (uint64_t end; start < limit; start = end) {
        const struct claim *claim;
        end = claims_stretch(layer->claims, start, limit, &claim);
        if (claim || mapping)
            TRY(add_stretch(layer, start, end, claim, mapping));
    }
    return NULL;
}

// A dump leaves out memory that is only reserved, so there the claims hold between its mappings too.
static struct error *lay_out(struct claims *claims)
{
    bool is_dump = target_about(claims->runtime->target)->core_path;
    struct layer layer = {claims};
    uint64_t done = 0;
    vector_foreach (mapping, &claims->mappings->all) {
        if (is_dump)
            TRY(add_range(&layer, done, mapping->start, NULL));
        TRY(add_range(&layer, MAX(done, mapping->start), mapping->end, mapping));
        done = MAX(done, mapping->end);
    }
    return is_dump ? add_range(&layer, done, UINT64_MAX, NULL) : NULL;
}

// arm64 kernels also come with pages of 16 and 64 KiB. The mappings of files share no coarser alignment.
// Others are no guide: createdump adds a page of 4 KiB of its own.
static uint64_t page_size_of(const struct mapping_list *mappings)
{
    uint64_t edges = LARGEST_PAGE_SIZE;
    vector_foreach (mapping, &mappings->all)
        edges |= mapping->path[0] == '/' ? mapping->start | mapping->end : 0;
    return MAX(edges & -edges, MEMORY_PAGE_SIZE);
}

static void claims_deinit(struct claims *claims)
{
    page_states_deinit(&claims->pages);
    address_space_destroy(claims->space);
    vector_deinit(&claims->all);
}

struct error *memory_map_read(struct runtime *runtime, bool wants_sizes, struct memory_map *map)
{
    const struct target_info *about = target_about(runtime->target);
    pid_t thread = about->is_local && !about->core_path ? proc_living_thread((pid_t)about->pid) : 0;
    CLEANUP(claims_deinit) struct claims claims = {runtime, .map = map, .space = address_space_create()};
    page_states_init(&claims.pages, thread);
    if (!claims.space)
        return error_no_memory();
    // A debugger's list does not say what is only reserved.
    CLEANUP(mapping_list_deinit) struct mapping_list local = {0};
    claims.mappings = &local;
    TRY(thread ? proc_list_mappings(thread, &local) : target_mappings(runtime->target, &claims.mappings));
    claims.page_size = page_size_of(claims.mappings);
    if (!thread && !about->core_path && wants_sizes)
        TRY(claims_add_gap(&claims,
                           error_new(ERROR_UNSUPPORTED, "the process is not on this machine, so committed "
                                                        "bytes include those that are only reserved")));
    for (size_t i = 0; i < COUNT_OF(owners); i++)
        TRY(claims_tolerate(&claims, owners[i].subject, owners[i].claim(&claims)));
    TRY(lay_out(&claims));
    return thread && wants_sizes ? claims_add_gap(&claims, residency_count(runtime->target, thread, map))
                                 : NULL;
}

void memory_map_deinit(struct memory_map *map)
{
    vector_foreach (gap, &map->gaps)
        error_destroy(*gap);
    vector_deinit(&map->gaps);
    vector_deinit(&map->notices);
    vector_deinit(&map->regions);
    arena_deinit(&map->arena);
}

const struct region *memory_map_find(const struct memory_map *map, uint64_t address)
{
    const struct region *region = vector_floor(&map->regions, address);
    return region && address < region->end ? region : NULL;
}
