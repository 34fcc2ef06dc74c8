// .xdata records and the code that they describe. The expected rules follow from what the instructions do.
#include "image/arm64_code.h"
#include "image/arm64_unwind.h"
#include "support/listing.h"
#include "support/random.h"
#include "support/test.h"

// A listing ends with an empty one.
struct line {
    uint32_t instruction;
    const char *text;
    const char *rule; // before it runs; NULL if it is the one before
};

// LLVM's assembler made the records of these three from their .seh directives.
#define USUAL_INFO "0d004020 06000002 e1d106e6 c80289e4 d106e6c8 0289e4e3"
static const struct line usual[] = {
    {0xa9bb7bfd, "stp x29, x30, [sp, #-80]!", "sp+0"},
    {0xa90153f3, "stp x19, x20, [sp, #16]", "sp+80 fp@80 lr@72"},
    {0xa9025bf5, "stp x21, x22, [sp, #32]", "sp+80 x19@64 x20@56 fp@80 lr@72"},
    {0xf9001bf7, "str x23, [sp, #48]", "sp+80 x19@64 x20@56 x21@48 x22@40 fp@80 lr@72"},
    {0x910003fd, "mov x29, sp", "sp+80 x19@64 x20@56 x21@48 x22@40 x23@32 fp@80 lr@72"},
    {0xd63f0000, "blr x0", "fp+80 x19@64 x20@56 x21@48 x22@40 x23@32 fp@80 lr@72"},
    {0xf9401bf7, "ldr x23, [sp, #48]"},
    {0xa9425bf5, "ldp x21, x22, [sp, #32]", "sp+80 x19@64 x20@56 x21@48 x22@40 fp@80 lr@72"},
    {0xa94153f3, "ldp x19, x20, [sp, #16]", "sp+80 x19@64 x20@56 fp@80 lr@72"},
    {0xa8c57bfd, "ldp x29, x30, [sp], #80", "sp+80 fp@80 lr@72"},
    {0xf9400161, "ldr x1, [x11]", "sp+0"},
    {0xd61f0020, "br x1"},
    {0xd4200000, "brk #0", "fp+80 x19@64 x20@56 x21@48 x22@40 x23@32 fp@80 lr@72"},
    {0},
};

#define LARGE_INFO "0b000028 e208e001 0000c040 d541de41 d644d802 26e3e4e3"
static const struct line large[] = {
    {0xd503233f, "paciasp", "sp+0"},
    {0xa9bd53f3, "stp x19, x20, [sp, #-48]!", "sp+0"},
    {0x6d0127e8, "stp d8, d9, [sp, #16]", "sp+48 x19@48 x20@40"},
    {0xa9027bf5, "stp x21, x30, [sp, #32]"},
    {0xfc1f0fea, "str d10, [sp, #-16]!", "sp+48 x19@48 x20@40 x21@16 lr@8"},
    {0xf81f0ffd, "str x29, [sp, #-16]!", "sp+64 x19@48 x20@40 x21@16 lr@8"},
    {0xd11003ff, "sub sp, sp, #1024", "sp+80 x19@48 x20@40 x21@16 fp@80 lr@8"},
    {0xd14403ff, "sub sp, sp, #256, lsl #12", "sp+1104 x19@48 x20@40 x21@16 fp@80 lr@8"},
    {0x910103fd, "add x29, sp, #64", "sp+1049680 x19@48 x20@40 x21@16 fp@80 lr@8"},
    {0xd63f0000, "blr x0", "fp+1049616 x19@48 x20@40 x21@16 fp@80 lr@8"},
    {0xd4200000, "brk #0"},
    {0},
};

static const struct line with_last_epilog[] = {
    {0xd10083ff, "sub sp, sp, #32", "sp+0"},
    {0xa9017bfd, "stp x29, x30, [sp, #16]", "sp+32"},
    {0xd63f0000, "blr x0", "sp+32 fp@16 lr@8"},
    {0xa9417bfd, "ldp x29, x30, [sp, #16]"},
    {0x910083ff, "add sp, sp, #32", "sp+32"},
    {0xd65f03c0, "ret", "sp+0"},
    {0},
};

static const struct line signing[] = {
    {0xd503233f, "paciasp", "sp+0"},
    {0xa9bf7bfd, "stp x29, x30, [sp, #-16]!", "sp+0 signed"},
    {0xd63f0000, "blr x0", "sp+16 fp@16 lr@8 signed"},
    {0xa8c17bfd, "ldp x29, x30, [sp], #16"},
    {0xd50323bf, "autiasp", "sp+0 signed"},
    {0xd65f03c0, "ret", "sp+0"},
    {0},
};

static const struct line later_part[] = {
    {0xd63f0000, "blr x0", "sp+16 fp@16 lr@8"},
    {0xa8c17bfd, "ldp x29, x30, [sp], #16"},
    {0xd65f03c0, "ret", "sp+0"},
    {0},
};

// Both begin in a first tier's frame of 48 bytes.
static const struct line osr_of_net10[] = {
    {0xd100c3ff, "sub sp, sp, #48", "sp+48"},
    {0xa9017bfd, "stp x29, x30, [sp, #16]", "sp+96"},
    {0xd63f0000, "blr x0", "sp+96 fp@80 lr@72"},
    {0},
};

static const struct line osr_of_net11[] = {
    {0xa94153b3, "ldp x19, x20, [x29, #16]", "sp+0"},
    {0xa9407bbd, "ldp x29, x30, [x29]"},
    {0xa9bf7bfd, "stp x29, x30, [sp, #-16]!", "sp+48"},
    {0x910003fd, "mov x29, sp", "sp+64 fp@64 lr@56"},
    {0xa8c17bfd, "ldp x29, x30, [sp], #16", "fp+64 fp@64 lr@56"},
    {0x9100c3ff, "add sp, sp, #48", "sp+48"},
    {0xd65f03c0, "ret", "sp+0"},
    {0},
};

static const struct {
    const char *info;
    const struct line *listing;
} functions[] = {
    {USUAL_INFO, usual},
    {"0d000000 01000400 06000002 e1d106e6 c80289e4 d106e6c8 0289e4e3", usual}, // with the longer header
    {LARGE_INFO, large},
    {"06002008 4202e4e3", with_last_epilog},
    {"06002008 81fce4e3", signing},
    {"03006008 e581e4e3", later_part},
    {"03000008 420303e4", osr_of_net10},
    {"07004008 04004000 e18103e4", osr_of_net11},
};

static void assert_rule(const struct frame_rule *rule, const char *expected, const char *where)
{
    CLEANUP(text_deinit) struct text text = {0};
    text_printf(&text, "%s+%u", register_name(&cpu_arm64, rule->base), rule->cfa_offset);
    for (unsigned which = 0; rule->saved >> which; which++) {
        if (rule->saved >> which & 1)
            text_printf(&text, " %s@%u", register_name(&cpu_arm64, which), rule->slots[which]);
    }
    if (rule->return_slot)
        text_printf(&text, " lr@%u", rule->return_slot);
    text_append(&text, rule->is_signed ? " signed" : "");
    require(strcmp(text_string(&text), expected) == 0, "%s: %s, not %s", where, text_string(&text), expected);
}

static struct code_window assemble(const struct line *listing, struct bytes *code)
{
    for (; listing->text; listing++)
        bytes_add_uint(code, listing->instruction, ARM64_INSTRUCTION);
    return (struct code_window){bytes_span(code), 0, (uint32_t)code->size};
}

TEST_EACH(the_rule_follows_every_instruction, COUNT_OF(functions))
{
    struct bytes info = {0};
    struct bytes code = {0};
    bytes_add_hex(&info, functions[_i].info);
    struct code_window window = assemble(functions[_i].listing, &code);
    struct xdata_header header =
        xdata_header_parse(arm64_instruction(bytes_span(&info), 0), arm64_instruction(bytes_span(&info), 4));
    ck_assert_uint_eq(header.size, info.size);
    ck_assert_uint_eq(header.function_size, code.size);
    CLEANUP(vector_deinit) unwind_row_list rows = {0};
    struct frame_rule body;
    assert_ok(xdata_rows(bytes_span(&info), &window, &rows));
    assert_ok(xdata_body_rule(bytes_span(&info), &body));
    const char *expected = "";
    for (const struct line *line = functions[_i].listing; line->text; line++) {
        uint64_t offset = (uint64_t)(line - functions[_i].listing) * ARM64_INSTRUCTION;
        expected = line->rule ? line->rule : expected;
        assert_rule(&vector_floor(&rows, offset)->rule, expected, line->text);
        if (arm64_is_call(line->instruction))
            assert_rule(&body, expected, "the body");
    }
}

TEST(a_window_needs_no_more_than_its_epilogue)
{
    struct bytes info = {0};
    struct bytes code = {0};
    bytes_add_hex(&info, USUAL_INFO);
    struct code_window window = assemble(usual, &code);
    window = (struct code_window){{code.data + 24, code.size - 24}, 24, window.function_size};
    CLEANUP(vector_deinit) unwind_row_list rows = {0};
    assert_ok(xdata_rows(bytes_span(&info), &window, &rows));
    assert_rule(&vector_floor(&rows, 24)->rule, usual[5].rule, "the epilogue's start");
    assert_rule(&vector_floor(&rows, 44)->rule, "sp+0", "the tail call");
}

static const char *const unsound[] = {
    "06002408 4202e4e3",                   // another version
    "06002010 4202e4e3",                   // cut short
    "06002008 4202e3e3",                   // without an end
    "06002008 4402e4e3",                   // saves above its frame
    "06002008 e602e4e3",                   // a next pair, but no first
    "06002008 d30002e4",                   // saves x31
    "06002008 f8e4e3e3",                   // a reserved code
    "02002008 4202e4e3",                   // an epilogue that is longer than the function
    "06004008 06000000 4202e4e3",          // or past it
    "06004008 030000ff 4202e4e3",          // or with codes past the record
    "06008008 03000000 03000000 4202e4e3", // or twice
};

TEST_EACH(an_unsound_record_is_refused, COUNT_OF(unsound))
{
    struct bytes info = {0};
    struct bytes code = {0};
    bytes_add_hex(&info, unsound[_i]);
    struct code_window window = assemble(with_last_epilog, &code);
    CLEANUP(vector_deinit) unwind_row_list rows = {0};
    assert_fails(xdata_rows(bytes_span(&info), &window, &rows), ERROR_BAD_DATA, "unwind info");
}

TEST(a_frame_that_is_sized_in_vectors_is_named)
{
    struct bytes info = {0};
    struct frame_rule rule;
    bytes_add_hex(&info, "06002008 df0181e4");
    assert_fails(xdata_body_rule(bytes_span(&info), &rule), ERROR_UNSUPPORTED, "SVE");
}

TEST(damaged_records_give_an_error_or_rules_within_their_frame)
{
    uint64_t random = 64;
    struct verdicts verdicts = {0};
    for (unsigned round = 0; round < 4000; round++) {
        struct bytes info = {0};
        struct bytes code = {0};
        size_t size;
        bytes_add_hex(&info, functions[round % COUNT_OF(functions)].info);
        struct code_window window = assemble(functions[round % COUNT_OF(functions)].listing, &code);
        CLEANUP(free_pointer) uint8_t *damaged = bytes_damaged_copy(&info, &random, &size);
        CLEANUP(vector_deinit) unwind_row_list rows = {0};
        struct error *error = xdata_rows((struct span){damaged, size}, &window, &rows);
        if (error && error->code == ERROR_UNSUPPORTED) {
            error_destroy(error);
        } else if (count_verdict(&verdicts, error)) {
            assert_rows_ascend(&rows, 1 << 21);
            vector_foreach (row, &rows)
                require(!(row->rule.saved & ~(uint32_t)ARM64_CALLEE_SAVED), "a scratch register is saved");
        }
    }
    assert_both_verdicts(verdicts);
}

TEST(code_without_unwind_tables_is_known_by_its_shape)
{
    static const struct {
        struct line line;
        enum arm64_shape shape;
    } lines[] = {
        {{0x90000490, "adrp x16, PAGE"}, SHAPE_TABLE_JUMP},
        {{0xf9441211, "ldr x17, [x16, #2080]"}, SHAPE_TABLE_JUMP},
        {{0x91208210, "add x16, x16, #2080"}, SHAPE_TABLE_JUMP},
        {{0xd61f0220, "br x17"}, SHAPE_TABLE_JUMP},
        {{0xd503201f, "nop"}},
        {{0xd2801168, "mov x8, #139"}, SHAPE_SIGNAL_RETURN},
        {{0xd4000001, "svc #0"}, SHAPE_SIGNAL_RETURN},
        {{0xd2800c48, "mov x8, #98"}},
        {{0xd4000001, "svc #0"}},
        {{0xa9b47bfd, "stp x29, x30, [sp, #-192]!"}, SHAPE_HIJACK_STUB},
        {{0x910003fd, "mov x29, sp"}},
        {{0xa90153f3, "stp x19, x20, [sp, #16]"}},
        {{0x97fcb4b5, "bl NEVER_RETURNS"}},
        {{0xa9b47bfd, "stp x29, x30, [sp, #-192]!"}},
        {{0x910003fd, "mov x29, sp"}},
        {{0xa90153f3, "stp x19, x20, [sp, #16]"}},
    };
    struct bytes code = {0};
    for (size_t i = 0; i < COUNT_OF(lines); i++)
        bytes_add_uint(&code, lines[i].line.instruction, ARM64_INSTRUCTION);
    for (size_t i = 0; i < COUNT_OF(lines); i++)
        require(arm64_shape_at(bytes_span(&code), i * ARM64_INSTRUCTION) == lines[i].shape, "%zu: %s", i,
                lines[i].line.text);
}
