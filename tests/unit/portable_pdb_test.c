// Portable PDBs, laid out by hand from the format's specification.
#include "image/portable_pdb.h"
#include "support/bytes.h"
#include "support/test.h"

enum { METHOD = 0x06000000, FEW_METHODS = 4, MANY_METHODS = 0x10000 };

struct recipe {
    uint32_t method_count; // in the assembly
    unsigned document;     // of method 1
    const char *points;    // of method 1
    const char *name;      // of document 1
};

// The blobs of the parts of names.
#define SOURCE "01"
#define FILE_CS "08"
#define DRIVE "10"

// Each record is the step in IL, the spans in lines and columns, and the steps in line and column.
static const struct recipe usual = {
    FEW_METHODS,
    1,
    "05"                      // the signature of the locals
    "00 00 00"                // hidden, so that the next is still the first with a line
    "01 00 09 80 c8 05"       // IL 1, line 200
    "06 02 7b 06 00"          // IL 7, line 203, and it ends left of its start
    "03 00 00"                // IL 10, hidden
    "80 80 01 00 7b 7b"       // IL 138, line 200; it ends in the column that it starts in
    "00 02"                   // the other document
    "02 00 7f c0 00 40 00 00" // IL 140, line 8392
    "01 00 01 80 01 00",      // IL 141, line 200
    "2f 00" SOURCE FILE_CS,
};

static void add_blob(struct bytes *tables, struct bytes *blobs, const char *hex)
{
    size_t start = blobs->size;
    bytes_add_uint(tables, start, 2);
    bytes_add_uint(blobs, 0, 1);
    bytes_add_hex(blobs, hex);
    blobs->data[start] = (uint8_t)(blobs->size - start - 1);
}

static void add_locals(struct bytes *tables, struct bytes *strings, size_t method_size)
{
    // The method, its first variable, and the start and length of the scope.
    static const uint32_t scopes[][4] = {
        {1, 1, 0, 150}, {3, 2, 0, 90}, {3, 4, 10, 20}, {3, 4, 12, 8}, {3, 5, 40, 30}};
    for (size_t i = 0; i < COUNT_OF(scopes); i++) {
        bytes_add_uint(tables, scopes[i][0], method_size);
        bytes_add_uint(tables, 0, 2); // ImportScope
        bytes_add_uint(tables, scopes[i][1], 2);
        bytes_add_uint(tables, 1, 2); // ConstantList
        bytes_add_uint(tables, scopes[i][2], 4);
        bytes_add_uint(tables, scopes[i][3], 4);
    }
    static const struct {
        unsigned attributes;
        unsigned index;
        const char *name;
    } variables[] = {{0, 0, "only"}, {0, 0, "total"}, {1, 1, "hidden"}, {0, 2, "i"}, {0, 2, "j"}};
    for (size_t i = 0; i < COUNT_OF(variables); i++) {
        bytes_add_uint(tables, variables[i].attributes, 2);
        bytes_add_uint(tables, variables[i].index, 2);
        bytes_add_uint(tables, strings->size, 2);
        bytes_add_string(strings, variables[i].name);
    }
}

static void build(struct bytes *file, const struct recipe *recipe)
{
    static const char *const names[] = {"#~", "#Strings", "#Blob", "#Pdb"};
    struct bytes streams[COUNT_OF(names)] = {0};
    struct bytes *tables = &streams[0];
    struct bytes *blobs = &streams[2];
    bytes_add_string(&streams[1], "");
    bytes_add(blobs, "\0\6Source\7file.cs\2C:", 19);
    bytes_add(&streams[3], "twenty bytes of id..", 20);
    bytes_add_hex(&streams[3], "00000000 4000000000000000"); // no entry point; the MethodDef table
    bytes_add_uint(&streams[3], recipe->method_count, 4);

    // Tables 0x30 to 0x33, and their numbers of rows.
    bytes_add_hex(tables, "00000000 0200 00 01 0000000000000f00 0000000000000400");
    bytes_add_hex(tables, "02000000 02000000 05000000 05000000");
    add_blob(tables, blobs, recipe->name);
    bytes_pad_to(tables, tables->size + 6);
    add_blob(tables, blobs, "5c" DRIVE SOURCE FILE_CS);
    bytes_pad_to(tables, tables->size + 6);
    bytes_add_uint(tables, recipe->document, 2);
    add_blob(tables, blobs, recipe->points);
    bytes_add_uint(tables, 0, 4); // method 2 has no points
    add_locals(tables, &streams[1], recipe->method_count > UINT16_MAX ? 4 : 2);

    *file = (struct bytes){0};
    bytes_add(file, "BSJB\1\0\1\0\0\0\0\0\14\0\0\0PDB v1.0\0\0\0\0\0\0\4\0", 32);
    const size_t first_stream = 96;
    for (size_t i = 0, offset = first_stream; i < COUNT_OF(names); offset += streams[i++].size) {
        bytes_align(&streams[i], 4);
        bytes_add_uint(file, offset, 4);
        bytes_add_uint(file, streams[i].size, 4);
        bytes_add_string(file, names[i]);
        bytes_align(file, 4);
    }
    bytes_pad_to(file, first_stream);
    for (size_t i = 0; i < COUNT_OF(names); i++)
        bytes_add(file, streams[i].data, streams[i].size);
}

// It lasts until the next call.
static const struct metadata *open_pdb(struct recipe recipe)
{
    static struct bytes file;
    static struct metadata pdb;
    build(&file, &recipe);
    assert_ok(pdb_parse(bytes_span(&file), &pdb));
    return &pdb;
}

static const struct metadata *with_points(unsigned document, const char *points)
{
    return open_pdb((struct recipe){FEW_METHODS, document, points, usual.name});
}

static const struct metadata *with_name(const char *name)
{
    return open_pdb((struct recipe){FEW_METHODS, 1, usual.points, name});
}

// Each point is written as its offset, document and line.
static void assert_points(const struct metadata *pdb, uint32_t row, const char *expected)
{
    CLEANUP(vector_deinit) sequence_point_list points = {0};
    assert_ok(pdb_sequence_points(pdb, METHOD | row, &points));
    CLEANUP(text_deinit) struct text text = {0};
    vector_foreach (point, &points)
        text_printf(&text, "%" PRIu64 "=%u:%u ", point->il_offset, point->document, point->line);
    ck_assert_str_eq(text_string(&text), expected);
}

TEST(only_metadata_with_a_pdb_stream_is_a_pdb)
{
    const struct metadata *opened = open_pdb(usual);
    ck_assert_uint_eq(opened->pdb_id.size, 20);
    ck_assert_mem_eq(opened->pdb_id.data, "twenty bytes of id..", 20);
    struct bytes file;
    build(&file, &usual);
    *(char *)memmem(file.data, file.size, "#Pdb", 4) = '?';
    struct metadata pdb;
    assert_fails(pdb_parse(bytes_span(&file), &pdb), ERROR_BAD_DATA, "not a portable PDB");
}

TEST(points_are_summed_past_hidden_ones_and_changes_of_document)
{
    assert_points(open_pdb(usual), 1, "1=1:200 7=1:203 138=1:200 140=2:8392 141=2:200 ");
}

TEST(a_method_of_several_documents_names_the_first_in_its_blob)
{
    assert_points(with_points(0, "00 02  00 00 01 0a 01  00 01  04 00 01 02 00"), 1, "0=2:10 4=1:11 ");
}

TEST(a_method_without_a_blob_or_a_row_has_no_points)
{
    assert_points(open_pdb(usual), 2, "");
    assert_points(open_pdb(usual), 3, "");
}

static const char *const damaged_points[] = {
    "00  00 00 01 0a",                             // no column
    "00  00 00 01 0a 01  00",                      // no document
    "00  00 00 01 e0 00 00 00 01",                 // no compressed integer
    "00  00 00 01 02 01  01 00 01 7b 00",          // line -1
    "00  00 00 01 df ff ff ff 01  01 00 01 02 00", // line 0x20000000
};

TEST_EACH(damaged_points_are_refused, COUNT_OF(damaged_points))
{
    CLEANUP(vector_deinit) sequence_point_list points = {0};
    assert_fails(pdb_sequence_points(with_points(1, damaged_points[_i]), METHOD | 1, &points), ERROR_BAD_DATA,
                 "0x06000001");
}

static void assert_name(const struct metadata *pdb, uint32_t document, const char *expected)
{
    CLEANUP(text_deinit) struct text name = {0};
    assert_ok(pdb_document_name(pdb, document, &name));
    ck_assert_str_eq(text_string(&name), expected);
}

static void assert_no_name(const struct metadata *pdb, uint32_t document)
{
    CLEANUP(text_deinit) struct text name = {0};
    assert_fails(pdb_document_name(pdb, document, &name), ERROR_BAD_DATA, "");
}

TEST(a_name_is_its_parts_with_the_separator_between)
{
    assert_name(open_pdb(usual), 1, "/Source/file.cs");
    assert_name(open_pdb(usual), 2, "C:\\Source\\file.cs");
    assert_name(with_name("00" SOURCE FILE_CS), 1, "Sourcefile.cs");
    assert_name(with_name("2f" FILE_CS), 1, "file.cs");
}

TEST(a_document_or_a_part_that_does_not_exist_is_refused)
{
    assert_no_name(open_pdb(usual), 0);
    assert_no_name(open_pdb(usual), 3);
    assert_no_name(open_pdb(usual), 0x01000001);
    assert_no_name(with_name("2f" SOURCE "bf ff"), 1);
    assert_no_name(with_name("2f" SOURCE "80"), 1);
}

static void assert_locals(const struct metadata *pdb, uint32_t row, const char *expected)
{
    CLEANUP(vector_deinit) pdb_local_list locals = {0};
    assert_ok(pdb_locals(pdb, METHOD | row, &locals));
    CLEANUP(text_deinit) struct text text = {0};
    vector_foreach (local, &locals)
        text_printf(&text, "%u=%s[%u,%u) ", local->index, local->name, local->il_start, local->il_end);
    ck_assert_str_eq(text_string(&text), expected);
}

// The assembly's number of methods decides how wide a scope's first column is.
TEST_EACH(locals_come_with_their_scopes_and_without_the_hidden_ones, 2)
{
    struct recipe recipe = usual;
    recipe.method_count = _i ? MANY_METHODS : MANY_METHODS - 1;
    const struct metadata *pdb = open_pdb(recipe);
    assert_locals(pdb, 1, "0=only[0,150) ");
    assert_locals(pdb, 2, "");
    assert_locals(pdb, 3, "0=total[0,90) 2=i[12,20) 2=j[40,70) ");
    assert_locals(pdb, 4, "");
}

TEST(a_randomly_damaged_pdb_is_read_or_refused)
{
    struct bytes file;
    build(&file, &usual);
    struct verdicts verdicts[4] = {0};
    uint64_t random = 1;
    for (int round = 0; round < 10000; round++) {
        size_t size;
        CLEANUP(free_pointer) uint8_t *damaged = bytes_damaged_copy(&file, &random, &size);
        struct metadata pdb;
        if (!count_verdict(&verdicts[0], pdb_parse((struct span){damaged, size}, &pdb)))
            continue;
        for (uint32_t row = 1; row <= 3; row++) {
            CLEANUP(vector_deinit) sequence_point_list points = {0};
            CLEANUP(vector_deinit) pdb_local_list locals = {0};
            CLEANUP(text_deinit) struct text name = {0};
            count_verdict(&verdicts[1], pdb_sequence_points(&pdb, METHOD | row, &points));
            count_verdict(&verdicts[2], pdb_locals(&pdb, METHOD | row, &locals));
            count_verdict(&verdicts[3], pdb_document_name(&pdb, row, &name));
            vector_foreach (local, &locals)
                require(strlen(local->name) < size, "round %d", round);
        }
    }
    for (size_t i = 0; i < COUNT_OF(verdicts); i++)
        assert_both_verdicts(verdicts[i]);
}

static const char unpacked[] = "BSJB BSJB BSJB BSJB";

// "MPDB", the size, and what gzip makes of `unpacked`, without its header and trailer.
static void build_embedded(struct bytes *embedded, uint32_t size)
{
    *embedded = (struct bytes){0};
    bytes_add(embedded, "MPDB", 4);
    bytes_add_uint(embedded, size, 4);
    bytes_add_hex(embedded, "73 0a f6 72 52 70 42 21 00");
}

TEST(an_embedded_pdb_must_unpack_to_exactly_its_size)
{
    CLEANUP(arena_deinit) struct arena arena = {0};
    struct bytes embedded;
    struct span bytes;
    const uint32_t size = sizeof unpacked - 1;
    build_embedded(&embedded, size);
    assert_ok(pdb_inflate(bytes_span(&embedded), &arena, &bytes));
    ck_assert_uint_eq(bytes.size, size);
    ck_assert_mem_eq(bytes.data, unpacked, size);

    for (size_t cut = 0; cut < embedded.size; cut++)
        assert_fails(pdb_inflate((struct span){embedded.data, cut}, &arena, &bytes), ERROR_BAD_DATA, "");
    embedded.data[0] = 'N';
    assert_fails(pdb_inflate(bytes_span(&embedded), &arena, &bytes), ERROR_BAD_DATA, "header");
    build_embedded(&embedded, size - 1);
    assert_fails(pdb_inflate(bytes_span(&embedded), &arena, &bytes), ERROR_BAD_DATA, "unpacked");
    build_embedded(&embedded, size + 1);
    assert_fails(pdb_inflate(bytes_span(&embedded), &arena, &bytes), ERROR_BAD_DATA, "unpacked");
    build_embedded(&embedded, UINT32_MAX);
    assert_fails(pdb_inflate(bytes_span(&embedded), &arena, &bytes), ERROR_BAD_DATA, "header");
}

TEST(a_randomly_damaged_embedded_pdb_is_unpacked_or_refused)
{
    struct bytes embedded;
    build_embedded(&embedded, sizeof unpacked - 1);
    struct verdicts verdicts = {0};
    uint64_t random = 1;
    for (int round = 0; round < 3000; round++) {
        size_t size;
        CLEANUP(free_pointer) uint8_t *damaged = bytes_damaged_copy(&embedded, &random, &size);
        CLEANUP(arena_deinit) struct arena arena = {0};
        struct span bytes;
        count_verdict(&verdicts, pdb_inflate((struct span){damaged, size}, &arena, &bytes));
    }
    assert_both_verdicts(verdicts);
}

// The specification allows both of these, and an error here costs the module all of its lines.
TEST(a_point_on_line_zero_is_no_damage)
{
    // Lines 5, 0 and 7. The step from line 0 is signed like any other.
    CLEANUP(vector_deinit) sequence_point_list points = {0};
    const struct metadata *pdb = with_points(1, "00  00 00 01 05 01  01 00 01 77 00  01 00 01 0e 00");
    assert_ok(pdb_sequence_points(pdb, METHOD | 1, &points));
    ck_assert_uint_eq(vector_floor(&points, 2)->line, 7);
}

TEST(an_empty_document_name_is_no_damage)
{
    assert_name(with_name("2f 00"), 1, "");
}
