// Which pages of a process on this machine are in memory, from /proc/PID/pagemap.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum { MEMORY_PAGE_SIZE = 4096, PAGE_STATES_AT_ONCE = 1024 };

enum page_state {
    PAGE_UNKNOWN,
    PAGE_ABSENT,
    PAGE_SWAPPED,
    PAGE_SHARED,   // present, and perhaps the kernel's page of zeros, which no process is charged for
    PAGE_RESIDENT, // present, and mapped by no other process
};

struct page_states {
    int file; // negative where there is none, and all is PAGE_UNKNOWN
    uint64_t first;
    uint64_t count;
    uint64_t entries[PAGE_STATES_AT_ONCE];
};

// `thread` is zero for a target that /proc does not show.
void page_states_init(struct page_states *pages, pid_t thread);
void page_states_deinit(struct page_states *pages);

enum page_state page_state_at(struct page_states *pages, uint64_t address);

static inline bool page_may_have_contents(struct page_states *pages, uint64_t address)
{
    return page_state_at(pages, address) != PAGE_ABSENT;
}
