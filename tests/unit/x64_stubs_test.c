// The runtime's hand-written code. The expected rules follow from what the instructions push and pop.
#include "image/x64_stubs.h"
#include "support/listing.h"
#include "support/test.h"

static const struct instruction thunks[] = {
    {"33 c0", "xor eax,eax", "rsp+8"},
    {"6a 03", "push 0x3"},
    {"ff 35 00 10 00 00", "push QWORD PTR [rip+0x1000]", "rsp+16"},
    {"ff 25 00 20 00 00", "jmp QWORD PTR [rip+0x2000]", "rsp+24"},
    {"6a 04", "push 0x4", "rsp+8"},
    {"ff 35 00 10 00 00", "push QWORD PTR [rip+0x1000]", "rsp+16"},
    {"ff 25 00 20 00 00", "jmp QWORD PTR [rip+0x2000]", "rsp+24"},
    {"cc", "int3", "rsp+8"},
    {0},
};

static const struct instruction lookup[] = {
    {"90", "nop", "rsp+8"},
    {"48 b8 50 50 50 50 00 00 00 00", "movabs rax,0x50505050"},
    {"50", "push rax"},
    {"48 b8 00 10 00 00 00 7f 00 00", "movabs rax,0x7f0000001000", "rsp+16"},
    {"ff e0", "jmp rax"},
    {"cc", "int3", "rsp+8"},
    {0},
};

// The runtime's ResolveStub. A miss jumps to `push rax`, with rdx still pushed.
static const struct instruction resolver[] = {
    {"48 8b 07", "mov rax,QWORD PTR [rdi]", "rsp+8"},
    {"52", "push rdx"},
    {"49 ba 00 30 00 00 00 7f 00 00", "movabs r10,0x7f0000003000", "rsp+16"},
    {"48 8b d0", "mov rdx,rax"},
    {"48 c1 e8 0c", "shr rax,0xc"},
    {"48 03 c2", "add rax,rdx"},
    {"48 35 68 06 00 00", "xor rax,0x668"},
    {"48 25 f8 7f 00 00", "and rax,0x7ff8"},
    {"4a 8b 04 10", "mov rax,QWORD PTR [rax+r10*1]"},
    {"49 ba 07 00 00 00 00 00 00 00", "movabs r10,0x7"},
    {"48 3b 50 00", "cmp rdx,QWORD PTR [rax+0x0]"},
    {"75 2b", "jne .+0x2d"},
    {"4c 3b 50 08", "cmp r10,QWORD PTR [rax+0x8]"},
    {"75 25", "jne .+0x27"},
    {"48 8b 40 10", "mov rax,QWORD PTR [rax+0x10]"},
    {"5a", "pop rdx"},
    {"ff e0", "jmp rax", "rsp+8"},
    {"48 b8 00 40 00 00 00 7f 00 00", "movabs rax,0x7f0000004000"},
    {"83 00 ff", "add DWORD PTR [rax],0xffffffff"},
    {"7d ac", "jge .-0x52"},
    {"49 83 cb 01", "or r11,0x1"},
    {"52", "push rdx"},
    {"49 ba 07 00 00 00 00 00 00 00", "movabs r10,0x7", "rsp+16"},
    {"50", "push rax"},
    {"48 b8 00 10 00 00 00 7f 00 00", "movabs rax,0x7f0000001000", "rsp+24"},
    {"ff e0", "jmp rax"},
    {"cc", "int3", "rsp+8"},
    {0},
};

// A precode, and a thunk's bytes as far as an operand can hold them.
static const struct instruction pushless[] = {
    {"ff 25 fa 3f 00 00", "jmp QWORD PTR [rip+0x3ffa]", "rsp+8"},
    {"4c 8b 15 fb 3f 00 00", "mov r10,QWORD PTR [rip+0x3ffb]"},
    {"48 b8 6a 03 ff 35 00 10 00 00", "movabs rax,0x100035ff036a"},
    {"ff e0", "jmp rax"},
    {0},
};

static const struct instruction *const stubs[] = {thunks, lookup, resolver, pushless};

TEST_EACH(the_rule_follows_what_a_stub_pushes, COUNT_OF(stubs))
{
    struct bytes code = {0};
    listing_assemble(stubs[_i], &code);
    CLEANUP(vector_deinit) unwind_row_list rows = {0};
    assert_ok(unwind_rows_of_stubs(bytes_span(&code), &rows));
    assert_rows_fit(&rows, stubs[_i]);
}

TEST(a_stub_that_is_cut_short_is_frameless)
{
    struct bytes code = {0};
    listing_assemble(lookup, &code);
    for (size_t size = 0; size < code.size - 1; size++) {
        CLEANUP(free_pointer) uint8_t *cut = bytes_exact_copy(&code, size);
        CLEANUP(vector_deinit) unwind_row_list rows = {0};
        assert_ok(unwind_rows_of_stubs((struct span){cut, size}, &rows));
        ck_assert_uint_eq(rows.count, 1);
        ck_assert_str_eq(rule_text(&rows.items[0].rule), "rsp+8");
    }
}

// Ten pushes and 32 bytes. The first push is where the real return address goes.
static const struct instruction hijack[] = {
    {"50", "push rax"},
    {"55", "push rbp"},
    {"53", "push rbx"},
    {"41 57", "push r15"},
    {"41 56", "push r14"},
    {"41 55", "push r13"},
    {"41 54", "push r12"},
    {"51", "push rcx"},
    {"52", "push rdx"},
    {"50", "push rax"},
    {"48 89 e7", "mov rdi,rsp"},
    {"48 8d 64 24 e0", "lea rsp,[rsp-0x20]"},
    {"66 0f 7f 04 24", "movdqa XMMWORD PTR [rsp],xmm0"},
    {"66 0f 7f 4c 24 10", "movdqa XMMWORD PTR [rsp+0x10],xmm1"},
    {"e8 00 01 00 00", "call .+0x105"},
    {0},
};

static const struct instruction fault_wrapper[] = {
    {"55", "push rbp"}, {"e8 00 01 00 00", "call .+0x105"}, {"5d", "pop rbp"}, {"c3", "ret"}, {0},
};

// After each wrapper comes the offset of its return address, and padding.
static void add_fault_wrapper(struct bytes *code)
{
    listing_assemble(fault_wrapper, code);
    bytes_add_hex(code, "06 00 00 00  0f 1f 40 00");
}

TEST(the_hijack_trampoline_has_a_rule_at_its_return_address)
{
    struct bytes code = {0};
    bytes_add_hex(&code, "50 55 53 cc");
    listing_assemble(hijack, &code);
    CLEANUP(vector_deinit) unwind_row_list rows = {0};
    assert_ok(unwind_rows_of_trampolines(bytes_span(&code), &rows));
    ck_assert_uint_eq(rows.count, 1);
    ck_assert_uint_eq(rows.items[0].offset, code.size);
    ck_assert_str_eq(rule_text(&rows.items[0].rule), "rsp+112 rbx@24 rbp@16 r12@56 r13@48 r14@40 r15@32");
}

// Below the red zone of 128 bytes, and 8 more for the second, lie the faulting address and then rbp.
TEST(the_fault_wrappers_are_known_only_as_a_pair)
{
    struct bytes code = {0};
    CLEANUP(vector_deinit) unwind_row_list rows = {0};
    add_fault_wrapper(&code);
    assert_ok(unwind_rows_of_trampolines(bytes_span(&code), &rows));
    ck_assert_uint_eq(rows.count, 0);
    add_fault_wrapper(&code);
    assert_ok(unwind_rows_of_trampolines(bytes_span(&code), &rows));
    ck_assert_uint_eq(rows.count, 2);
    ck_assert(rows.items[0].offset == 6 && rows.items[1].offset == 16 + 6);
    ck_assert_str_eq(rule_text(&rows.items[0].rule), "rsp+144 rbp@144 rip@136 signal");
    ck_assert_str_eq(rule_text(&rows.items[1].rule), "rsp+152 rbp@152 rip@144 signal");
}

TEST(randomly_damaged_stubs_give_ordered_rows)
{
    struct bytes code = {0};
    for (size_t i = 0; i < COUNT_OF(stubs); i++)
        listing_assemble(stubs[i], &code);
    listing_assemble(hijack, &code);
    add_fault_wrapper(&code);
    add_fault_wrapper(&code);
    uint64_t random = 1;
    for (int round = 0; round < 5000; round++) {
        size_t size;
        CLEANUP(free_pointer) uint8_t *damaged = bytes_damaged_copy(&code, &random, &size);
        CLEANUP(vector_deinit) unwind_row_list rows = {0};
        assert_ok(unwind_rows_of_stubs((struct span){damaged, size}, &rows));
        assert_rows_ascend(&rows, size);
        rows.count = 0;
        assert_ok(unwind_rows_of_trampolines((struct span){damaged, size}, &rows));
        vector_foreach (row, &rows) {
            size_t call = row->offset - 5;
            require(call < size && damaged[call] == 0xe8, "round %d has a return without a call", round);
        }
    }
}
