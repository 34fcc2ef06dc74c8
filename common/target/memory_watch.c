#include "target/memory_watch.h"

#include "base/cleanup.h"
#include "base/hash.h"

enum { PAGE_SIZE = 4096, CHUNK_SIZE = 16 * PAGE_SIZE, MAX_RANGE = 1 << 30 };

void memory_watch_add(struct memory_watch *watch, uint64_t address, uint64_t size)
{
    struct watched_range range = {address, address + MIN(size, MAX_RANGE)};
    if (watch->ranges.count && watch->ranges.items[watch->ranges.count - 1].end == address) {
        watch->ranges.items[watch->ranges.count - 1].end = range.end;
        return;
    }
    struct error *error = vector_push(&watch->ranges, range);
    watch->failed |= error != NULL;
    error_destroy(error);
}

// Goes on by pages where a larger piece is not all there.
static struct error *digest_range(struct target *target, struct watched_range range, size_t step,
                                  uint8_t *buffer, uint64_t *digest)
{
    for (uint64_t start = range.start, size; start < range.end; start += size) {
        size = MIN(range.end - start, step - start % step);
        struct error *error = target_read(target, start, buffer, size);
        bool is_readable = !error;
        TRY(error_unless_fatal(error));
        if (is_readable)
            *digest = hash_bytes(hash_number(*digest, start), buffer, size);
        else if (step > PAGE_SIZE)
            TRY(digest_range(target, (struct watched_range){start, start + size}, PAGE_SIZE, buffer, digest));
    }
    return NULL;
}

static struct error *digest_all(const struct memory_watch *watch, struct target *target, uint64_t *digest)
{
    CLEANUP(free_pointer) uint8_t *buffer = malloc(CHUNK_SIZE);
    if (!buffer || watch->failed)
        return error_no_memory();
    *digest = 0;
    vector_foreach (range, &watch->ranges)
        TRY(digest_range(target, *range, CHUNK_SIZE, buffer, digest));
    return NULL;
}

struct error *memory_watch_seal(struct memory_watch *watch, struct target *target)
{
    vector_sort(&watch->ranges);
    size_t kept = 0;
    vector_foreach (range, &watch->ranges) {
        struct watched_range *last = kept ? &watch->ranges.items[kept - 1] : NULL;
        if (last && range->start <= last->end)
            last->end = MAX(last->end, range->end);
        else
            watch->ranges.items[kept++] = *range;
    }
    watch->ranges.count = kept;
    return digest_all(watch, target, &watch->digest);
}

struct error *memory_watch_changed(const struct memory_watch *watch, struct target *target, bool *changed)
{
    uint64_t digest = 0;
    TRY(digest_all(watch, target, &digest));
    *changed = digest != watch->digest;
    return NULL;
}

void memory_watch_deinit(struct memory_watch *watch)
{
    vector_deinit(&watch->ranges);
    *watch = (struct memory_watch){0};
}
