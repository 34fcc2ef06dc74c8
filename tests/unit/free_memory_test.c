#include "base/free_memory.h"
#include "base/large_array.h"
#include "support/test.h"

#include <ftw.h>
#include <stdio.h>
#include <sys/stat.h>

#define MEMINFO "proc/meminfo", "MemTotal: 9000 kB\nMemAvailable:    4000 kB\nSwapFree: 1000 kB\n"

static const struct machine {
    uint64_t expected;
    const char *files[16];
} machines[] = {
    {5120000, {MEMINFO}},
    {5120000, {MEMINFO, "proc/self/cgroup", "0::/a\n", "sys/fs/cgroup/a/memory.max", "max\n"}},
    // The limit is the parent's, and cached files do not count.
    {700,
     {MEMINFO, "proc/self/cgroup", "0::/a/b\n", "sys/fs/cgroup/a/b/memory.max", "max\n",
      "sys/fs/cgroup/a/memory.max", "1000\n", "sys/fs/cgroup/a/memory.current", "900\n",
      "sys/fs/cgroup/a/memory.stat", "anon 300\ninactive_file 400\nactive_file 200\n"}},
    // A container sees its own group at the top.
    {250,
     {MEMINFO, "proc/self/cgroup", "5:cpu:/other\n4:memory:/docker/1\n",
      "sys/fs/cgroup/memory/memory.limit_in_bytes", "1000\n", "sys/fs/cgroup/memory/memory.usage_in_bytes",
      "800\n", "sys/fs/cgroup/memory/memory.stat", "inactive_file 1\ntotal_inactive_file 50\n"}},
    {0,
     {MEMINFO, "proc/self/cgroup", "0::/\n", "sys/fs/cgroup/memory.max", "10\n",
      "sys/fs/cgroup/memory.current", "20\n"}},
};

static void write_file(const char *root, const char *name, const char *contents)
{
    char path[256];
    snprintf(path, sizeof path, "%s/%s", root, name);
    for (char *slash = path + strlen(root); (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(path, 0700);
    }
    FILE *file = fopen(path, "w");
    require(file && fputs(contents, file) >= 0 && fclose(file) == 0, "cannot write %s", path);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status;
    (void)kind;
    (void)place;
    return remove(path);
}

TEST_EACH(the_least_of_all_limits_counts, COUNT_OF(machines))
{
    char root[] = "/tmp/clrlens-memory-XXXXXX";
    require(mkdtemp(root), "cannot make a folder");
    for (const char *const *file = machines[_i].files; *file; file += 2)
        write_file(root, file[0], file[1]);
    uint64_t bytes = free_memory_bytes(root);
    nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    ck_assert_uint_eq(bytes, machines[_i].expected);
}

TEST(an_array_larger_than_free_memory_is_refused)
{
    LARGE_ARRAY(char, bytes);
    ck_assert(!memory_is_free(free_memory_bytes("") + (1 << 30)));
    assert_fails(large_array_create(&bytes, (size_t)1 << 46), ERROR_NO_MEMORY, "out of memory");
}
