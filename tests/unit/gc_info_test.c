// A method's GC info: its length of code, and its live slots.
#include "base/cleanup.h"
#include "image/gc_info.h"
#include "support/fake_code.h"
#include "support/random.h"
#include "support/test.h"
#include "target/registers.h"

// Worked out bit by bit, so that the builder and the decoder cannot share a mistake.
TEST(literal_headers_decode_as_the_format_says)
{
    uint32_t length;
    static const uint8_t slim[] = {0x94, 0x00}; // 0, a flag, then 0x25 and "no more"
    assert_ok(gc_info_code_length(&cpu_x64, (struct span){slim, sizeof slim}, &length));
    ck_assert_uint_eq(length, 0x25);
    static const uint8_t fat[] = {0x01, 0xa0, 0x29,
                                  0x01}; // 1, ten flags, 0x34 and "more", 0x12 and "no more"
    assert_ok(gc_info_code_length(&cpu_x64, (struct span){fat, sizeof fat}, &length));
    ck_assert_uint_eq(length, 0x1234);
}

TEST_EACH(a_length_of_any_size_is_read_only_when_it_is_whole, 2)
{
    static const uint32_t lengths[] = {1, 0xff, 0x100, 0xffff, 0x10000, 0xffffff, 0x1000000, UINT32_MAX};
    for (size_t i = 0; i < COUNT_OF(lengths); i++) {
        uint8_t bytes[8];
        size_t size = encode_gc_info(bytes, lengths[i], _i);
        uint32_t length;
        assert_ok(gc_info_code_length(&cpu_x64, (struct span){bytes, size}, &length));
        ck_assert_uint_eq(length, lengths[i]);
        while (size--)
            assert_fails(gc_info_code_length(&cpu_x64, (struct span){bytes, size}, &length), ERROR_BAD_DATA,
                         "GC info");
    }
}

TEST(a_length_without_an_end_is_damage)
{
    uint8_t bytes[16];
    memset(bytes, 0xff, sizeof bytes);
    uint32_t length;
    assert_fails(gc_info_code_length(&cpu_x64, (struct span){bytes, sizeof bytes}, &length), ERROR_BAD_DATA,
                 "GC info");
}

// Builds a GC info from pairs of a value and its width in bits. A number's last bit, which says "no more", is
// counted in its width.
static struct span pack(uint8_t bytes[static 32], const uint32_t (*fields)[2], size_t count)
{
    size_t position = 0;
    memset(bytes, 0, 32);
    for (size_t i = 0; i < count; i++) {
        for (uint32_t bit = 0; bit < fields[i][1]; bit++, position++)
            bytes[position / 8] |= (uint8_t)((fields[i][0] >> bit & 1) << position % 8);
    }
    return (struct span){bytes, (position + 7) / 8};
}

// clang-format off
static const uint32_t with_calls[][2] = {
    {0, 1}, {1, 1}, {40, 9}, {2, 3}, // slim, with rbp; 40 bytes of code; two calls
    {10, 6}, {30, 6},                // where they return
    {1, 1}, {1, 3},                  // one register
    {1, 1}, {1, 3}, {1, 2},          // one tracked and one untracked stack slot
    {3, 4}, {0, 2},                  // rbx
    {1, 2}, {2, 7}, {1, 2},          // two words above the SP, interior
    {2, 2}, {0x3f, 7}, {2, 2},       // one word below rbp, pinned
    {0, 1}, {1, 2}, {2, 2},          // no shared sets; rbx at the first call, and the slot at the second
};

static const uint32_t with_a_range[][2] = {
    {1, 1}, {0, 10}, {40, 9}, {0, 4}, {0, 3}, {1, 2}, // fat; 40 bytes of code; no calls and one range
    {4, 7}, {29, 7},                                  // from 4 up to 34
    {1, 1}, {1, 3}, {0, 1}, {0, 4}, {0, 2},           // rax alone
    {1, 4}, {1, 1}, {0, 5},                           // one chunk, at the next byte
    {0, 1}, {1, 1}, {0, 1},                           // it lists rax, which is dead at its end
    {1, 1}, {6, 6}, {1, 1}, {16, 6}, {0, 1},          // and changes 6 and 16 bytes into the range
};

static const uint32_t on_arm64[][2] = {
    {0, 1}, {1, 1}, {10, 9}, {2, 4}, // slim, with fp; 10 instructions; two calls
    {3, 4}, {7, 4},                  // the instructions that they return to
    {1, 1}, {1, 4}, {0, 1},          // one register, and no stack slots
    {3, 3}, {1, 1}, {2, 4}, {0, 2},  // x19
    {0, 1}, {0, 1}, {1, 1},          // no shared sets; it is live at the second call
};
// clang-format on

static void liveness_deinit(struct gc_liveness *liveness)
{
    vector_deinit(&liveness->slots);
}

TEST(each_call_has_its_own_slots_and_the_untracked_ones)
{
    uint8_t bytes[32];
    struct span info = pack(bytes, with_calls, COUNT_OF(with_calls));
    CLEANUP(liveness_deinit) struct gc_liveness live = {0};
    assert_ok(gc_info_liveness(&cpu_x64, info, (struct gc_query){5, 10}, &live));
    ck_assert_uint_eq(live.slots.count, 2);
    const struct gc_slot *slots = live.slots.items;
    ck_assert(slots[0].base == SLOT_IN_REGISTER && slots[0].offset == X64_RBX);
    ck_assert(slots[1].base == SLOT_FROM_FRAME_REGISTER && slots[1].offset == -8);
    ck_assert(slots[1].is_pinned && slots[1].is_untracked && live.frame_register == X64_RBP);

    assert_ok(gc_info_liveness(&cpu_x64, info, (struct gc_query){5, 30}, &live));
    ck_assert_uint_eq(live.slots.count, 2);
    slots = live.slots.items;
    ck_assert(slots[0].base == SLOT_FROM_SP && slots[0].offset == 16 && slots[0].is_interior);

    assert_ok(gc_info_liveness(&cpu_x64, info, (struct gc_query){5, 11}, &live));
    ck_assert(!live.is_described && live.slots.count == 1);
    assert_fails(gc_info_liveness(&cpu_x64, info, (struct gc_query){5, 41}, &live), ERROR_BAD_DATA,
                 "GC info");
}

TEST(arm64_counts_in_instructions_and_has_groups_of_its_own)
{
    uint8_t bytes[32];
    uint32_t length;
    struct span info = pack(bytes, on_arm64, COUNT_OF(on_arm64));
    assert_ok(gc_info_code_length(&cpu_arm64, info, &length));
    ck_assert_uint_eq(length, 40);
    CLEANUP(liveness_deinit) struct gc_liveness live = {0};
    assert_ok(gc_info_liveness(&cpu_arm64, info, (struct gc_query){5, 12}, &live));
    ck_assert(live.is_described && !live.slots.count && live.frame_register == ARM64_FP);
    assert_ok(gc_info_liveness(&cpu_arm64, info, (struct gc_query){5, 28}, &live));
    ck_assert(live.slots.count == 1 && live.slots.items->offset == ARM64_X19);
}

TEST(a_register_is_live_between_its_changes)
{
    uint8_t bytes[32];
    struct span info = pack(bytes, with_a_range, COUNT_OF(with_a_range));
    CLEANUP(liveness_deinit) struct gc_liveness live = {0};
    for (uint32_t offset = 0; offset < 40; offset++) {
        assert_ok(gc_info_liveness(&cpu_x64, info, (struct gc_query){4, offset}, &live));
        ck_assert_int_eq(live.is_described, offset >= 4 && offset < 34);
        ck_assert_uint_eq(live.slots.count, offset >= 10 && offset < 20);
    }
}

TEST_EACH(a_cut_gc_info_asks_for_more_bytes, 2)
{
    uint8_t bytes[32];
    struct span info = _i ? pack(bytes, with_calls, COUNT_OF(with_calls))
                          : pack(bytes, with_a_range, COUNT_OF(with_a_range));
    CLEANUP(liveness_deinit) struct gc_liveness live = {0};
    while (info.size--) {
        assert_fails(gc_info_liveness(&cpu_x64, info, (struct gc_query){4, 30}, &live), ERROR_BAD_DATA,
                     "GC info");
        ck_assert(live.is_cut_short);
    }
}

TEST(random_gc_info_gives_an_error_or_places_that_exist)
{
    uint64_t seed = 1;
    unsigned with_slots = 0;
    CLEANUP(liveness_deinit) struct gc_liveness live = {0};
    for (unsigned round = 0; round < 50000; round++) {
        // Of the exact size, so that a sanitizer sees any overrun.
        size_t size = 1 + random_below(&seed, 60);
        CLEANUP(free_pointer) uint8_t *bytes = malloc(size);
        for (size_t i = 0; i < size; i++)
            bytes[i] = (uint8_t)random_below(&seed, round % 3 ? 256 : 16);
        // Half begin well, so as to get past the header.
        uint8_t sound[32];
        struct span start = round % 4 ? pack(sound, with_calls, COUNT_OF(with_calls))
                                      : pack(sound, with_a_range, COUNT_OF(with_a_range));
        size_t kept = round % 2 ? 0 : random_below(&seed, start.size);
        memcpy(bytes, sound, MIN(size, kept));
        struct gc_query query = {4 + round % 2, (uint32_t)random_below(&seed, 40), round % 7 == 0};
        CLEANUP(error_cleanup)
        struct error *error = gc_info_liveness(&cpu_x64, (struct span){bytes, size}, query, &live);
        if (error) {
            ck_assert_int_eq(error->code, ERROR_BAD_DATA);
            continue;
        }
        with_slots += live.slots.count > 0;
        vector_foreach (slot, &live.slots)
            ck_assert(slot->base == SLOT_IN_REGISTER ? slot->offset >= 0 && slot->offset < X64_RIP
                                                     : slot->offset % 8 == 0);
    }
    ck_assert_uint_gt(with_slots, 1000);
}
