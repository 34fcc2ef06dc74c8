// The keys of symbol servers, which are also the layout of the cache.
#include "files/file_key.h"
#include "support/test.h"

static void check_key(struct wanted_file wanted, const char *path, const char *url)
{
    struct file_key key;
    ck_assert(file_key_make(&wanted, &key));
    CLEANUP(text_deinit) struct text text = {0};
    file_key_append_path(&key, &text);
    ck_assert_str_eq(text_string(&text), path);
    text.length = 0;
    file_key_append_url(&key, &text);
    ck_assert_str_eq(text_string(&text), url ? url : path);
}

// The values are those of Microsoft's "SSQP Key conventions".
TEST(keys_follow_the_conventions)
{
    static const uint8_t id[20] = {0xf6, 0x72, 0x7b, 0x49, 0x0a, 0x39, 0xfc, 0x44, 0x87,
                                   0x8e, 0x5a, 0x2d, 0x63, 0xb6, 0xcc, 0x4b, 1};
    check_key((struct wanted_file){FILE_PE, "/a/Foo.exe", .time_stamp = 0x542d574e, .image_size = 0xc2000},
              "foo.exe/542D574Ec2000/foo.exe", NULL);
    check_key((struct wanted_file){FILE_PDB, "Foo.pdb", .pdb_id = {id, sizeof id}},
              "foo.pdb/497b72f6390a44fc878e5a2d63b6cc4bFFFFFFFF/foo.pdb", NULL);
    check_key((struct wanted_file){FILE_ELF, "/foo.so", .build_id = "180a373d6afbabf0eb1f09be1bc45bd7"},
              "foo.so/elf-buildid-180a373d6afbabf0eb1f09be1bc45bd700000000/foo.so", NULL);
}

TEST(a_name_cannot_change_a_url)
{
    check_key((struct wanted_file){FILE_PE, "../?#%2e é", .time_stamp = 1, .image_size = 2},
              "?#%2e é/000000012/?#%2e é", "%3F%23%252e%20%C3%A9/000000012/%3F%23%252e%20%C3%A9");
}

TEST(a_name_that_is_no_plain_part_of_a_path_has_no_key)
{
    char long_name[NAME_MAX + 2] = {0};
    memset(long_name, 'a', NAME_MAX + 1);
    const char *const names[] = {"", "/a/", "/a/.", "/a/..", "..\\a", "a\nb", "a\x7f", long_name};
    struct file_key key;
    for (size_t i = 0; i < COUNT_OF(names); i++)
        ck_assert(!file_key_make(&(struct wanted_file){FILE_PE, names[i], .image_size = 1}, &key));
    ck_assert(file_key_make(&(struct wanted_file){FILE_PE, long_name + 1, .image_size = 1}, &key));
    ck_assert(!file_key_make(&(struct wanted_file){FILE_ELF, "a", .build_id = "../a"}, &key));
    ck_assert(!file_key_make(&(struct wanted_file){FILE_PE, "a", .identity = "its shape"}, &key));
}
