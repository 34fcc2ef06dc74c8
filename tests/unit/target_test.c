// The target's page cache, over a provider that lends no views, as a debugger or a live process is.
#include "support/test.h"
#include "target/page_cache.h"

// Memory from zero to `end`, in which each byte is `fill` plus a number that depends on its page.
struct provider {
    uint64_t end;
    uint8_t fill;
    unsigned reads;
};

static struct error *read_pattern(void *context, uint64_t address, void *buffer, size_t size)
{
    struct provider *provider = context;
    provider->reads++;
    if (address + size > provider->end)
        return error_unreadable(address);
    for (size_t i = 0; i < size; i++)
        ((uint8_t *)buffer)[i] = (uint8_t)(provider->fill + (address + i) / CACHE_PAGE_SIZE % 127);
    return NULL;
}

static struct error *report_same_stop(void *context, uint64_t *stop_id)
{
    (void)context;
    *stop_id = 1;
    return NULL;
}

static struct target *create_stopped(struct provider *provider)
{
    static const struct target_ops ops = {.read = read_pattern, .stop = report_same_stop};
    struct target *target;
    uint64_t stop_id;
    assert_ok(target_create(&ops, provider, (struct target_info){0}, &target));
    assert_ok(target_stop(target, &stop_id));
    return target;
}

static uint8_t byte_at(struct target *target, uint64_t address)
{
    uint8_t byte;
    assert_ok(target_read(target, address, &byte, 1));
    return byte;
}

TEST(a_page_is_fetched_once_and_is_not_taken_for_another_in_its_slot)
{
    struct provider provider = {.end = UINT32_MAX, .fill = 1};
    struct target *target = create_stopped(&provider);
    ck_assert_uint_eq(byte_at(target, 0), 1);
    ck_assert_uint_eq(byte_at(target, CACHE_PAGE_SIZE - 1), 1);
    ck_assert_uint_eq(provider.reads, 1);
    ck_assert_uint_eq(byte_at(target, (uint64_t)CACHE_SLOTS * CACHE_PAGE_SIZE), 1 + CACHE_SLOTS % 127);
    ck_assert_uint_eq(byte_at(target, 0), 1);
    uint8_t across[2];
    assert_ok(target_read(target, CACHE_PAGE_SIZE - 1, across, sizeof across));
    ck_assert_mem_eq(across, "\1\2", sizeof across);
    target_destroy(target);
}

TEST(a_page_that_is_partly_there_gives_only_that_part)
{
    struct provider provider = {.end = 100, .fill = 7};
    struct target *target = create_stopped(&provider);
    ck_assert_uint_eq(byte_at(target, 99), 7);
    uint8_t byte;
    assert_fails(target_read(target, 100, &byte, 1), ERROR_UNREADABLE, "0x64");
    target_destroy(target);
}

// A debugger's user can write to memory without the process running.
TEST(the_next_command_sees_changed_memory_at_the_same_stop)
{
    struct provider provider = {.end = UINT32_MAX, .fill = 1};
    struct target *target = create_stopped(&provider);
    ck_assert_uint_eq(byte_at(target, 0), 1);
    target_resume(target);
    provider.fill = 9;
    uint64_t stop_id;
    assert_ok(target_stop(target, &stop_id));
    ck_assert_uint_eq(byte_at(target, 0), 9);
    target_destroy(target);
}
