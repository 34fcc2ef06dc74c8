#include "memory/residency.h"

#include "base/cleanup.h"
#include "memory/page_states.h"
#include "target/procfs.h"

#include <errno.h>

enum { POLL_STEP = 1 << 28 };

struct tally {
    struct target *target;
    struct memory_map *map;
    struct page_states pages;
    bool is_estimate;
};

static void tally_deinit(struct tally *tally)
{
    page_states_deinit(&tally->pages);
}

// A page can hold parts of several regions.
static void credit_page(struct tally *tally, uint64_t page)
{
    uint64_t end = page + MEMORY_PAGE_SIZE;
    struct region *region = (struct region *)memory_map_find(tally->map, page);
    const struct region *last = tally->map->regions.items + tally->map->regions.count;
    for (; region && region < last && region->start < end; region++) {
        bool is_repeated = region->view_of && page_state_at(&tally->pages, region->view_of + page -
                                                                               region->start) >= PAGE_SHARED;
        (is_repeated ? &tally->map->repeated : &region->bytes)->resident +=
            MIN(region->end, end) - MAX(region->start, page);
    }
}

// Without the states of pages, each region gets a share by its size.
static void credit_by_size(struct tally *tally, uint64_t start, uint64_t end, uint64_t resident)
{
    struct region *region = (struct region *)memory_map_find(tally->map, start);
    const struct region *last = tally->map->regions.items + tally->map->regions.count;
    for (; region && region < last && start < end; start = region++->end) {
        uint64_t size = MIN(region->end, end) - start;
        uint64_t share = (uint64_t)((unsigned __int128)resident * size / (end - start));
        tally->is_estimate |= size < end - start;
        (region->view_of ? &tally->map->repeated : &region->bytes)->resident += share;
        resident -= share;
    }
}

// The kernel's count for the mapping is what holds. Pages that surely are in it come first.
static struct error *credit_mapping(struct tally *tally, uint64_t start, uint64_t end, uint64_t resident)
{
    const struct region *region = memory_map_find(tally->map, start);
    bool needs_pages = region && (region->end < end || region->view_of) && tally->pages.file >= 0;
    for (enum page_state wanted = PAGE_RESIDENT; needs_pages && wanted >= PAGE_SHARED; wanted--) {
        for (uint64_t page = start; page < end && resident >= MEMORY_PAGE_SIZE; page += MEMORY_PAGE_SIZE) {
            if (page % POLL_STEP == 0)
                TRY(target_poll(tally->target));
            if (page_state_at(&tally->pages, page) != wanted)
                continue;
            credit_page(tally, page);
            resident -= MEMORY_PAGE_SIZE;
        }
    }
    if (resident)
        credit_by_size(tally, start, end, resident);
    return NULL;
}

struct error *residency_count(struct target *target, pid_t thread, struct memory_map *map)
{
    CLEANUP(text_deinit) struct text listing = {0};
    if (!proc_read_entry(thread, "smaps", &listing))
        return error_new(ERROR_SYSTEM, "resident bytes are left out: cannot read /proc/%d/smaps: %s", thread,
                         strerror(errno));
    CLEANUP(tally_deinit) struct tally tally = {target, map};
    page_states_init(&tally.pages, thread);
    uint64_t start = 0;
    uint64_t end = 0;
    for (const char *line = text_string(&listing); *line; line += strspn(line, "\n")) {
        char *rest;
        uint64_t number = strtoull(line, &rest, 16);
        if (*rest == '-') {
            start = number;
            end = strtoull(rest + 1, NULL, 16);
        } else if (strncmp(line, "Rss:", strlen("Rss:")) == 0) {
            TRY(credit_mapping(&tally, start, end, strtoull(line + strlen("Rss:"), NULL, 10) * 1024));
        }
        line += strcspn(line, "\n");
    }
    map->has_resident = true;
    if (tally.is_estimate)
        TRY(vector_push(&map->notices,
                        "the kernel does not say which pages of some mappings are resident, so "
                        "the regions in each share its resident bytes by size"));
    return text_error(&listing);
}
