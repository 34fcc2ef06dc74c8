// The sparse arrays of ReadyToRun images, laid out by hand as the runtime's NativeFormat has them.
#include "image/native_array.h"
#include "support/bytes.h"
#include "support/random.h"
#include "support/test.h"

TEST(each_length_of_integer_holds_its_least_and_greatest_value)
{
    static const struct {
        uint32_t value;
        const char *hex;
    } examples[] = {
        {0, "00"},
        {12, "18"},
        {0x7f, "fe"},
        {0x80, "01 02"},
        {1000, "a1 0f"},
        {0x3fff, "fd ff"},
        {0x4000, "03 00 02"},
        {0x1fffff, "fb ff ff"},
        {0x200000, "07 00 00 02"},
        {0xfffffff, "f7 ff ff ff"},
        {0x10000000, "0f 00 00 00 10"},
        {0xffffffff, "0f ff ff ff ff"},
    };
    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        struct bytes bytes = {0};
        bytes_add_hex(&bytes, examples[i].hex);
        struct cursor whole = {.bytes = bytes_span(&bytes)};
        ck_assert_uint_eq(native_unsigned(&whole), examples[i].value);
        ck_assert(!whole.overrun && whole.position == bytes.size);
        struct cursor cut = {.bytes = {bytes.data, bytes.size - 1}};
        native_unsigned(&cut);
        ck_assert(cut.overrun);
    }
}

TEST(no_integer_has_five_low_bits_set)
{
    static const uint8_t bytes[9] = {0x1f};
    struct cursor in = {.bytes = {bytes, sizeof bytes}};
    native_unsigned(&in);
    ck_assert(in.overrun);
}

enum { ARRAY_START = 3, ELEMENT_COUNT = 40 };

static void add_small(struct bytes *array, unsigned value)
{
    bytes_add_uint(array, value << 1, 1);
}

// A branch has a bit for each half. The low half follows it, and the high half is at a distance from it.
static void add_branch(struct bytes *array, bool has_low, unsigned distance_to_high)
{
    add_small(array, distance_to_high << 2 | (distance_to_high ? 2 : 0) | has_low);
}

// Elements 0, 1, 6, 13 and 39, each a byte that is 100 more than its index.
static void build(struct bytes *array, unsigned entry_size_code)
{
    size_t entry_size = (size_t)1 << entry_size_code;
    bytes_pad_to(array, ARRAY_START);
    bytes_add_uint(array, (ELEMENT_COUNT << 2 | entry_size_code) << 2 | 1, 2);
    static const size_t blocks[] = {0, 10, 11};
    for (size_t i = 0; i < COUNT_OF(blocks); i++)
        bytes_add_uint(array, COUNT_OF(blocks) * entry_size + blocks[i], entry_size);

    add_branch(array, true, 8); // 0 to 15
    add_branch(array, true, 5); // 0 to 7
    add_branch(array, true, 0); // 0 to 3
    add_branch(array, true, 2); // 0 and 1
    bytes_add_uint(array, 100, 1);
    bytes_add_uint(array, 101, 1);
    add_small(array, 6 << 2); // the only one of 4 to 7
    bytes_add_uint(array, 106, 1);
    add_small(array, 13 << 2); // the only one of 8 to 15
    bytes_add_uint(array, 113, 1);

    add_small(array, 16 << 2); // an empty block: a leaf that no index matches

    add_branch(array, true, 5);  // 32 to 47
    add_branch(array, false, 1); // 32 to 39
    add_branch(array, false, 1); // 36 to 39
    add_small(array, 7 << 2);
    bytes_add_uint(array, 139, 1);
    add_small(array, 8 << 2); // 40, which is beyond the count
    bytes_add_uint(array, 140, 1);
}

TEST_EACH(an_array_has_its_elements_and_no_others, 3)
{
    struct bytes array = {0};
    build(&array, (unsigned)_i);
    for (uint32_t index = 0; index < 64; index++) {
        struct cursor in = {.bytes = bytes_span(&array), .position = ARRAY_START};
        bool is_present = index == 0 || index == 1 || index == 6 || index == 13 || index == 39;
        require(native_array_seek(&in, index) == is_present && !in.overrun, "element %u", index);
        if (is_present)
            ck_assert_uint_eq(cursor_u8(&in), 100 + index);
    }
}

// A read past the end gives zero, which is also the leaf of element 0.
TEST(a_tree_that_is_cut_short_has_no_elements)
{
    struct bytes array = {0};
    build(&array, 0);
    for (size_t size = ARRAY_START; size < ARRAY_START + 2 + 3 + 4; size++) {
        CLEANUP(free_pointer) uint8_t *cut = bytes_exact_copy(&array, size);
        struct cursor in = {.bytes = {cut, size}, .position = ARRAY_START};
        require(!native_array_seek(&in, 0) && in.overrun, "%zu bytes", size);
    }
}

TEST_EACH(a_random_array_leads_nowhere_outside_itself, 3)
{
    struct bytes array = {0};
    build(&array, (unsigned)_i);
    struct verdicts verdicts = {0};
    uint64_t random = (uint64_t)_i;
    for (int round = 0; round < 20000; round++) {
        size_t size;
        CLEANUP(free_pointer) uint8_t *damaged = bytes_damaged_copy(&array, &random, &size);
        struct cursor in = {.bytes = {damaged, size}, .position = MIN(size, ARRAY_START)};
        bool is_found = native_array_seek(&in, (uint32_t)random_below(&random, round % 8 ? 48 : 1 << 30));
        require(in.position <= size && !(is_found && in.overrun), "round %d", round);
        verdicts.accepted += is_found;
        verdicts.refused += in.overrun;
    }
    assert_both_verdicts(verdicts);
}
