// Input past a limit is refused within a cap on CPU time and on memory, which the kernel enforces.
#include "analysis/il_names.h"
#include "analysis/parameter_list.h"
#include "descriptor/descriptor.h"
#include "image/debug_info.h"
#include "image/gc_info.h"
#include "image/native_hashtable.h"
#include "image/portable_pdb.h"
#include "image/static_profile_table.h"
#include "output/trace_reader.h"
#include "pgo/text_format.h"
#include "support/fake_metadata.h"
#include "support/fake_method.h"
#include "support/memory_cap.h"
#include "support/test.h"

enum { MIB = 1 << 20, CPU_SECONDS = 4, SMALL_CAP = 32 * MIB, LARGE_CAP = 256 * MIB };

// Each test is a process of its own.
static void cap_resources(size_t bytes)
{
    ck_assert(memory_cap_set(bytes));
    ck_assert_int_eq(setrlimit(RLIMIT_CPU, &(struct rlimit){CPU_SECONDS, CPU_SECONDS}), 0);
}

// Hexadecimal bytes: `start`, then `unit` so many times, then `end`.
static struct span repeated(struct text *text, const char *start, const char *unit, size_t count,
                            const char *end)
{
    const char *parts[] = {start, unit, end};
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        struct bytes bytes = {0};
        bytes_add_hex(&bytes, parts[i]);
        for (size_t left = i == 1 ? count : 1; left; left--)
            text_append_bytes(text, (const char *)bytes.data, bytes.size);
    }
    return (struct span){(const uint8_t *)text->data, text->length};
}

#define TEXT(name) CLEANUP(text_deinit) struct text name = {0}
#define ARENA(name) CLEANUP(arena_deinit) struct arena name = {0}

TEST(an_embedded_pdb_cannot_claim_gigabytes)
{
    TEXT(input);
    ARENA(arena);
    struct span bytes;
    struct span embedded = repeated(&input, "4d504442 00000080", "00", (size_t)3 * MIB, "");
    cap_resources(SMALL_CAP);
    assert_fails(pdb_inflate(embedded, &arena, &bytes), ERROR_BAD_DATA, "over 256 MiB");
}

static bool is_never_interrupted(void *context)
{
    (void)context;
    return false;
}

TEST(a_trace_cannot_have_a_line_without_an_end)
{
    CLEANUP(trace_summary_deinit) struct trace_summary summary = {0};
    struct error *gap;
    cap_resources(LARGE_CAP);
    assert_fails(trace_read_summary("/dev/zero", is_never_interrupted, NULL, &summary, &gap), ERROR_BAD_DATA,
                 "line 1: it is over 32 MiB long");
}

TEST_EACH(a_descriptor_cannot_be_huge_or_deep, 2)
{
    TEXT(json);
    memory_init(x64_model);
    repeated(&json, "", "5b", 10000, "");
    uint64_t header = memory_add_descriptor(text_string(&json), NULL, 0);
    enum { JSON_SIZE_OFFSET = 12 };
    if (_i)
        memory_write_uint(header + JSON_SIZE_OFFSET, MIB + 1, sizeof(uint32_t));
    static const struct file_settings search;
    struct target *target = memory_create_target();
    struct file_fallback *files = file_fallback_create(target, &search);
    struct descriptor *descriptor;
    cap_resources(SMALL_CAP);
    assert_fails(descriptor_read(target, files, header, &descriptor), ERROR_BAD_DATA,
                 _i ? "impossible sizes" : "maximum parsing depth");
    file_fallback_destroy(files);
    target_destroy(target);
}

TEST(a_view_cannot_span_a_gap_of_gigabytes)
{
    static const struct file_settings search;
    memory_init(x64_model);
    uint64_t start = memory_add_pointer(0);
    size_t size = (size_t)2000 * MIB;
    memory_write_pointer(start + size - sizeof(uint64_t), 0);
    struct target *target = memory_create_target();
    struct file_fallback *files = file_fallback_create(target, &search);
    struct span view;
    cap_resources(SMALL_CAP);
    assert_fails(fallback_view(files, start, size, &view), ERROR_UNREADABLE, "");
    file_fallback_destroy(files);
    target_destroy(target);
}

TEST(signatures_cannot_nest_a_million_deep)
{
    TEXT(input);
    TEXT(name);
    ARENA(arena);
    fake_runtime_init(x64_model);
    struct signature_scope scope = {.module = fake_module_add()};
    struct runtime *runtime = fake_runtime_open();
    struct span type = repeated(&input, "10", "1d", MIB, "08");
    struct native_method import;
    cap_resources(SMALL_CAP);
    assert_fails(il_type_append(NULL, &(struct cursor){.bytes = type}, &name), ERROR_BAD_DATA,
                 "nested over 200");
    assert_fails(signature_type_append(runtime, &scope, &(struct cursor){.bytes = type}, &name),
                 ERROR_BAD_DATA, "nested over 200");
    assert_fails(native_import_parse(type, &arena, &import), ERROR_BAD_DATA, "damaged");
}

// Each of 30 TypeSpecs is a List of two of the next, so the first has a name of gigabytes at a depth of 90.
TEST(a_name_cannot_double_at_each_level)
{
    enum { LEVELS = 30, TYPE_SPEC_TAG = 2 };
    struct bytes file;
    struct bytes blobs = {0};
    struct bytes rows = {0};
    struct metadata metadata;
    fake_metadata_build(&file, 2);
    assert_ok(metadata_parse(bytes_span(&file), &metadata));
    for (unsigned row = 1; row <= LEVELS; row++) {
        uint8_t next = (uint8_t)((row + 1) << 2 | TYPE_SPEC_TAG);
        uint8_t pair[] = {8, 0x15, 0x12, 0x05, 2, 0x12, next, 0x12, next};
        bytes_add_uint(&rows, blobs.size, 2);
        bytes_add(&blobs, row < LEVELS ? pair : (uint8_t[sizeof pair]){1, 0x08}, sizeof pair);
    }
    metadata.blobs = bytes_span(&blobs);
    metadata.tables[TABLE_TYPE_SPEC].rows = bytes_span(&rows);
    metadata.tables[TABLE_TYPE_SPEC].count = LEVELS;
    TEXT(name);
    cap_resources(SMALL_CAP);
    assert_fails(il_token_append(&metadata, make_token(TABLE_TYPE_SPEC, 1), &name), ERROR_BAD_DATA,
                 "bytes long");
    ck_assert_uint_gt(name.length, MIB);
}

// The first record has 1024 values that take no bytes, and each further one is the same.
static struct span endless_records(struct text *input, size_t count)
{
    return repeated(input, "0c 8080 8800", "00 00", count, "04 bf81");
}

TEST(a_profile_cannot_have_billions_of_values)
{
    TEXT(input);
    ARENA(arena);
    CLEANUP(vector_deinit) pgo_record_list records = {0};
    size_t size;
    assert_ok(pgo_schema_parse(endless_records(&input, 4000), x64_model, &records, &size));
    ck_assert_uint_eq(records.items[4000].count, MAX_PGO_RECORD_VALUES);
    input.length = 0;
    struct span schema = endless_records(&input, MIB);
    cap_resources(LARGE_CAP);
    assert_fails(pgo_schema_parse(schema, x64_model, &records, &size), ERROR_BAD_DATA, "damaged");
    assert_fails(pgo_packed_parse(schema, &arena, &records), ERROR_BAD_DATA, "damaged");
}

TEST(the_methods_of_an_image_cannot_all_share_one_huge_profile)
{
    TEXT(input);
    ARENA(arena);
    struct static_profile_entry entry = {.records = endless_records(&input, 1000)};
    size_t total = 0;
    struct error *error = NULL;
    cap_resources(LARGE_CAP);
    while (!error) {
        CLEANUP(vector_deinit) pgo_record_list records = {0};
        error = static_profile_records_parse(&entry, &arena, &total, &records);
    }
    assert_fails(error, ERROR_BAD_DATA, "over 16777216 values");
}

TEST(counts_are_not_believed_before_their_items_are_read)
{
    TEXT(input);
    CLEANUP(vector_deinit) il_bound_list bounds = {0};
    CLEANUP(vector_deinit) variable_home_list homes = {0};
    CLEANUP(vector_deinit) element_offset_list offsets = {0};
    CLEANUP(pgo_profile_deinit) struct pgo_profile profile = {0};
    static const char text[] = "*** START PGO Data, max index = 4294967295 ***\n"
                               "@@@ codehash 0x1 methodhash 0x1 ilSize 0x1 records 0xffffffff\n"
                               "MethodName: M\nSignature: S\n"
                               "Schema InstrumentationKind 65 ILOffset 0 Count 4294967295 Other 0\n";
    cap_resources(SMALL_CAP);
    assert_fails(pgo_text_parse((struct span){(const uint8_t *)text, strlen(text)}, "", &profile),
                 ERROR_BAD_DATA, "over 1024");
    // A count of 2^32 - 1, in nibbles.
    struct span most = repeated(&input, "fb ffffffff 07", "00", 1000, "");
    assert_fails(debug_info_parse_bounds(most, DEBUG_INFO_NET11, &bounds), ERROR_BAD_DATA, "damaged");
    assert_fails(debug_info_parse_variables(&cpu_x64, most, DEBUG_INFO_NET11, &homes), ERROR_BAD_DATA,
                 "damaged");
    input.length = 0;
    struct span table = repeated(&input, "02 08000000 ffffffff", "00", 1000, "");
    assert_fails(native_hashtable_elements(table, &offsets), ERROR_BAD_DATA, "damaged");
}

TEST(a_gc_info_cannot_have_millions_of_slots)
{
    TEXT(input);
    struct gc_liveness liveness = {0};
    // Slim, with 40 bytes of code and no calls or registers; then 2^21 - 1 tracked stack slots, and room for
    // them.
    struct span info = repeated(&input, "a0 80 ffffff7f", "00", (size_t)8 * MIB, "");
    cap_resources(SMALL_CAP);
    assert_fails(gc_info_liveness(&cpu_x64, info, (struct gc_query){.format = 4}, &liveness), ERROR_BAD_DATA,
                 "damaged");
    ck_assert(!liveness.is_cut_short);
    vector_deinit(&liveness.slots);
}
