// UNWIND_INFO and the code that it describes. The expected rules follow from what the instructions do.
#include "support/listing.h"
#include "support/random.h"
#include "support/test.h"

// Version, the prologue's size, the number of codes and the frame register; then the codes, last first.
#define PUSH_RBP_INFO "01 01 01 00  01 50 00 00"
#define USUAL_INFO "01 08 04 00  08 42  04 30  03 f0  01 50"

static void parse(const char *hex, struct prolog *prolog)
{
    struct bytes info = {0};
    bytes_add_hex(&info, hex);
    assert_ok(prolog_parse(bytes_span(&info), prolog));
    ck_assert_uint_eq(prolog->size, info.size);
}

static void add_rows(const struct prolog *prolog, const struct instruction *listing, unwind_row_list *rows)
{
    struct bytes code = {0};
    listing_assemble(listing, &code);
    CLEANUP(free_pointer) uint8_t *copy = bytes_exact_copy(&code, code.size);
    struct code_window window = {{copy, code.size}, 0, (uint32_t)code.size};
    assert_ok(unwind_rows_of_function(prolog, &window, rows));
}

static void check(const char *info, const struct instruction *listing)
{
    struct prolog prolog;
    parse(info, &prolog);
    CLEANUP(vector_deinit) unwind_row_list rows = {0};
    add_rows(&prolog, listing, &rows);
    assert_rows_fit(&rows, listing);
}

static const struct instruction usual[] = {
    {"55", "push rbp", "rsp+8"},
    {"41 57", "push r15", "rsp+16 rbp@16"},
    {"53", "push rbx", "rsp+24 rbp@16 r15@24"},
    {"48 83 ec 28", "sub rsp,0x28", "rsp+32 rbx@32 rbp@16 r15@24"},
    {"48 8d 6c 24 38", "lea rbp,[rsp+0x38]", "rsp+72 rbx@32 rbp@16 r15@24"},
    {"ff d0", "call rax"},
    {"48 83 c4 28", "add rsp,0x28"},
    {"5b", "pop rbx", "rsp+32 rbx@32 rbp@16 r15@24"},
    {"41 5f", "pop r15", "rsp+24 rbp@16 r15@24"},
    {"5d", "pop rbp", "rsp+16 rbp@16"},
    {"c3", "ret", "rsp+8"},
    {"48 83 c4 28", "add rsp,0x28", "rsp+72 rbx@32 rbp@16 r15@24"},
    {"5b", "pop rbx", "rsp+32 rbx@32 rbp@16 r15@24"},
    {"41 5f", "pop r15", "rsp+24 rbp@16 r15@24"},
    {"5d", "pop rbp", "rsp+16 rbp@16"},
    {"ff e0", "jmp rax", "rsp+8"},
    {"cc", "int3", "rsp+72 rbx@32 rbp@16 r15@24"},
    {0},
};

TEST(the_rule_follows_a_prologue_and_two_epilogues_in_a_row)
{
    check(USUAL_INFO, usual);
}

TEST(a_leaf_has_one_rule)
{
    check("01 00 00 00", (const struct instruction[]){
                             {"8b c7", "mov eax,edi", "rsp+8"},
                             {"c3", "ret"},
                             {0},
                         });
}

TEST(a_push_that_only_aligns_is_freed_by_an_addition)
{
    check("01 01 01 00  01 02 00 00", (const struct instruction[]){
                                          {"50", "push rax", "rsp+8"},
                                          {"48 83 c4 08", "add rsp,0x8", "rsp+16"},
                                          {"c3", "ret", "rsp+8"},
                                          {0},
                                      });
}

// 128 is the largest small allocation, but already too large for a signed byte.
TEST(every_size_of_allocation_is_made_and_freed)
{
    check("01 04 01 00  04 e2 00 00", (const struct instruction[]){
                                          {"48 83 ec 78", "sub rsp,0x78", "rsp+8"},
                                          {"48 83 c4 78", "add rsp,0x78", "rsp+128"},
                                          {"c3", "ret", "rsp+8"},
                                          {0},
                                      });
    check("01 07 01 00  07 f2 00 00", (const struct instruction[]){
                                          {"48 81 ec 80 00 00 00", "sub rsp,0x80", "rsp+8"},
                                          {"48 81 c4 80 00 00 00", "add rsp,0x80", "rsp+136"},
                                          {"c3", "ret", "rsp+8"},
                                          {0},
                                      });
    check("01 07 02 00  07 01 01 02", (const struct instruction[]){
                                          {"48 81 ec 08 10 00 00", "sub rsp,0x1008", "rsp+8"},
                                          {"48 81 c4 08 10 00 00", "add rsp,0x1008", "rsp+4112"},
                                          {"c3", "ret", "rsp+8"},
                                          {0},
                                      });
    check("01 07 03 00  07 11 08 00 10 00 00 00",
          (const struct instruction[]){
              {"48 81 ec 08 00 10 00", "sub rsp,0x100008", "rsp+8"},
              {"48 81 c4 08 00 10 00", "add rsp,0x100008", "rsp+1048592"},
              {"c3", "ret", "rsp+8"},
              {0},
          });
}

TEST(a_frame_pointer_holds_until_the_stack_pointer_is_restored)
{
    check("01 0b 04 25  0b 03  06 42  02 30  01 50",
          (const struct instruction[]){
              {"55", "push rbp", "rsp+8"},
              {"53", "push rbx", "rsp+16 rbp@16"},
              {"48 83 ec 28", "sub rsp,0x28", "rsp+24 rbx@24 rbp@16"},
              {"48 8d 6c 24 20", "lea rbp,[rsp+0x20]", "rsp+64 rbx@24 rbp@16"},
              {"48 29 c4", "sub rsp,rax", "rbp+32 rbx@24 rbp@16"},
              {"48 8d 65 08", "lea rsp,[rbp+0x8]"},
              {"5b", "pop rbx", "rsp+24 rbx@24 rbp@16"},
              {"5d", "pop rbp", "rsp+16 rbp@16"},
              {"c3", "ret", "rsp+8"},
              {"cc", "int3", "rbp+32 rbx@24 rbp@16"},
              {0},
          });
    check("01 0c 04 05  0c 03  08 01 40 00  01 50",
          (const struct instruction[]){
              {"55", "push rbp", "rsp+8"},
              {"48 81 ec 00 02 00 00", "sub rsp,0x200", "rsp+16 rbp@16"},
              {"48 8d 2c 24", "lea rbp,[rsp]", "rsp+528 rbp@16"},
              {"48 8d a5 00 02 00 00", "lea rsp,[rbp+0x200]", "rbp+528 rbp@16"},
              {"5d", "pop rbp", "rsp+16 rbp@16"},
              {"c3", "ret", "rsp+8"},
              {0},
          });
}

// Operation 11 is the runtime's own, for an offset above 240.
TEST(a_far_frame_pointer_can_lie_above_the_saved_registers)
{
    check("01 11 07 f5  11 0b 21 00 00 00  09 01 41 00  02 30  01 50  00 00",
          (const struct instruction[]){
              {"55", "push rbp", "rsp+8"},
              {"53", "push rbx", "rsp+16 rbp@16"},
              {"48 81 ec 08 02 00 00", "sub rsp,0x208", "rsp+24 rbx@24 rbp@16"},
              {"48 8d ac 24 10 02 00 00", "lea rbp,[rsp+0x210]", "rsp+544 rbx@24 rbp@16"},
              {"48 8d 65 f8", "lea rsp,[rbp-0x8]", "rbp+16 rbx@24 rbp@16"},
              {"5b", "pop rbx", "rsp+24 rbx@24 rbp@16"},
              {"5d", "pop rbp", "rsp+16 rbp@16"},
              {"c3", "ret", "rsp+8"},
              {0},
          });
}

// As in a method that replaces its first tier, whose frame is there from the start.
TEST(registers_that_were_saved_with_a_move_are_popped)
{
    check("01 0e 07 00  0e 34 08 00  09 f4 09 00  04 32  00 52  00 50  00 00",
          (const struct instruction[]){
              {"48 83 ec 20", "sub rsp,0x20", "rsp+64 rbp@16"},
              {"4c 89 7c 24 48", "mov QWORD PTR [rsp+0x48],r15", "rsp+96 rbp@16"},
              {"48 89 5c 24 40", "mov QWORD PTR [rsp+0x40],rbx", "rsp+96 rbp@16 r15@24"},
              {"48 83 c4 40", "add rsp,0x40", "rsp+96 rbx@32 rbp@16 r15@24"},
              {"5b", "pop rbx", "rsp+32 rbx@32 rbp@16 r15@24"},
              {"41 5f", "pop r15", "rsp+24 rbp@16 r15@24"},
              {"5d", "pop rbp", "rsp+16 rbp@16"},
              {"c3", "ret", "rsp+8"},
              {0},
          });
}

TEST(far_saves_are_not_scaled_and_vector_saves_are_passed_over)
{
    check("01 1c 0b 00  1c 35 00 00 10 00  14 79 00 00 08 00  0c 68 01 00  07 11 08 00 10 00  00 00",
          (const struct instruction[]){
              {"48 81 ec 08 00 10 00", "sub rsp,0x100008", "rsp+8"},
              {"0f 29 74 24 10", "movaps XMMWORD PTR [rsp+0x10],xmm6", "rsp+1048592"},
              {"0f 29 bc 24 00 00 08 00", "movaps XMMWORD PTR [rsp+0x80000],xmm7"},
              {"48 89 9c 24 00 00 10 00", "mov QWORD PTR [rsp+0x100000],rbx"},
              {"cc", "int3", "rsp+1048592 rbx@16"},
              {0},
          });
}

static const struct instruction exits[] = {
    {"c3", "ret", "rsp+8"},
    {"e9 00 10 00 00", "jmp .+0x1005", "rsp+8"},
    {"e9 00 f0 ff ff", "jmp .-0xffb", "rsp+8"},
    {"ff 25 10 00 00 00", "jmp QWORD PTR [rip+0x10]", "rsp+8"},
    {"ff 60 20", "jmp QWORD PTR [rax+0x20]", "rsp+8"},
    {"41 ff 23", "jmp QWORD PTR [r11]", "rsp+8"},
    {"48 ff e0", "rex.W jmp rax", "rsp+8"},
    {"49 ff e3", "rex.WB jmp r11", "rsp+8"},
};

TEST_EACH(a_lone_pop_before_a_return_or_a_tail_call_is_an_epilogue, COUNT_OF(exits))
{
    check(PUSH_RBP_INFO, (const struct instruction[]){
                             {"55", "push rbp", "rsp+8"},
                             {"ff 15 00 10 00 00", "call QWORD PTR [rip+0x1000]", "rsp+16 rbp@16"},
                             {"5d", "pop rbp"},
                             exits[_i],
                             {"cc", "int3", "rsp+16 rbp@16"},
                             {0},
                         });
}

// Each has the byte of `pop rbp`, and then those of what could be an exit.
static const struct instruction look_alikes[][2] = {
    {{"83 f8 5d", "cmp eax,0x5d"}, {"e9 00 00 00 00", "jmp .+0x5"}},
    {{"83 f8 5d", "cmp eax,0x5d"}, {"e9 f8 ff ff ff", "jmp .-0x3"}},
    {{"48 83 c0 5d", "add rax,0x5d"}, {"ff e0", "jmp rax"}},
    {{"49 83 c0 5d", "add r8,0x5d"}, {"41 ff e0", "jmp r8"}},
    {{"83 f8 5d", "cmp eax,0x5d"}, {"ff 50 20", "call QWORD PTR [rax+0x20]"}},
    {{"83 f8 5d", "cmp eax,0x5d"}, {"48 ff c0", "inc rax"}},
    {{"88 5d c3", "mov BYTE PTR [rbp-0x3d],bl"}, {"90", "nop"}},
    {{"ff 15 00 00 5d ff", "call QWORD PTR [rip+0xffffffffff5d0000]"}, {"66 90", "xchg ax,ax"}},
    {{"ff 15 00 00 5d c3", "call QWORD PTR [rip+0xffffffffc35d0000]"}, {"90", "nop"}},
};

static void check_look_alike(struct instruction first, struct instruction second)
{
    check(PUSH_RBP_INFO, (const struct instruction[]){
                             {"55", "push rbp", "rsp+8"},
                             {"48 8b ec", "mov rbp,rsp", "rsp+16 rbp@16"},
                             first,
                             second,
                             {"5d", "pop rbp"},
                             {"c3", "ret", "rsp+8"},
                             {0},
                         });
}

TEST_EACH(an_operand_that_looks_like_an_epilogue_changes_no_rule, COUNT_OF(look_alikes))
{
    check_look_alike(look_alikes[_i][0], look_alikes[_i][1]);
}

TEST(freeing_the_frame_is_no_epilogue_without_an_exit)
{
    check("01 01 01 00  01 02 00 00", (const struct instruction[]){
                                          {"50", "push rax", "rsp+8"},
                                          {"b8 48 83 c4 08", "mov eax,0x8c48348", "rsp+16"},
                                          {"ff d0", "call rax"},
                                          {"b8 48 83 c4 08", "mov eax,0x8c48348"},
                                          {0},
                                      });
}

TEST(a_cold_part_begins_with_the_whole_frame)
{
    struct prolog prolog;
    parse("21 00 00 00", &prolog);
    ck_assert(prolog.is_chained && !prolog.step_count);
    parse(USUAL_INFO, &prolog);
    ck_assert(!prolog.is_chained);
    prolog_mark_done(&prolog);
    const struct instruction *after_prologue = &usual[4];
    CLEANUP(vector_deinit) unwind_row_list rows = {0};
    add_rows(&prolog, after_prologue, &rows);
    assert_rows_fit(&rows, after_prologue);
}

TEST(a_window_gives_offsets_in_the_function_and_only_whole_epilogues)
{
    enum { RELEASE = 15, LAST_POP = 22, RETURN = 23 };
    struct prolog prolog;
    parse(USUAL_INFO, &prolog);
    struct bytes code = {0};
    listing_assemble(usual, &code);
    for (uint32_t start = 0; start <= LAST_POP; start++) {
        for (uint32_t end = LAST_POP; end <= code.size; end++) {
            CLEANUP(free_pointer) uint8_t *copy = bytes_exact_copy(&code, end);
            struct code_window window = {{copy + start, end - start}, start, (uint32_t)code.size};
            CLEANUP(vector_deinit) unwind_row_list rows = {0};
            assert_ok(unwind_rows_of_function(&prolog, &window, &rows));
            uint32_t expected = start <= RELEASE && end > RETURN ? 16 : 72;
            require(vector_floor(&rows, LAST_POP)->rule.cfa_offset == expected, "from %u to %u", start, end);
        }
    }
}

static const char *const damaged_infos[] = {
    "00 00 00 00",        // version 0
    "02 00 00 00",        // version 2
    "01 01 01 00  01 06", // operations that the runtime never writes
    "01 01 01 00  01 0a",
    "01 01 01 00  01 0f",
    "01 07 01 00  07 01 01 02",                          // an operand beyond the last code
    "01 02 02 00  01 50  02 30",                         // codes out of order
    "01 07 03 00  07 11 f8 ff ff ff",                    // a frame of 4 GiB
    "01 07 06 00  07 11 00 00 00 30  03 11 00 00 00 30", // two that are too large together
    "01 05 03 00  05 34 02 00  01 50",                   // a save into the caller's frame
    "01 05 02 15  05 03  01 50",                         // a frame pointer there
    "01 05 04 05  05 0b 00 00 00 10  01 50",             // one whose offset wraps to zero
};

TEST_EACH(damaged_unwind_info_is_refused, COUNT_OF(damaged_infos))
{
    struct bytes info = {0};
    bytes_add_hex(&info, damaged_infos[_i]);
    struct prolog prolog;
    assert_fails(prolog_parse(bytes_span(&info), &prolog), ERROR_BAD_DATA, "unwind info");
}

TEST(unwind_info_that_is_cut_short_or_has_too_many_steps_is_refused)
{
    struct bytes info = {0};
    bytes_add_hex(&info, USUAL_INFO);
    struct prolog prolog;
    for (size_t size = 0; size < info.size; size++) {
        CLEANUP(free_pointer) uint8_t *cut = bytes_exact_copy(&info, size);
        assert_fails(prolog_parse((struct span){cut, size}, &prolog), ERROR_BAD_DATA, "unwind info");
    }
    info.size = 0;
    bytes_add_hex(&info, "01 01 ff 00");
    for (int i = 0; i < 256; i++)
        bytes_add_hex(&info, "01 50");
    assert_fails(prolog_parse(bytes_span(&info), &prolog), ERROR_BAD_DATA, "unwind info");
}

TEST_EACH(random_unwind_info_and_code_give_ordered_rows_or_an_error, 4)
{
    struct bytes info = {0};
    struct bytes code = {0};
    bytes_add_hex(&info, _i % 2 ? USUAL_INFO : PUSH_RBP_INFO);
    listing_assemble(usual, &code);
    struct verdicts verdicts = {0};
    uint64_t random = (uint64_t)_i;
    for (int round = 0; round < 10000; round++) {
        size_t size;
        CLEANUP(free_pointer) uint8_t *damaged_info = bytes_damaged_copy(&info, &random, &size);
        struct prolog prolog;
        if (!count_verdict(&verdicts, prolog_parse((struct span){damaged_info, size}, &prolog)))
            continue;
        CLEANUP(free_pointer) uint8_t *damaged_code = bytes_damaged_copy(&code, &random, &size);
        struct code_window window = {{damaged_code, size}, (uint32_t)random_below(&random, 16), 64};
        CLEANUP(vector_deinit) unwind_row_list rows = {0};
        assert_ok(unwind_rows_of_function(&prolog, &window, &rows));
        assert_rows_ascend(&rows, UINT8_MAX);
        vector_foreach (row, &rows)
            require(row->rule.cfa_offset, "round %d has a frame of no size", round);
    }
    assert_both_verdicts(verdicts);
}

TEST(a_return_address_follows_a_call)
{
    static const struct instruction last[] = {
        {"e8 00 01 00 00", "call .+0x105"},
        {"ff d0", "call rax"},
        {"41 ff 13", "call QWORD PTR [r11]"},
        {"ff 50 20", "call QWORD PTR [rax+0x20]"},
        {"ff 54 24 08", "call QWORD PTR [rsp+0x8]"},
        {"ff 15 00 10 00 00", "call QWORD PTR [rip+0x1000]"},
        {"41 ff 94 24 00 01 00 00", "call QWORD PTR [r12+0x100]"},
        {"e9 00 01 00 00", "jmp .+0x105"},
        {"ff e0", "jmp rax"},
        {"ff 25 00 10 00 00", "jmp QWORD PTR [rip+0x1000]"},
        {"48 8b 45 e8", "mov rax,QWORD PTR [rbp-0x18]"},
        {"c3", "ret"},
    };
    for (size_t i = 0; i < COUNT_OF(last); i++) {
        struct bytes code = {0};
        bytes_add_hex(&code, "90 90 90 90 90 90 90");
        bytes_add_hex(&code, last[i].hex);
        bool is_call = strncmp(last[i].text, "call", 4) == 0;
        require(code_ends_with_call(code.data + code.size - MAX_CALL_SIZE) == is_call, "%s", last[i].text);
    }
}

// A debugger looks up a caller's rule at the last byte of its call.
static const struct instruction doubtful_calls[][2] = {
    {{"e8 00 00 5d ff", "call .-0xa2fffb"}, {"66 90", "xchg ax,ax"}},
    {{"e8 00 00 5d c3", "call .-0x3ca2fffb"}, {"90", "nop"}},
};

TEST_EACH(a_direct_call_that_ends_like_an_epilogue_changes_no_rule, COUNT_OF(doubtful_calls))
{
    check_look_alike(doubtful_calls[_i][0], doubtful_calls[_i][1]);
}

TEST(an_operand_that_looks_like_a_call_hides_no_epilogue)
{
    check_look_alike((struct instruction){"90", "nop"},
                     (struct instruction){"b8 ff 15 00 00", "mov eax,0x15ff"});
}
