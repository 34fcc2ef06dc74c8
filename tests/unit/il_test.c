// dumpil, on IL and metadata that no compiler would write.
#include "analysis/il_names.h"
#include "analysis/parameter_list.h"
#include "image/string_literal.h"
#include "support/fake_host.h"
#include "support/fake_metadata.h"
#include "support/fake_method.h"
#include "support/random.h"

#define BYTES(literal) ((struct span){(const uint8_t *)(literal), sizeof(literal) - 1})

// The header of eight bytes of code that have sections after them, and that code.
#define GUARDED                                                                                              \
    "\x0b\x30\x01\0\x08\0\0\0\0\0\0\0"                                                                       \
    "\0\0\0\0\0\0\0\x2a"

// With no Loader contract there are no modules to search for the address.
static void start(void)
{
    fake_runtime_init(x64_model);
    publish_contract("Loader", NULL);
}

static struct answer *list(struct span body)
{
    return run_json("dumpil -i %" PRIx64, memory_add(body.data, body.size));
}

TEST(damaged_code_keeps_the_instructions_before_it)
{
    const struct {
        struct span body;
        const char *warning;
    } cases[] = {
        {BYTES("\x0a\x00\x24"), "IL_0001 has an unknown opcode"},
        {BYTES("\x0e\x00\xfe\xff"), "IL_0001 has an unknown opcode"},
        {BYTES("\x0a\x00\xfe"), "IL_0001 overruns"},
        {BYTES("\x12\x00\x20\x01\x02"), "IL_0001 overruns"},
        // A switch whose table would be four bytes long if its size wrapped around.
        {BYTES("\x2a\x00\x45\x01\0\0\x40\0\0\0\0"), "IL_0001 overruns"},
        {BYTES("\x0a\x2b\xfd"), "IL_0000 branches out"},
    };
    start();
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct answer *answer = list(cases[i].body);
        assert_partial(answer, cases[i].warning);
        ck_assert_uint_eq(number_at(answer_item(answer, "instructions", 0, 1), "offset"), 0);
    }
}

TEST(a_damaged_header_fails)
{
    start();
    assert_failed(list(BYTES("\x00")), STATUS_FAILED, "bad_data", "header");
    assert_failed(list(BYTES("\x02")), STATUS_FAILED, "bad_data", "0 bytes");
    assert_failed(list(BYTES("\x03\x30\0\0\xff\xff\xff\xff\0\0\0\0")), STATUS_FAILED, "bad_data",
                  "4294967295 bytes");
    assert_failed(list(BYTES("\x0a\x2a")), STATUS_FAILED, "unreadable", "has no IL");
}

TEST(damaged_clauses_leave_the_code_whole)
{
    const struct {
        struct span body;
        const char *warning;
    } cases[] = {
        {BYTES(GUARDED), "left out"},
        {BYTES(GUARDED "\x41\xff\xff\xff"), "left out"},
        {BYTES(GUARDED "\x01\x10\0\0"
                       "\2\0\0\0\2\2\0\7\0\0\0\0"),
         "clause 0 does not lie within"},
        {BYTES(GUARDED "\x01\x10\0\0"
                       "\1\0\0\0\2\2\0\2\x08\0\0\0"),
         "clause 0 does not lie within"},
        {BYTES(GUARDED "\x01\x10\0\0"
                       "\6\0\0\0\2\2\0\2\0\0\0\0"),
         "no known kind"},
        // A length that wraps around.
        {BYTES(GUARDED "\x41\x1c\0\0"
                       "\2\0\0\0\2\0\0\0\xff\xff\xff\xff\4\0\0\0\2\0\0\0\0\0\0\0"),
         "does not lie within"},
        // A handler that begins in its own try, and a filter after its handler.
        {BYTES(GUARDED "\x01\x10\0\0"
                       "\2\0\0\0\4\2\0\4\0\0\0\0"),
         "do not nest"},
        {BYTES(GUARDED "\x01\x10\0\0"
                       "\1\0\0\0\2\2\0\2\6\0\0\0"),
         "do not nest"},
        {BYTES(GUARDED "\x82\0\0\0\x82\0\0\0\x82\0\0\0\x82\0\0\0\x82\0\0\0\x82\0\0\0\x82\0\0\0\x82\0\0\0"),
         "no end"},
    };
    start();
    assert_complete(list(BYTES(GUARDED "\x82\4\0\0"
                                       "\x01\x10\0\0"
                                       "\2\0\0\0\2\2\0\6\0\0\0\0")));
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct answer *answer = list(cases[i].body);
        assert_partial(answer, cases[i].warning);
        ck_assert_str_eq(string_at(answer_item(answer, "instructions", 7, 8), "opcode"), "ret");
    }
}

static void parse_fake_metadata(struct metadata *metadata)
{
    static struct bytes bytes;
    fake_metadata_build(&bytes, 2);
    assert_ok(metadata_parse(bytes_span(&bytes), metadata));
}

TEST(wild_tokens_are_damage)
{
    struct metadata metadata;
    parse_fake_metadata(&metadata);
    metadata.user_strings = BYTES("\0\x05h\0i\0\0\x7f");
    CLEANUP(text_deinit) struct text text = {0};
    assert_ok(il_token_append(&metadata, 0x06000003, &text));
    assert_ok(il_token_append(&metadata, 0x70000001, &text));
    ck_assert_str_eq(text_string(&text), "void Zoo.Cat/Paw::Tap(int32)\"hi\"");
    static const uint32_t wild[] = {0,          0x06000000, 0x06000004, 0x02000003, 0x04000001,
                                    0x0a000001, 0x1b000001, 0x2b000001, 0x11000001, 0x29000001,
                                    0x70000007, 0x70ffffff, 0xff000001};
    for (size_t i = 0; i < COUNT_OF(wild); i++)
        assert_fails(il_token_append(&metadata, wild[i], &text), ERROR_BAD_DATA, "");
}

TEST(a_type_that_contains_itself_is_damage)
{
    struct metadata metadata;
    parse_fake_metadata(&metadata);
    metadata.blobs = BYTES("\0\3\x1d\x12\x06"); // an array of TypeSpec 1
    metadata.tables[TABLE_TYPE_SPEC].rows = BYTES("\1\0");
    metadata.tables[TABLE_TYPE_SPEC].count = 1;
    CLEANUP(text_deinit) struct text text = {0};
    assert_fails(il_token_append(&metadata, 0x1b000001, &text), ERROR_BAD_DATA, "nested over");
    metadata.tables[TABLE_TYPE_REF].rows = BYTES("\7\0\0\0\0\0"); // nested in TypeRef 1
    assert_fails(il_token_append(&metadata, 0x01000001, &text), ERROR_BAD_DATA, "nested over");
}

TEST(every_truncation_of_a_type_is_damage)
{
    const struct {
        struct span bytes;
        const char *expected;
    } examples[] = {
        {BYTES("\x45\x10\x1f\x04\x1e\x01"), "!!1 modreq(Zoo.Cat)& pinned"},
        {BYTES("\x15\x11\x08\x02\x14\x08\x01\x01\x05\x00\x13\x00"), "valuetype Zoo.Cat/Paw<int32[...],!0>"},
        {BYTES("\x1b\x25\x02\x01\x0e\x41\x08"), "method instance vararg void *(string,...,int32)"},
        {BYTES("\x1b\x01\x00\x20\x05\x18"),
         "method unmanaged cdecl native int modopt(System.Collections.Generic.List`1) *()"},
    };
    struct metadata metadata;
    parse_fake_metadata(&metadata);
    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        CLEANUP(text_deinit) struct text text = {0};
        assert_ok(il_type_append(&metadata, &(struct cursor){examples[i].bytes}, &text));
        ck_assert_str_eq(text_string(&text), examples[i].expected);
        for (size_t size = 0; size < examples[i].bytes.size; size++)
            assert_fails(il_type_append(&metadata, &(struct cursor){{examples[i].bytes.data, size}}, &text),
                         ERROR_BAD_DATA, "damaged");
    }
}

TEST(types_are_read_one_at_a_time_and_a_failure_leaves_the_cursor)
{
    fake_runtime_init(x64_model);
    struct signature_scope scope = {.module = fake_module_add()};
    struct runtime *runtime = fake_runtime_open();
    struct cursor in = {BYTES("\x1f\x05\x45\x10\x08\x12\x04\x1d")};
    CLEANUP(text_deinit) struct text text = {0};
    assert_ok(signature_type_append(runtime, &scope, &in, &text));
    ck_assert_str_eq(text_string(&text), "Int32 ByRef");
    assert_ok(signature_type_append(runtime, &scope, &in, &text));
    ck_assert_str_eq(text_string(&text), "Int32 ByRefZoo.Cat");
    assert_fails(signature_type_append(runtime, &scope, &in, &text), ERROR_BAD_DATA, "damaged");
    ck_assert_uint_eq(in.position, 7);
}

TEST(parameters_are_named_by_position_not_by_row)
{
    struct metadata metadata;
    parse_fake_metadata(&metadata);
    // The last method owns them all: its result, an unnamed first parameter, and the third.
    metadata.strings = BYTES("\0result\0third\0");
    metadata.tables[TABLE_PARAM].rows = BYTES("\0\0\0\0\1\0"
                                              "\0\0\1\0\0\0"
                                              "\0\0\3\0\x08\0");
    metadata.tables[TABLE_PARAM].count = 3;
    for (uint32_t method = 2; method <= 3; method++) {
        for (uint32_t position = 1; position <= 4; position++) {
            const char *name;
            assert_ok(
                metadata_parameter_name(&metadata, make_token(TABLE_METHOD_DEF, method), position, &name));
            ck_assert_pstr_eq(name, method == 3 && position == 3 ? "third" : NULL);
        }
    }
}

TEST(a_long_string_is_cut)
{
    static uint8_t units[2 * (MAX_LITERAL_UNITS + 1)];
    for (size_t i = 0; i < sizeof units; i += 2)
        units[i] = 'a';
    CLEANUP(text_deinit) struct text text = {0};
    string_literal_append(&text, (struct span){units, sizeof units});
    ck_assert_str_eq(text_string(&text) + MAX_LITERAL_UNITS, "a\"...");
}

TEST(random_clauses_leave_the_braces_balanced)
{
    start();
    uint64_t state = 1;
    unsigned with_blocks = 0;
    for (int round = 0; round < 300; round++) {
        struct bytes body = {0};
        bytes_add(&body, BYTES(GUARDED).data, BYTES(GUARDED).size);
        bytes_add(&body, "\x01\x1c\0\0", 4);
        for (int clause = 0; clause < 2; clause++) {
            bytes_add_uint(&body, random_below(&state, 3), 2);
            for (int range = 0; range < 2; range++) {
                bytes_add_uint(&body, random_below(&state, 8), 2);
                bytes_add_uint(&body, random_below(&state, 4), 1);
            }
            bytes_add_uint(&body, random_below(&state, 8), 4);
        }
        CLEANUP(text_deinit) struct text line = {0};
        text_printf(&line, "dumpil -i %" PRIx64, memory_add(body.data, body.size));
        const char *output = text_string(&run_text(text_string(&line))->output);
        int depth = 0;
        for (const char *next = output; *next && depth >= 0; next++)
            depth += (*next == '{') - (*next == '}');
        require(depth == 0 && strstr(output, "IL_0007: ret"), "round %d gave\n%s", round, output);
        with_blocks += strchr(output, '{') != NULL;
    }
    ck_assert_uint_gt(with_blocks, 50);
}
