// A direct-mapped cache of target pages, so that reading field by field costs no call to the provider.
#pragma once

#include "target/target.h"

enum { CACHE_PAGE_SIZE = 4096, CACHE_SLOTS = 8192, FEW_FILLS = 256 };

// Zero-initialise it.
struct page_cache {
    struct {
        uint64_t page;
        const uint8_t *bytes;
        bool is_asked;
    } slots[CACHE_SLOTS];
    size_t fills;                     // since it was cleared
    uint16_t first_filled[FEW_FILLS]; // a hook reads a few pages, and clearing all would cost more
    uint8_t *copies;                  // a page per slot and per early fill, for providers that lend no views
};

// The page that holds `address`, or NULL if it is not cached.
static inline const uint8_t *page_cache_find(const struct page_cache *cache, uint64_t address)
{
    uint64_t page = address / CACHE_PAGE_SIZE;
    return cache->slots[page % CACHE_SLOTS].page == page ? cache->slots[page % CACHE_SLOTS].bytes : NULL;
}

// Whether it has been asked for, so that one which is not wholly there is not asked for again.
static inline bool page_cache_knows(const struct page_cache *cache, uint64_t address)
{
    uint64_t page = address / CACHE_PAGE_SIZE;
    return cache->slots[page % CACHE_SLOTS].is_asked && cache->slots[page % CACHE_SLOTS].page == page;
}

// Fetches the page that holds `address`. Success with nothing cached means that it is not wholly there.
MUST_CHECK struct error *page_cache_fill(struct page_cache *cache, const struct target_ops *ops,
                                         void *context, uint64_t address);

void page_cache_clear(struct page_cache *cache);
void page_cache_deinit(struct page_cache *cache);
