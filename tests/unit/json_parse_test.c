#include "base/json_parse.h"
#include "support/test.h"

static unsigned allocations_left;

static void *fail_once(size_t size)
{
    return allocations_left-- ? malloc(size) : NULL;
}

TEST(each_failed_allocation_is_a_lack_of_memory_and_never_damage_or_a_shorter_key)
{
    static const char text[] = "{\"a key that outgrows the first buffer for tokens\":[1,{\"b\":\"c\"}]}";
    json_error_t problem;
    json_auto_t *expected = json_loads(text, 0, &problem);
    json_auto_t *root = NULL;
    json_set_alloc_funcs(fail_once, free);
    unsigned failing = 0;
    for (; !root; failing++) {
        allocations_left = failing;
        struct error *error = json_parse(text, strlen(text), &root, &problem);
        ck_assert(error ? error->code == ERROR_NO_MEMORY && !root : json_equal(root, expected));
    }
    ck_assert_uint_gt(failing, 10);
}
