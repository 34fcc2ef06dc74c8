#include "base/large_array.h"
#include "support/test.h"

#include <sys/mman.h>

enum { PAGE_SIZE = 4096, LARGEST = (40 << 20) + 12345 };

static size_t count_absent_pages(char *array, size_t size)
{
    static unsigned char is_resident[LARGEST / PAGE_SIZE + 2];
    size_t skew = (uintptr_t)array % PAGE_SIZE;
    require(mincore(array - skew, skew + size, is_resident) == 0, "mincore");
    size_t count = 0;
    for (size_t page = 0; page * PAGE_SIZE < skew + size; page++)
        count += !(is_resident[page] & 1);
    return count;
}

TEST_EACH(a_large_array_has_all_its_memory_at_once, 3)
{
    const size_t sizes[] = {(1 << 20) + 1, 17 << 20, LARGEST};
    LARGE_ARRAY(char, array);
    assert_ok(large_array_create(&array, sizes[_i]));
    require(count_absent_pages(array, sizes[_i]) == 0, "pages are absent");
}

TEST(a_sparse_array_takes_little_until_it_is_written)
{
    LARGE_ARRAY(char, array);
    assert_ok(large_array_create_sparse(&array, LARGEST));
    require(count_absent_pages(array, LARGEST) > LARGEST / PAGE_SIZE * 9 / 10, "pages were taken");
    require(array[LARGEST - 1] == 0, "it is not zeroed");
}
