// ECMA-335 metadata, whole and damaged.
#include "image/metadata_rows.h"
#include "support/fake_metadata.h"
#include "support/random.h"
#include "support/test.h"

TEST_EACH(rows_are_read_with_narrow_and_wide_heap_indexes, 2)
{
    struct bytes bytes;
    fake_metadata_build(&bytes, _i ? 4 : 2);
    struct metadata metadata;
    assert_ok(metadata_parse(bytes_span(&bytes), &metadata));

    struct type_row type;
    assert_ok(metadata_type(&metadata, 0x01000001, &type));
    ck_assert_str_eq(type.name_space, "System.Collections.Generic");
    ck_assert_str_eq(type.name, "List`1");
    assert_ok(metadata_type(&metadata, 0x02000002, &type));
    ck_assert_str_eq(type.name, "Paw");

    uint32_t enclosing;
    assert_ok(metadata_enclosing_type(&metadata, 0x02000002, &enclosing));
    ck_assert_uint_eq(enclosing, 0x02000001);
    assert_ok(metadata_enclosing_type(&metadata, 0x02000001, &enclosing));
    ck_assert_uint_eq(enclosing, 0);

    struct method_row method;
    assert_ok(metadata_method(&metadata, 0x06000002, &method));
    ck_assert_str_eq(method.name, "Nap");
    ck_assert(method.no_optimization);
    ck_assert_uint_eq(method.signature.size, 4);
    ck_assert_mem_eq(method.signature.data, "\x20\x01\x01\x08", 4);

    CLEANUP(vector_deinit) token_list methods = {0};
    assert_ok(metadata_type_methods(&metadata, 0x02000001, &methods));
    ck_assert_uint_eq(methods.count, 2);
    assert_ok(metadata_type_methods(&metadata, 0x02000002, &methods));
    ck_assert_uint_eq(methods.count, 3);
    ck_assert_uint_eq(methods.items[2], 0x06000003);
}

// II.24.2.6: an index takes four bytes from 2^(16 - tag bits) rows.
TEST(an_index_widens_at_exactly_its_limit)
{
    static const struct {
        enum metadata_table counted;
        uint32_t rows;
        unsigned type_def_size;
    } cases[] = {{TABLE_TYPE_SPEC, 0x3fff, 14},
                 {TABLE_TYPE_SPEC, 0x4000, 16},
                 {TABLE_FIELD, 0xffff, 14},
                 {TABLE_FIELD, 0x10000, 16}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct metadata metadata = {0};
        metadata.tables[cases[i].counted].count = cases[i].rows;
        metadata_lay_out(&metadata, 0, false);
        ck_assert_uint_eq(metadata.tables[TABLE_TYPE_DEF].row_size, cases[i].type_def_size);
    }
}

TEST(tokens_outside_their_table_are_refused)
{
    struct bytes bytes;
    fake_metadata_build(&bytes, 2);
    struct metadata metadata;
    assert_ok(metadata_parse(bytes_span(&bytes), &metadata));
    struct method_row method;
    assert_fails(metadata_method(&metadata, 0x06000000, &method), ERROR_BAD_DATA, "0x06000000");
    assert_fails(metadata_method(&metadata, 0x06000004, &method), ERROR_BAD_DATA, "0x06000004");
    assert_fails(metadata_method(&metadata, 0x02000001, &method), ERROR_BAD_DATA, "0x02000001");
    uint32_t value;
    assert_fails(metadata_cell(&metadata, 0x70000001, 0, &value), ERROR_BAD_DATA, "0x70000001");
}

TEST(every_truncation_and_a_wrong_signature_are_refused)
{
    struct bytes bytes;
    fake_metadata_build(&bytes, 2);
    struct metadata metadata;
    for (size_t size = 0; size < bytes.size; size++) {
        CLEANUP(free_pointer) uint8_t *cut = bytes_exact_copy(&bytes, size);
        assert_fails(metadata_parse((struct span){cut, size}, &metadata), ERROR_BAD_DATA, "damaged");
    }
    bytes.data[3] ^= 1;
    assert_fails(metadata_parse(bytes_span(&bytes), &metadata), ERROR_BAD_DATA, "damaged");
}

static bool lies_in(struct span whole, const void *part, size_t size)
{
    uintptr_t offset = (uintptr_t)part - (uintptr_t)whole.data;
    return !size || (offset <= whole.size && size <= whole.size - offset);
}

static struct error *read_rows(struct span bytes, uint64_t seed)
{
    struct metadata metadata;
    TRY(metadata_parse(bytes, &metadata));
    for (uint32_t token = 0x06000001; token <= 0x06000003; token++) {
        struct method_row method;
        TRY(metadata_method(&metadata, token, &method));
        require(lies_in(bytes, method.name, strlen(method.name) + 1) &&
                    lies_in(bytes, method.signature.data, method.signature.size),
                "seed %" PRIu64 ": a method reaches outside the metadata", seed);
    }
    uint32_t enclosing;
    TRY(metadata_enclosing_type(&metadata, 0x02000002, &enclosing));
    CLEANUP(vector_deinit) token_list methods = {0};
    return metadata_type_methods(&metadata, 0x02000001, &methods);
}

TEST(random_damage_gives_an_error_or_an_answer_inside_the_bytes)
{
    enum { SEEDS = 3000 };
    struct bytes bytes;
    fake_metadata_build(&bytes, 2);
    size_t refused = 0;
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        CLEANUP(free_pointer) uint8_t *damaged = bytes_exact_copy(&bytes, bytes.size);
        uint64_t random = seed;
        for (int i = 0; i < 3; i++) {
            size_t at = random_below(&random, bytes.size);
            damaged[at] = (uint8_t)random_below(&random, 256);
        }
        CLEANUP(error_cleanup) struct error *error = read_rows((struct span){damaged, bytes.size}, seed);
        require(!error || error->code == ERROR_BAD_DATA, "seed %" PRIu64 ": %s", seed, error->message);
        refused += error != NULL;
    }
    ck_assert(refused > 0 && refused < SEEDS);
}
