// A profile's table and files, for trees and names that no debuggee gives.
#include "commands/profile_output.h"
#include "output/profile_formats.h"
#include "support/test.h"

#include <jansson.h>
#include <zlib.h>

static const char *const extensions[] = {".folded", ".pb.gz", ".speedscope.json", ".svg"};

static uint32_t add_call(struct profile *profile, uint32_t parent, const char *name, uint64_t samples)
{
    struct profile_function function = {name, parent == NO_PROFILE_NODE ? FUNCTION_THREAD : FUNCTION_MANAGED};
    uint32_t index;
    uint32_t node;
    assert_ok(profile_function_index(profile, &function, &index));
    assert_ok(profile_child(profile, parent, index, &node));
    profile_count(profile, node, samples);
    return node;
}

static void make_recursive(struct profile *profile)
{
    uint32_t worker = add_call(profile, NO_PROFILE_NODE, "worker", 0);
    uint32_t main = add_call(profile, NO_PROFILE_NODE, "main", 0);
    uint32_t outer = add_call(profile, main, "f", 1);
    add_call(profile, worker, "g", 8);
    add_call(profile, add_call(profile, outer, "g", 0), "f", 2);
    add_call(profile, outer, "unsampled", 0);
    add_call(profile, outer, "a", 5);
}

static void write_as(const struct profile *profile, const char *extension, struct text *bytes)
{
    const struct profile_format *format;
    assert_ok(profile_format_for(extension, &format));
    assert_ok(format->write(profile, bytes));
}

static struct error *gather(void *text, enum stream stream, const char *bytes, size_t size)
{
    (void)stream;
    text_append_bytes(text, bytes, size);
    return NULL;
}

static void assert_table(const struct profile *profile, enum profile_order order, const char *expected)
{
    CLEANUP(text_deinit) struct text shown = {0};
    struct writer out;
    writer_init(&out, (struct sink){gather, &shown}, false, "test");
    assert_ok(profile_put_top(&out, profile, order, 2));
    assert_ok(writer_finish(&out, NULL));
    ck_assert_msg(strstr(text_string(&shown), expected), "%s", text_string(&shown));
}

TEST(recursion_counts_once_in_a_total)
{
    CLEANUP(profile_deinit) struct profile profile = {0};
    make_recursive(&profile);
    assert_table(&profile, BY_TOTAL,
                 "       8  50.00 main\n       8  50.00 worker\n\n"
                 "    Self  Self%    Total Total% Kind    Tier Module Function\n"
                 "       8  50.00       10  62.50 managed -    -      g\n"
                 "       3  18.75        8  50.00 managed -    -      f\n(1 more)\n");
    assert_table(&profile, BY_SELF, "g\n       5  31.25        5  31.25 managed -    -      a\n");
}

TEST(folded_stacks_are_sorted_and_leave_out_what_has_no_samples)
{
    CLEANUP(profile_deinit) struct profile profile = {0};
    make_recursive(&profile);
    CLEANUP(text_deinit) struct text bytes = {0};
    write_as(&profile, ".folded", &bytes);
    ck_assert_str_eq(text_string(&bytes), "main;f 1\nmain;f;a 5\nmain;f;g;f 2\nworker;g 8\n");
}

static size_t speedscope_events(const struct profile *profile)
{
    CLEANUP(text_deinit) struct text bytes = {0};
    write_as(profile, ".speedscope.json", &bytes);
    json_t *file = json_loadb(bytes.data, bytes.length, 0, NULL);
    ck_assert_ptr_nonnull(file);
    size_t count =
        json_array_size(json_object_get(json_array_get(json_object_get(file, "profiles"), 0), "events"));
    json_decref(file);
    return count;
}

static void assert_holds(const struct profile *profile, const char *extension, const char *expected)
{
    CLEANUP(text_deinit) struct text bytes = {0};
    write_as(profile, extension, &bytes);
    static char plain[1 << 12];
    struct span contents = {(const uint8_t *)bytes.data, bytes.length};
    if (strcmp(extension, ".pb.gz") == 0) {
        z_stream stream = {.next_in = (Bytef *)bytes.data,
                           .avail_in = (uInt)bytes.length,
                           .next_out = (Bytef *)plain,
                           .avail_out = sizeof plain};
        ck_assert_int_eq(inflateInit2(&stream, MAX_WBITS + 16), Z_OK);
        ck_assert_int_eq(inflate(&stream, Z_FINISH), Z_STREAM_END);
        inflateEnd(&stream);
        contents = (struct span){(const uint8_t *)plain, stream.total_out};
    }
    ck_assert_msg(memmem(contents.data, contents.size, expected, strlen(expected)), "%s lacks %s", extension,
                  expected);
}

TEST(a_name_stays_text)
{
    CLEANUP(profile_deinit) struct profile profile = {0};
    add_call(&profile, add_call(&profile, NO_PROFILE_NODE, "", 0), "</text>]]>&\";\n\xff", 1);
    assert_holds(&profile, ".folded", "[unnamed];</text>]]>&\":\\x0a\\xff 1\n");
    assert_holds(&profile, ".pb.gz", "</text>]]>&\";\\x0a\\xff");
    assert_holds(&profile, ".speedscope.json", "\"</text>]]>&\\\";\\u000a\\ufffd\"");
    assert_holds(&profile, ".svg", ">&lt;/text&gt;]]&gt;&amp;&quot;;\\x0a\\xff</text>");
    ck_assert_uint_eq(speedscope_events(&profile), 4);
}

TEST(an_empty_profile_still_says_how_it_was_taken)
{
    struct profile profile = {
        .pid = 7, .event = "cycles", .period = 1000, .duration_ns = 1500000000, .dropped = 3};
    for (size_t i = 1; i < COUNT_OF(extensions); i++)
        assert_holds(&profile, extensions[i],
                     "process 7: 0 samples of cycles in 1.500 s, one per 1000 events, 3 dropped");
    ck_assert_uint_eq(speedscope_events(&profile), 0);
}

TEST(a_very_deep_stack_is_written_and_the_graph_says_what_it_leaves_out)
{
    enum { DEPTH = 100000 };
    CLEANUP(profile_deinit) struct profile profile = {0};
    uint32_t node = NO_PROFILE_NODE;
    for (unsigned i = 1; i <= DEPTH; i++)
        node = add_call(&profile, node, "f", i == DEPTH);
    for (size_t i = 0; i < COUNT_OF(extensions); i++) {
        CLEANUP(text_deinit) struct text bytes = {0};
        write_as(&profile, extensions[i], &bytes);
        if (i == 0)
            ck_assert_uint_eq(bytes.length, DEPTH * strlen("f;") + strlen("1\n"));
    }
    assert_holds(&profile, ".svg", " 96000 frames are not drawn or searched: those more than 4000 deep.");
    assert_table(&profile, BY_TOTAL, "       1 100.00        1 100.00 managed");
}

TEST(a_wide_graph_keeps_its_widest_frames)
{
    CLEANUP(profile_deinit) struct profile profile = {0};
    uint32_t root = add_call(&profile, NO_PROFILE_NODE, "main", 0);
    for (unsigned i = 0; i < 30000; i++) {
        char name[16];
        snprintf(name, sizeof name, "f%u", i);
        add_call(&profile, root, name, i % 3 ? 1 : 2);
    }
    assert_holds(&profile, ".svg",
                 " 20000 frames are not drawn or searched: those with fewer than 2 samples");
}

TEST(an_unknown_extension_is_refused)
{
    const struct profile_format *format;
    assert_fails(profile_format_for("profile.json", &format), ERROR_USAGE, ".speedscope.json");
}
