#include "contracts/feature_checks.h"
#include "contracts/loader_heaps.h"
#include "contracts/range_map.h"
#include "contracts/reader.h"
#include "memory/claims.h"

#include <inttypes.h>

struct heap_use {
    enum layout_entry field;
    enum region_kind kind;
    const char *name;
};

// Where a collectible context has one heap under several names, the last holds.
static const struct heap_use allocator_heaps[] = {
    {LoaderAllocator_ExecutableHeap, REGION_STUBS, "ExecutableHeap"},
    {LoaderAllocator_StubHeap, REGION_STUBS, "StubHeap"},
    {LoaderAllocator_FixupPrecodeHeap, REGION_STUBS, "FixupPrecodeHeap"},
    {LoaderAllocator_NewStubPrecodeHeap, REGION_STUBS, "NewStubPrecodeHeap"},
    {LoaderAllocator_StaticsHeap, REGION_LOADER_HEAP, "StaticsHeap"},
    {LoaderAllocator_LowFrequencyHeap, REGION_LOADER_HEAP, "LowFrequencyHeap"},
    {LoaderAllocator_HighFrequencyHeap, REGION_LOADER_HEAP, "HighFrequencyHeap"},
};

static const struct heap_use dispatch_heaps[] = {
    {VirtualCallStubManager_IndcellHeap, REGION_LOADER_HEAP, "IndcellHeap"},
    {VirtualCallStubManager_CacheEntryHeap, REGION_LOADER_HEAP, "CacheEntryHeap"},
};

static struct error *claim_heap(struct claims *claims, uint64_t owner, const struct heap_use *heap)
{
    if (!layout_has(&claims->runtime->layout, heap->field))
        return NULL;
    CLEANUP(vector_deinit) heap_block_list blocks = {0};
    TRY(claims_tolerate(claims, heap->name,
                        loader_heap_blocks(claims->runtime, owner, heap->field, &blocks)));
    vector_foreach (block, &blocks) {
        if ((block->start | block->end) % MEMORY_PAGE_SIZE)
            return claims_tolerate(
                claims, heap->name,
                error_new(ERROR_BAD_DATA, "its block at 0x%" PRIx64 " is not of whole pages", block->start));
        TRY(claim_range(claims, block->start, block->end,
                        (struct region_use){heap->kind, .name = heap->name}));
    }
    return NULL;
}

static struct error *claim_dispatch_heaps(struct claims *claims, uint64_t allocator)
{
    READER(in, claims->runtime);
    uint64_t manager = read_field(&in, allocator, LoaderAllocator_VirtualCallStubManager);
    bool is_foreign = manager && reader_has(&in, VirtualCallStubManager_LoaderAllocator) &&
                      read_field(&in, manager, VirtualCallStubManager_LoaderAllocator) != allocator;
    TRY(reader_finish(&in));
    if (is_foreign)
        return error_new(ERROR_BAD_DATA, "0x%" PRIx64 " is not their manager", manager);
    for (size_t i = 0; manager && i < COUNT_OF(dispatch_heaps); i++)
        TRY(claim_heap(claims, manager, &dispatch_heaps[i]));
    return NULL;
}

struct error *claim_loader_heaps(struct claims *claims)
{
    TRY(feature_require(claims->runtime, FEATURE_MODULES));
    CLEANUP(vector_deinit) address_list allocators = {0};
    TRY(claims_tolerate(claims, "loader heaps", loader_allocators_list(claims->runtime, &allocators)));
    vector_foreach (allocator, &allocators) {
        for (size_t i = 0; i < COUNT_OF(allocator_heaps); i++)
            TRY(claim_heap(claims, *allocator, &allocator_heaps[i]));
        TRY(claims_tolerate(claims, "the heaps of interface calls",
                            claim_dispatch_heaps(claims, *allocator)));
    }
    return NULL;
}

// The runtime reserves whole pages, though a range may leave out the header that it begins with.
static struct error *claim_section(struct claims *claims, const struct range_section *section)
{
    struct region_use use = {REGION_CODE_HEAP};
    if (section->kind == SECTION_STUBS)
        use.kind = REGION_STUBS;
    else if (section->kind == SECTION_INTERPRETER_HEAP)
        use.name = "interpreter";
    else if (section->kind != SECTION_CODE_HEAP)
        return NULL;
    return claim_range(claims, page_floor(claims, section->start), page_ceiling(claims, section->end), use);
}

// A composite image has the code of many modules, and is itself none.
static struct error *claim_composite_image(struct claims *claims, const struct range_section *section)
{
    const struct claim *claim;
    claims_stretch(claims, section->start, section->end, &claim);
    const struct mapping *mapping = mapping_list_find(claims->mappings, section->start);
    if (claim || !mapping)
        return NULL;
    return claim_range(claims, section->start, page_ceiling(claims, section->end),
                       (struct region_use){REGION_MANAGED_IMAGE,
                                           .name = mapping->path[0] ? mapping->path : NULL,
                                           .base = section->start});
}

struct error *claim_code(struct claims *claims)
{
    TRY(feature_require(claims->runtime, FEATURE_CODE_LOOKUP));
    CLEANUP(vector_deinit) range_section_list sections = {0};
    TRY(claims_tolerate(claims, "code", range_sections_list(claims->runtime, &sections)));
    vector_foreach (section, &sections)
        TRY(section->kind == SECTION_READY_TO_RUN ? claim_composite_image(claims, section)
                                                  : claim_section(claims, section));
    return NULL;
}
