#include "image/x64_jit_tally.h"
#include "support/test.h"

enum { ADDRESS = 0x7000, TICKS_END = 8, IL_SIZE_END = 25, INCREMENT_END = 33 };

// The totals lie at 0x1000, 0x1008 and 0x1010.
static const uint8_t tally[] = {
    0xf0, 0x4c, 0x01, 0x2d, 0xf8, 0x0f, 0x00, 0x00, // lock add [ticks], r13
    0xe8, 0x00, 0x00, 0x00, 0x00,                   // call
    0x4c, 0x01, 0x68, 0x10,                         // add [rax + 16], r13
    0xf0, 0x48, 0x01, 0x0d, 0xef, 0x0f, 0x00, 0x00, // lock add [il], rcx
    0xf0, 0x48, 0xff, 0x05, 0xef, 0x0f, 0x00, 0x00, // lock inc [methods]
    0x48, 0x89, 0xd8,                               // mov rax, rbx
    0x48, 0x81, 0xc4, 0x00, 0x03, 0x00, 0x00,       // add rsp, 0x300
};

TEST(the_registers_are_those_of_the_instructions)
{
    struct jit_tally found;
    ck_assert_uint_eq(jit_tally_find((struct span){tally, sizeof tally}, ADDRESS, &found), 1);
    ck_assert_uint_eq(found.stop, ADDRESS + IL_SIZE_END);
    ck_assert_int_eq(found.ticks, X64_R13);
    ck_assert_int_eq(found.il_size, X64_RCX);
    ck_assert_int_eq(found.code, X64_RBX);
}

TEST(a_second_place_is_counted)
{
    uint8_t twice[2 * sizeof tally];
    memcpy(twice, tally, sizeof tally);
    memcpy(twice + sizeof tally, tally, sizeof tally);
    struct jit_tally found;
    ck_assert_uint_eq(jit_tally_find((struct span){twice, sizeof twice}, ADDRESS, &found), 2);
}

static const struct {
    size_t offset;
    uint8_t value;
} changes[] = {
    {3, 0x05},                 // the ticks are in r8, which the call destroys
    {5, 0x1f},                 // the totals are far apart
    {IL_SIZE_END - 5, 0x1d},   // the size is in the result's register
    {INCREMENT_END - 5, 0x0d}, // a decrement
    {INCREMENT_END + 2, 0xd9}, // a move to another register
    {INCREMENT_END + 5, 0xec}, // no epilogue follows
};

TEST_EACH(anything_else_is_refused, COUNT_OF(changes))
{
    uint8_t code[sizeof tally];
    memcpy(code, tally, sizeof tally);
    code[changes[_i].offset] = changes[_i].value;
    struct jit_tally found;
    ck_assert_uint_eq(jit_tally_find((struct span){code, sizeof code}, ADDRESS, &found), 0);
}

TEST(nothing_is_read_past_the_end)
{
    for (size_t size = 1; size < INCREMENT_END + TICKS_END; size++) {
        CLEANUP(free_pointer) uint8_t *code = malloc(size);
        memcpy(code, tally, size);
        struct jit_tally found;
        ck_assert_uint_eq(jit_tally_find((struct span){code, size}, ADDRESS, &found), 0);
    }
}
