#include "contracts/reader.h"
#include "contracts/thread.h"
#include "memory/claims.h"

#include <inttypes.h>

enum {
    THREAD_BLOCK_WORDS = 288,
    MAX_STACK_WORDS = 1 << 20,
    MAX_BYTES_ABOVE_THREAD_BLOCK = 4 * MEMORY_PAGE_SIZE
};

struct stack_bounds {
    uint64_t start;
    uint64_t end;
};

// glibc and musl put a thread's control block at the top of its stack, and in it the stack's address and
// size, guard included. Where in it differs by version, so the pair is known by ending just above itself.
static struct error *read_from_thread_block(struct target *target, uint64_t thread,
                                            struct stack_bounds *stack)
{
    uint64_t from;
    uint64_t limit = THREAD_BLOCK_WORDS;
    struct error *error = target_register(target, thread, "fs_base", &from);
    if (error) {
        // Not every debugger has that register, but the block is also above the frames.
        TRY(error_unless_fatal(error));
        TRY(target_register(target, thread, "sp", &from));
        limit = MAX_STACK_WORDS;
    }
    for (uint64_t i = 0, start = 0, size; i < limit; i++, start = size) {
        uint64_t place = from + i * sizeof size;
        TRY(target_read(target, place, &size, sizeof size));
        if (start && start < from && (start | size) % MEMORY_PAGE_SIZE == 0 && size > place - start &&
            size - (place - start) <= MAX_BYTES_ABOVE_THREAD_BLOCK) {
            *stack = (struct stack_bounds){start, start + size};
            return NULL;
        }
    }
    return error_new(ERROR_NOT_FOUND, "the control block of thread %" PRIu64 " does not tell of it", thread);
}

static struct error *read_from_runtime(struct runtime *runtime, const struct managed_thread *thread,
                                       struct stack_bounds *stack)
{
    READER(in, runtime);
    struct stack_bounds cached = {read_field(&in, thread->address, Thread_CachedStackLimit),
                                  read_field(&in, thread->address, Thread_CachedStackBase)};
    TRY(reader_finish(&in));
    if (cached.start && cached.start < cached.end && (cached.start | cached.end) % MEMORY_PAGE_SIZE == 0)
        *stack = cached;
    return NULL;
}

// The first thread's stack is a mapping of its own, which grows on demand.
static struct error *find_first_stack(const struct claims *claims, uint64_t thread,
                                      struct stack_bounds *stack)
{
    uint64_t inside = stack->end - 1;
    if (!stack->end)
        TRY(target_register(claims->runtime->target, thread, "sp", &inside));
    const struct mapping *found = mapping_list_find(claims->mappings, inside);
    vector_foreach (mapping, &claims->mappings->all)
        found = strings_are_equal(mapping->path, "[stack]") ? mapping : found;
    *stack = found ? (struct stack_bounds){found->start, found->end} : (struct stack_bounds){0};
    return NULL;
}

static struct error *claim_stack(struct claims *claims, uint64_t thread, const struct managed_thread *managed)
{
    struct target *target = claims->runtime->target;
    struct stack_bounds stack = {0};
    if (managed)
        TRY(error_unless_fatal(read_from_runtime(claims->runtime, managed, &stack)));
    struct error *error = thread == target_about(target)->pid
                              ? find_first_stack(claims, thread, &stack)
                              : read_from_thread_block(target, thread, &stack);
    TRY(stack.end ? error_unless_fatal(error) : error);
    return claim_range(claims, stack.start, stack.end,
                       (struct region_use){REGION_THREAD_STACK, .thread = thread});
}

struct error *claim_stacks(struct claims *claims)
{
    CLEANUP(vector_deinit) thread_list threads = {0};
    CLEANUP(vector_deinit) managed_thread_list managed = {0};
    TRY(target_threads(claims->runtime->target, &threads));
    TRY(error_unless_fatal(managed_threads_list(claims->runtime, &managed)));
    vector_foreach (thread, &threads)
        TRY(claims_tolerate(claims, "a thread's stack",
                            claim_stack(claims, *thread, managed_thread_find(&managed, *thread))));
    return NULL;
}
