// The memory of musl's malloc, as of version 1.2.1 on 64 bits. Each of its mappings begins with the address
// of a record elsewhere, and is taken only if that record points back to it.
#include "memory/claims.h"

enum {
    AREA_HEADER_SIZE = 24,
    CLASS_SHIFT = 6,
    CLASS_MASK = 63,
    CLASS_OF_LARGE_BLOCKS = 63,
    PAGES_SHIFT = 12
};
enum { POLL_DISTANCE = 64 << 20 };

struct group_record {
    uint64_t previous;
    uint64_t next;
    uint64_t memory;
    uint64_t masks;
    uint64_t shape;
};

// A page of records.
struct area_header {
    uint64_t secret;
    uint64_t next;
    uint32_t record_count;
};

static struct error *claim_part(struct claims *claims, uint64_t start, uint64_t size, const char *name)
{
    return claim_range(claims, start, start + size, (struct region_use){REGION_MALLOC_ARENA, .name = name});
}

// Leaves `*size` alone unless a group begins at `page`.
static struct error *claim_group(struct claims *claims, uint64_t page, uint64_t limit, uint64_t *size)
{
    struct target *target = claims->runtime->target;
    uint64_t address;
    struct group_record record;
    struct area_header area;
    TRY(target_read(target, page, &address, sizeof address));
    uint64_t offset = address % MEMORY_PAGE_SIZE;
    if (offset < AREA_HEADER_SIZE || (offset - AREA_HEADER_SIZE) % sizeof record)
        return NULL;
    TRY(target_read(target, address, &record, sizeof record));
    TRY(target_read(target, address - offset, &area, sizeof area));
    uint64_t pages = record.shape >> PAGES_SHIFT;
    if (record.memory != page || !pages || pages > (limit - page) / MEMORY_PAGE_SIZE ||
        area.record_count != (MEMORY_PAGE_SIZE - AREA_HEADER_SIZE) / sizeof record)
        return NULL;
    *size = pages * MEMORY_PAGE_SIZE;
    bool is_large = (record.shape >> CLASS_SHIFT & CLASS_MASK) == CLASS_OF_LARGE_BLOCKS;
    TRY(claim_part(claims, page, *size, is_large ? "large block" : "small blocks"));
    return claim_part(claims, address - offset, MEMORY_PAGE_SIZE, "records");
}

struct error *claim_musl_malloc(struct claims *claims, uint64_t start, uint64_t end)
{
    for (uint64_t page = page_ceiling(claims, start), size; page >= start && page < end; page += size) {
        size = MEMORY_PAGE_SIZE;
        if (page_may_have_contents(&claims->pages, page))
            TRY(error_unless_fatal(claim_group(claims, page, end, &size)));
        else if (page % POLL_DISTANCE == 0)
            TRY(target_poll(claims->runtime->target));
    }
    return NULL;
}
