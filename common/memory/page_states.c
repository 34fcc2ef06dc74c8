#include "memory/page_states.h"

#include "base/cleanup.h"
#include "target/procfs.h"

enum { BIT_EXCLUSIVE = 56, BIT_SWAPPED = 62, BIT_PRESENT = 63 };

void page_states_init(struct page_states *pages, pid_t thread)
{
    pages->file = thread ? proc_open(thread, "pagemap") : -1;
    pages->first = pages->count = 0;
}

void page_states_deinit(struct page_states *pages)
{
    close_descriptor(&pages->file);
}

enum page_state page_state_at(struct page_states *pages, uint64_t address)
{
    uint64_t page = address / MEMORY_PAGE_SIZE;
    if (pages->file >= 0 && page - pages->first >= pages->count) {
        ssize_t size = pread(pages->file, pages->entries, sizeof pages->entries, (off_t)(page * sizeof page));
        pages->first = page;
        pages->count = (uint64_t)MAX(size, 0) / sizeof page;
    }
    if (page - pages->first >= pages->count)
        return PAGE_UNKNOWN;
    uint64_t entry = pages->entries[page - pages->first];
    if (entry >> BIT_PRESENT & 1)
        return entry >> BIT_EXCLUSIVE & 1 ? PAGE_RESIDENT : PAGE_SHARED;
    return entry >> BIT_SWAPPED & 1 ? PAGE_SWAPPED : PAGE_ABSENT;
}
