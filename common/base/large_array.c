#include "base/large_array.h"

#include "base/cleanup.h"
#include "base/free_memory.h"
#include "base/parallel.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

// The header holds the size. Smaller arrays come from malloc, where the sanitizers watch them.
enum { HEADER_SIZE = 64, MIN_MAPPED_SIZE = 1 << 20, PAGE_SIZE = 4096 };
enum { HUGE_PAGE_SIZE = 2 << 20, BYTES_PER_THREAD = 4 * HUGE_PAGE_SIZE, PLENTY = 4 };

struct fresh_pages {
    volatile char *start;
    size_t size;
    size_t next_huge_page;
};

// The kernel clears a page when it is first touched, and in a virtual machine the host may have to find it
// too. That can take as long as a walk of the heap.
static void *touch_pages(void *context)
{
    struct fresh_pages *pages = context;
    size_t skew = (uintptr_t)pages->start % HUGE_PAGE_SIZE;
    for (size_t offset = 0; offset < pages->size;) {
        size_t taken = __atomic_fetch_add(&pages->next_huge_page, 1, __ATOMIC_RELAXED) * HUGE_PAGE_SIZE;
        size_t end = MIN(taken + HUGE_PAGE_SIZE - skew, pages->size);
        for (offset = MAX(taken, skew) - skew; offset < end; offset += PAGE_SIZE)
            pages->start[offset] = 0;
    }
    return NULL;
}

static char *map_pages(size_t size, bool is_sparse)
{
    char *start = memory_is_free(size)
                      ? mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
                      : MAP_FAILED;
    if (start == MAP_FAILED)
        return NULL;
    madvise(start, size, MADV_HUGEPAGE);
    if (is_sparse && memory_is_free(PLENTY * size))
        return start;
    parallel_run(touch_pages, &(struct fresh_pages){start, size}, 0,
                 parallel_worker_count(size / BYTES_PER_THREAD));
    return start;
}

struct error *large_array_allocate(void *array, size_t count, size_t item_size, bool is_sparse)
{
    if (count > SIZE_MAX / 2 / item_size)
        return error_no_memory();
    size_t size = HEADER_SIZE + count * item_size;
    char *start = size < MIN_MAPPED_SIZE ? calloc(1, size) : map_pages(size, is_sparse);
    if (!start)
        return error_no_memory();
    memcpy(start, &size, sizeof size);
    start += HEADER_SIZE;
    memcpy(array, &start, sizeof start);
    return NULL;
}

void large_array_destroy(void *array)
{
    char *start;
    memcpy(&start, array, sizeof start);
    if (!start)
        return;
    start -= HEADER_SIZE;
    size_t size;
    memcpy(&size, start, sizeof size);
    if (size < MIN_MAPPED_SIZE)
        free(start);
    else
        munmap(start, size);
    memset(array, 0, sizeof start);
}
