// The binary and text forms of a profile, laid out by hand, then damaged.
#include "image/static_profile_table.h"
#include "pgo/merge.h"
#include "pgo/sites.h"
#include "pgo/text_format.h"
#include "support/bytes.h"
#include "support/test.h"

enum { DAMAGE_ROUNDS = 5000 };

// An edge from 5 to 70, then at offset 3 an interface call's counter and its table of two types.
static const char schema_hex[] = "1e 0a 8302 02 808c  16 7d be61 c0bfffffba  0c 24 02  04 be7b";

static void assert_record(const struct pgo_record *record, uint32_t kind, uint32_t il_offset, uint32_t count,
                          uint32_t other)
{
    ck_assert_uint_eq(record->kind, kind);
    ck_assert_uint_eq(record->il_offset, il_offset);
    ck_assert_uint_eq(record->count, count);
    ck_assert_uint_eq(record->other, other);
}

TEST_EACH(values_follow_the_schema_each_at_its_alignment, MODEL_COUNT)
{
    CLEANUP(arena_deinit) struct arena arena = {0};
    CLEANUP(vector_deinit) pgo_record_list records = {0};
    struct bytes schema = {0};
    struct bytes values = {.model = all_models[_i]};
    size_t size;
    bytes_add_hex(&schema, schema_hex);
    bytes_add_uint(&values, 4000, 4);
    bytes_align(&values, values.model.pointer_size);
    bytes_add_uint(&values, 2, 4);
    bytes_align(&values, values.model.pointer_size);
    bytes_add_pointer(&values, 0x1230);
    bytes_add_pointer(&values, 0x4560);
    assert_ok(pgo_schema_parse(bytes_span(&schema), values.model, &records, &size));
    ck_assert_uint_eq(size, values.size);
    ck_assert_uint_eq(records.count, 3);
    assert_record(&records.items[0], 385, 5, 1, 70);
    assert_record(&records.items[1], 177, 3, 1, 0xc0000000);
    assert_record(&records.items[2], 195, 3, 2, 0xc0000000);
    assert_ok(pgo_values_parse(bytes_span(&values), values.model, &arena, &records));
    ck_assert_uint_eq(records.items[0].values[0], 4000);
    ck_assert_uint_eq(records.items[1].values[0], 2);
    ck_assert_uint_eq(records.items[2].values[1], 0x4560);
    assert_fails(pgo_values_parse((struct span){values.data, size - 1}, values.model, &arena, &records),
                 ERROR_BAD_DATA, "damaged");
}

// A wide edge counter of 2^32, a likely type 0x25, and an edge counter of 7.
static const char packed_hex[] =
    "0c 8304 02 c10000000100000000  0c 8082 00 4a  04 bf7d c1ffffffff00000007  04 bcff";

TEST(packed_numbers_and_types_are_separate_series)
{
    CLEANUP(arena_deinit) struct arena arena = {0};
    CLEANUP(vector_deinit) pgo_record_list records = {0};
    struct bytes packed = {0};
    bytes_add_hex(&packed, packed_hex);
    assert_ok(pgo_packed_parse(bytes_span(&packed), &arena, &records));
    ck_assert_uint_eq(records.count, 3);
    assert_record(&records.items[1], 451, 0, 1, 0);
    ck_assert_uint_eq(records.items[0].values[0], UINT64_C(1) << 32);
    ck_assert_uint_eq(records.items[1].values[0], 0x25);
    ck_assert_uint_eq(records.items[2].values[0], 7);
    for (size_t size = 0; size < packed.size; size++)
        assert_fails(pgo_packed_parse((struct span){packed.data, size}, &arena, &records), ERROR_BAD_DATA,
                     "damaged");
}

// Two buckets with an entry each. The first is method 7. The second shares
// the first's records, and is method 9 of module 2's type 3<__Canon[], own TypeRef 1>, over an int.
static const char table_hex[] =
    "04 03 05 07  aa 06  bb 0e  00 07 02 04 00 ff  44 3f02 15 12 0c 02 1d3e 1105 09 01 08 06 24";

TEST(a_static_table_leads_to_signatures_and_records)
{
    CLEANUP(arena_deinit) struct arena arena = {0};
    CLEANUP(vector_deinit) static_profile_entry_list entries = {0};
    struct bytes table = {0};
    bytes_add_hex(&table, table_hex);
    assert_ok(static_profile_table_parse(bytes_span(&table), &arena, &entries));
    ck_assert_uint_eq(entries.count, 2);
    ck_assert_uint_eq(entries.items[0].method.token, 0x06000007);
    ck_assert_ptr_eq(entries.items[0].records.data, table.data + 11);
    ck_assert_ptr_eq(entries.items[1].records.data, table.data + 11);
    const struct native_method *method = &entries.items[1].method;
    ck_assert_uint_eq(method->token, 0x06000009);
    ck_assert_uint_eq(method->arguments.items[0].element, ELEMENT_I4);
    ck_assert(method->owner->module == 2 && method->owner->token == 0x02000003);
    const struct native_type *arguments = method->owner->arguments.items;
    ck_assert_uint_eq(arguments[0].inner->element, ELEMENT_CANON);
    ck_assert(arguments[1].module == 0 && arguments[1].token == 0x01000001);
}

TEST(an_import_can_begin_in_another_module_and_cannot_nest_without_end)
{
    CLEANUP(arena_deinit) struct arena arena = {0};
    struct bytes signature = {0};
    struct native_method import;
    bytes_add_hex(&signature, "90 05 15 3f02 12 0c 01 12 10");
    assert_ok(native_import_parse(bytes_span(&signature), &arena, &import));
    ck_assert(!import.token && import.owner->module == 2 && import.owner->arguments.items->module == 5);
    signature.size = 2;
    for (int i = 0; i < 1000; i++)
        bytes_add_hex(&signature, "1d");
    bytes_add_hex(&signature, "08");
    assert_fails(native_import_parse(bytes_span(&signature), &arena, &import), ERROR_BAD_DATA, "damaged");
}

static const char sample_text[] =
    "*** START PGO Data, max index = 1 ***\n"
    "@@@ codehash 0x0000000A methodhash 0xFFFFFFFF ilSize 0x00000020 records 0x00000004\n"
    "MethodName: Shop.Cart.Add\n"
    "Signature: void  ()\n"
    "Schema InstrumentationKind 386 ILOffset 5 Count 1 Other 2147483659\n"
    "7 1\n"
    "Schema InstrumentationKind 177 ILOffset 9 Count 1 Other 536870912\n"
    "2\n"
    "Schema InstrumentationKind 196 ILOffset 9 Count 3 Other 536870912\n"
    "MethodHandle: Pay|@|A\\, b`1[[C, D, Version=1.0.0.0]], E, Version=1.0.0.0\n"
    "MethodHandle: UNKNOWN\n"
    "MethodHandle: NULL\n"
    "Schema InstrumentationKind 320 ILOffset 0 Count 1 Other 3\n"
    "None\n"
    "*** END PGO Data ***\n";

TEST(text_is_written_as_it_was_read)
{
    CLEANUP(pgo_profile_deinit) struct pgo_profile profile = {0};
    CLEANUP(text_deinit) struct text written = {0};
    assert_ok(
        pgo_text_parse((struct span){(const uint8_t *)sample_text, strlen(sample_text)}, "a", &profile));
    ck_assert_uint_eq(pgo_method_heat(profile.methods.items), (UINT64_C(1) << 32) + 7);
    ck_assert_str_eq(profile.handles.items->name, "A\\, b`1[[C, D]].Pay");
    assert_ok(pgo_text_append(&profile, &written));
    ck_assert_str_eq(text_string(&written), sample_text);
}

static struct error *parse_schema(struct span bytes, struct pgo_profile *profile)
{
    CLEANUP(vector_deinit) pgo_record_list records = {0};
    size_t size;
    TRY(pgo_schema_parse(bytes, x64_model, &records, &size));
    CLEANUP(free_pointer) uint8_t *values = calloc(size + 1, 1);
    assert_ok(pgo_values_parse((struct span){values, size}, x64_model, &profile->arena, &records));
    return NULL;
}

static struct error *parse_packed(struct span bytes, struct pgo_profile *profile)
{
    CLEANUP(vector_deinit) pgo_record_list records = {0};
    return pgo_packed_parse(bytes, &profile->arena, &records);
}

static struct error *parse_table(struct span bytes, struct pgo_profile *profile)
{
    CLEANUP(vector_deinit) static_profile_entry_list entries = {0};
    return static_profile_table_parse(bytes, &profile->arena, &entries);
}

// Whatever is accepted can be merged with itself, and gives a file that is accepted too.
static struct error *parse_text(struct span bytes, struct pgo_profile *profile)
{
    CLEANUP(text_deinit) struct text written = {0};
    TRY(pgo_text_parse(bytes, "a", profile));
    size_t count = profile->methods.count;
    assert_ok(pgo_text_parse(bytes, "b", profile));
    struct merged_file files[] = {{count}, {2 * count}};
    assert_ok(profile_merge(profile, files, COUNT_OF(files)));
    require(!files[0].left_out && !files[1].left_out && profile->methods.count == count,
            "a file does not merge with itself");
    assert_ok(pgo_text_append(profile, &written));
    assert_ok(pgo_text_parse((struct span){(const uint8_t *)written.data, written.length}, "c", profile));
    return NULL;
}

TEST_EACH(damaged_input_is_refused_or_read_within_bounds, 4)
{
    struct error *(*const parsers[])(struct span, struct pgo_profile *) = {parse_schema, parse_packed,
                                                                           parse_table, parse_text};
    const char *const samples[] = {schema_hex, packed_hex, table_hex};
    struct bytes sound = {0};
    if (parsers[_i] == parse_text)
        bytes_add(&sound, sample_text, strlen(sample_text));
    else
        bytes_add_hex(&sound, samples[_i]);
    uint64_t random = 1;
    struct verdicts verdicts = {0};
    for (int round = 0; round < DAMAGE_ROUNDS; round++) {
        CLEANUP(pgo_profile_deinit) struct pgo_profile profile = {0};
        size_t size;
        CLEANUP(free_pointer) uint8_t *copy = bytes_damaged_copy(&sound, &random, &size);
        count_verdict(&verdicts, parsers[_i]((struct span){copy, size}, &profile));
    }
    assert_both_verdicts(verdicts);
}
