// The JIT's debug info, encoded as the DebugInfo contract describes it.
#include "image/debug_info.h"
#include "support/bytes.h"
#include "support/test.h"
#include "target/registers.h"

#include <stdio.h>

#define NUMBERS(...) (const uint32_t[]){__VA_ARGS__}, COUNT_OF(((const uint32_t[]){__VA_ARGS__}))

// A number's nibbles are its octal digits. The low half of a byte is used first.
static void add_numbers(struct bytes *bytes, const uint32_t *numbers, size_t count)
{
    for (size_t i = 0, nibbles = 0; i < count; i++) {
        char octal[12];
        snprintf(octal, sizeof octal, "%o", numbers[i]);
        for (const char *digit = octal; *digit; digit++, nibbles++) {
            if (nibbles % 2 == 0)
                bytes_add_uint(bytes, 0, 1);
            bytes->data[bytes->size - 1] |= (*digit - '0' + (digit[1] ? 8 : 0)) << nibbles % 2 * 4;
        }
    }
}

// The contract's table has "F9 X0" and "F9 X1" for 64 and 65, against its own rule. Each X here is a 5.
TEST(numbers_match_the_examples_of_the_contract)
{
    static const struct {
        uint32_t value;
        const char *hex;
    } examples[] = {
        {0, "50"},     {1, "51"},     {7, "57"},      {8, "09 05"},      {9, "19 05"},      {63, "7f 05"},
        {64, "89 50"}, {65, "89 51"}, {511, "ff 57"}, {512, "89 08 05"}, {513, "89 18 05"},
    };
    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        struct bytes header = {0};
        bytes_add_hex(&header, examples[i].hex);
        struct debug_info_parts parts;
        assert_ok(debug_info_parse_header(bytes_span(&header), DEBUG_INFO_NET10, &parts));
        ck_assert_uint_eq(parts.bounds.size, examples[i].value);
        ck_assert_uint_eq(parts.variables.size, 5);

        struct bytes ours = {0};
        add_numbers(&ours, NUMBERS(examples[i].value, 5));
        ck_assert_uint_eq(ours.size, header.size);
        ck_assert_mem_eq(ours.data, header.data, header.size);
    }
}

// The expected offsets count from the end of the header.
static void check_header(enum debug_info_format format, const uint32_t *numbers, size_t count,
                         struct debug_info_parts expected)
{
    struct bytes header = {0};
    add_numbers(&header, numbers, count);
    struct debug_info_parts parts;
    assert_ok(debug_info_parse_header(bytes_span(&header), format, &parts));
    ck_assert_uint_eq(parts.bounds.offset, header.size + expected.bounds.offset);
    ck_assert_uint_eq(parts.bounds.size, expected.bounds.size);
    ck_assert_uint_eq(parts.variables.offset, header.size + expected.variables.offset);
    ck_assert_uint_eq(parts.variables.size, expected.variables.size);
    ck_assert_uint_le(header.size, MAX_DEBUG_HEADER_SIZE);
    for (size_t size = 0; size < header.size; size++) {
        CLEANUP(free_pointer) uint8_t *cut = bytes_exact_copy(&header, size);
        assert_fails(debug_info_parse_header((struct span){cut, size}, format, &parts), ERROR_BAD_DATA,
                     "debug info");
    }
}

TEST(a_header_leads_to_the_variables_and_to_the_bounds_of_the_original_il)
{
    typedef struct debug_info_parts parts;
    const uint32_t most = UINT32_MAX;
    check_header(DEBUG_INFO_NET11, NUMBERS(20, 3), (parts){{0, 20}, {20, 3}});
    check_header(DEBUG_INFO_NET11, NUMBERS(0, 20, 30, 0, 100, 200, 300), (parts){{0, 20}, {20, 30}});
    check_header(DEBUG_INFO_NET11, NUMBERS(0, 20, 30, 12, 0, 0, 0), (parts){{50, 12}, {20, 30}});
    check_header(DEBUG_INFO_NET11, NUMBERS(0, most, most, most, most, most, most),
                 (parts){{0x1fffffffe, most}, {most, most}});
    check_header(DEBUG_INFO_NET10, NUMBERS(20, 3), (parts){{0, 20}, {20, 3}});
    check_header(DEBUG_INFO_NET10, NUMBERS(most, 20, 12, 30), (parts){{20, 12}, {32, 30}});
}

TEST(a_number_of_twelve_nibbles_is_damage)
{
    struct bytes header = {0};
    bytes_add_hex(&header, "89 88 88 88 88 08 00 00 00 00");
    struct debug_info_parts parts;
    assert_fails(debug_info_parse_header(bytes_span(&header), DEBUG_INFO_NET11, &parts), ERROR_BAD_DATA,
                 "debug info");
}

enum { CALL = 1, STACK_EMPTY = 2 };

struct entry {
    uint32_t flags;
    uint32_t native_step;
    int32_t il_offset;
};

static void add_bits(struct bytes *bytes, size_t *used, uint32_t value, unsigned count)
{
    for (unsigned bit = 0; bit < count; bit++, ++*used) {
        if (*used % 8 == 0)
            bytes_add_uint(bytes, 0, 1);
        bytes->data[bytes->size - 1] |= (value >> bit & 1) << *used % 8;
    }
}

static const struct entry entries[] = {
    {STACK_EMPTY, 0, IL_PROLOG},
    {STACK_EMPTY, 14, 0},
    {CALL, 5, 1}, // left out, but its step counts
    {0, 6, 40},   // the lowest of three
    {0, 0, 7},
    {0, 0, 9},
    {0, 100, IL_NONE}, // anything is better than none
    {0, 0, IL_EPILOG},
    {0, 2, 50}, // and an offset is better than a mark
    {0, 0, IL_EPILOG},
    {0, 1, IL_NONE},
};

static void build_bounds(struct bytes *bytes, enum debug_info_format format, unsigned native_bits,
                         unsigned il_bits)
{
    add_numbers(bytes, NUMBERS(COUNT_OF(entries), native_bits - 1, il_bits - 1));
    for (size_t i = 0, used = 0; i < COUNT_OF(entries); i++) {
        add_bits(bytes, &used, entries[i].flags, format == DEBUG_INFO_NET10 ? 2 : 3);
        add_bits(bytes, &used, entries[i].native_step, native_bits);
        add_bits(bytes, &used, (uint32_t)(entries[i].il_offset + 3), il_bits);
    }
}

TEST_EACH(bounds_of_every_width_give_one_il_offset_for_each_place, 2)
{
    static const struct il_bound expected[] = {{0, IL_PROLOG},   {14, 0},   {25, 7},
                                               {125, IL_EPILOG}, {127, 50}, {128, IL_NONE}};
    for (unsigned width = 7; width <= 32; width++) {
        struct bytes bytes = {0};
        build_bounds(&bytes, _i, width, width == 32 ? 32 : 38 - width);
        CLEANUP(free_pointer) uint8_t *copy = bytes_exact_copy(&bytes, bytes.size);
        CLEANUP(vector_deinit) il_bound_list bounds = {0};
        assert_ok(debug_info_parse_bounds((struct span){copy, bytes.size}, _i, &bounds));
        ck_assert_uint_eq(bounds.count, COUNT_OF(expected));
        for (size_t i = 0; i < COUNT_OF(expected); i++)
            require(bounds.items[i].native_offset == expected[i].native_offset &&
                        bounds.items[i].il_offset == expected[i].il_offset,
                    "bound %zu of width %u", i, width);
        assert_fails(debug_info_parse_bounds((struct span){copy, bytes.size - 1}, _i, &bounds),
                     ERROR_BAD_DATA, "debug info");
    }
}

TEST(bounds_that_are_too_wide_or_too_many_are_damage)
{
    static const uint32_t headers[][3] = {{1, 32, 0}, {1, 0, 32}, {1, UINT32_MAX, 0}, {0x80000000, 2, 1}};
    for (size_t i = 0; i < COUNT_OF(headers); i++) {
        struct bytes bytes = {0};
        add_numbers(&bytes, headers[i], 3);
        bytes_pad_to(&bytes, 64);
        CLEANUP(vector_deinit) il_bound_list bounds = {0};
        assert_fails(debug_info_parse_bounds(bytes_span(&bytes), DEBUG_INFO_NET11, &bounds), ERROR_BAD_DATA,
                     "debug info");
    }
}

// Each row is the number plus 6, the start, the length, the VarLocType and its fields.
static void build_variables(struct bytes *bytes)
{
    // clang-format off
    add_numbers(bytes, NUMBERS(14,
        6, 0, 9,       0, 7,
        7, 4, 600,     1, 15,
        8, 1, 1,       2, 18,
        9, 1, 1,       3, 5, 49,
        10, 1, 1,      4, 4, 32,
        11, 1, 1,      5, 0, 2,
        12, 1, 1,      6, 0, 5, 17,
        13, 1, 1,      7, 17, 5, 0,
        14, 1, 1,      8, 5, 17,
        15, 1, 1,      9, 0,
        16, 1, 1,      10, 8,
        1, 70, 33,     0, 0,
        3, 1, 1,       0, 6,
        17, 1, 1,      3, 17, 16));
    // clang-format on
}

static void check_variables(const struct bytes *bytes, enum debug_info_format format,
                            const struct variable_home *expected, size_t count)
{
    CLEANUP(vector_deinit) variable_home_list homes = {0};
    assert_ok(debug_info_parse_variables(&cpu_x64, bytes_span(bytes), format, &homes));
    ck_assert_uint_eq(homes.count, count);
    for (size_t i = 0; i < count; i++, expected++) {
        const struct variable_home *home = &homes.items[i];
        require(home->number == expected->number && home->start == expected->start &&
                    home->end == expected->end && home->kind == expected->kind &&
                    home->is_indirect == expected->is_indirect && home->which == expected->which &&
                    home->offset == expected->offset,
                "home %zu differs", i);
    }
}

TEST(every_kind_of_place_is_read_or_passed_over)
{
    static const struct variable_home expected[] = {
        {0, 0, 9, HOME_REGISTER, false, X64_RDI},
        {1, 4, 604, HOME_REGISTER, true, X64_R15},
        {2, 1, 2, HOME_VECTOR, false, 2},
        {3, 1, 2, HOME_STACK, false, X64_RBP, -24},
        {4, 1, 2, HOME_STACK, true, X64_RSP, 16},
        {5, 1, 2, HOME_SPLIT},
        {6, 1, 2, HOME_SPLIT},
        {7, 1, 2, HOME_SPLIT},
        {8, 1, 2, HOME_SPLIT},
        {9, 1, 2, HOME_SPLIT},
        {10, 1, 2, HOME_SPLIT},
        {0xfffffffb, 70, 71, HOME_REGISTER, false, X64_RAX}, // a call's result has an IL offset for a length
        {0xfffffffd, 1, 2, HOME_REGISTER, false, X64_RSI},
        {11, 1, 2, HOME_STACK, false, X64_RSP, 8},
    };
    struct bytes bytes = {0};
    build_variables(&bytes);
    check_variables(&bytes, DEBUG_INFO_NET11, expected, COUNT_OF(expected));
}

TEST(net10_has_the_number_after_the_range_with_a_bias_of_four)
{
    static const struct variable_home expected[] = {
        {0, 3, 13, HOME_STACK, false, X64_RBP, -8},
        {2, 20, 25, HOME_VECTOR, false, 1},
    };
    struct bytes bytes = {0};
    add_numbers(&bytes, NUMBERS(2, 3, 10, 4, 3, 5, 17, 20, 5, 6, 2, 1));
    check_variables(&bytes, DEBUG_INFO_NET10, expected, COUNT_OF(expected));
}

TEST(variables_must_fill_their_part_exactly_with_known_places)
{
    struct bytes bytes = {0};
    build_variables(&bytes);
    size_t whole = bytes.size;
    bytes_pad_to(&bytes, whole + 1);
    CLEANUP(vector_deinit) variable_home_list homes = {0};
    for (size_t size = 1; size <= bytes.size; size += size + 1 == whole ? 2 : 1) {
        CLEANUP(free_pointer) uint8_t *cut = bytes_exact_copy(&bytes, size);
        assert_fails(debug_info_parse_variables(&cpu_x64, (struct span){cut, size}, DEBUG_INFO_NET11, &homes),
                     ERROR_BAD_DATA, "debug info");
    }
    bytes.size = 0;
    add_numbers(&bytes, NUMBERS(1, 6, 0, 1, 11));
    assert_fails(debug_info_parse_variables(&cpu_x64, bytes_span(&bytes), DEBUG_INFO_NET11, &homes),
                 ERROR_BAD_DATA, "debug info");
}

TEST(an_empty_part_has_nothing)
{
    il_bound_list bounds = {0};
    variable_home_list homes = {0};
    assert_ok(debug_info_parse_bounds((struct span){0}, DEBUG_INFO_NET11, &bounds));
    assert_ok(debug_info_parse_variables(&cpu_x64, (struct span){0}, DEBUG_INFO_NET11, &homes));
    ck_assert(!bounds.count && !homes.count);
}

TEST_EACH(random_debug_info_gives_no_more_than_its_bytes_can_hold, 2)
{
    struct bytes sound[2] = {0};
    build_bounds(&sound[0], _i, 7, 6);
    build_variables(&sound[1]);
    struct verdicts verdicts[3] = {0};
    uint64_t random = (uint64_t)_i;
    for (int round = 0; round < 20000; round++) {
        size_t size;
        CLEANUP(free_pointer) uint8_t *damaged = bytes_damaged_copy(&sound[round % 2], &random, &size);
        struct span bytes = {damaged, size};
        struct debug_info_parts parts;
        CLEANUP(vector_deinit) il_bound_list bounds = {0};
        CLEANUP(vector_deinit) variable_home_list homes = {0};
        count_verdict(&verdicts[0], debug_info_parse_header(bytes, _i, &parts));
        count_verdict(&verdicts[1], debug_info_parse_bounds(bytes, _i, &bounds));
        count_verdict(&verdicts[2], debug_info_parse_variables(&cpu_x64, bytes, _i, &homes));
        require(bounds.count <= 2 * size && homes.count <= size, "round %d", round);
        for (size_t i = 1; i < bounds.count; i++)
            require(bounds.items[i].native_offset > bounds.items[i - 1].native_offset, "round %d", round);
    }
    for (size_t i = 0; i < COUNT_OF(verdicts); i++)
        assert_both_verdicts(verdicts[i]);
}
