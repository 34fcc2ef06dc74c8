#include "base/large_array.h"

#include "base/free_memory.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

// The header holds the size. Smaller arrays come from malloc, where the sanitizers watch them.
enum { HEADER_SIZE = 64, MIN_MAPPED_SIZE = 1 << 20, PAGE_SIZE = 4096 };

static char *map_pages(size_t size)
{
    char *start = memory_is_free(size)
                      ? mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
                      : MAP_FAILED;
    if (start == MAP_FAILED)
        return NULL;
    madvise(start, size, MADV_HUGEPAGE);
    for (size_t offset = 0; offset < size; offset += PAGE_SIZE)
        ((volatile char *)start)[offset] = 0;
    return start;
}

struct error *large_array_allocate(void *array, size_t count, size_t item_size)
{
    if (count > SIZE_MAX / 2 / item_size)
        return error_no_memory();
    size_t size = HEADER_SIZE + count * item_size;
    char *start = size < MIN_MAPPED_SIZE ? calloc(1, size) : map_pages(size);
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
