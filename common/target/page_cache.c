#include "target/page_cache.h"

#include <stdlib.h>
#include <string.h>

struct error *page_cache_fill(struct page_cache *cache, const struct target_ops *ops, void *context,
                              uint64_t address)
{
    uint64_t page = address / CACHE_PAGE_SIZE;
    size_t slot = page % CACHE_SLOTS;
    if (cache->fills++ < FEW_FILLS)
        cache->first_filled[cache->fills - 1] = (uint16_t)slot;
    cache->slots[slot].page = page;
    cache->slots[slot].is_asked = true;
    cache->slots[slot].bytes = NULL;
    if (ops->borrow) {
        cache->slots[slot].bytes = ops->borrow(context, page * CACHE_PAGE_SIZE, CACHE_PAGE_SIZE);
        return NULL;
    }
    if (!cache->copies)
        cache->copies = malloc((size_t)(CACHE_SLOTS + FEW_FILLS) * CACHE_PAGE_SIZE);
    if (!cache->copies)
        return error_no_memory();
    // The first few go to the same places each time, which are then in the CPU's cache.
    size_t place = cache->fills <= FEW_FILLS ? CACHE_SLOTS + cache->fills - 1 : slot;
    uint8_t *copy = cache->copies + place * CACHE_PAGE_SIZE;
    struct error *error = ops->read(context, page * CACHE_PAGE_SIZE, copy, CACHE_PAGE_SIZE);
    if (!error)
        cache->slots[slot].bytes = copy;
    return error_unless_fatal(error);
}

void page_cache_clear(struct page_cache *cache)
{
    if (cache->fills > FEW_FILLS)
        memset(cache->slots, 0, sizeof cache->slots);
    for (size_t i = 0; i < cache->fills && i < FEW_FILLS; i++)
        memset(&cache->slots[cache->first_filled[i]], 0, sizeof *cache->slots);
    cache->fills = 0;
}

void page_cache_deinit(struct page_cache *cache)
{
    free(cache->copies);
}
