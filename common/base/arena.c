#include "base/arena.h"

#include "base/memory_shortage.h"

#include <stdalign.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { BLOCK_SIZE = 64 * 1024, ALIGNMENT = alignof(uint64_t) };

// Under ASan each allocation is a block of its own, so that an overrun shows, and so that each can be made to
// fail.
#if defined(__SANITIZE_ADDRESS__)
#define SHARES_BLOCKS 0
#elif defined(__has_feature)
#define SHARES_BLOCKS (!__has_feature(address_sanitizer))
#else
#define SHARES_BLOCKS 1
#endif

struct arena_block {
    struct arena_block *next;
    alignas(ALIGNMENT) char data[];
};

static char *add_block(struct arena *arena, size_t size)
{
    struct arena_block *block = calloc(1, sizeof *block + size);
    if (!block) {
        memory_shortage_note();
        return NULL;
    }
    block->next = arena->blocks;
    arena->blocks = block;
    return block->data;
}

void *arena_alloc(struct arena *arena, size_t size)
{
    if (size > SIZE_MAX / 2)
        return NULL;
    if (!SHARES_BLOCKS || size > BLOCK_SIZE / 4)
        return add_block(arena, size);
    size = (size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    if (size >= arena->left) {
        char *data = add_block(arena, BLOCK_SIZE);
        if (!data)
            return NULL;
        arena->next = data;
        arena->left = BLOCK_SIZE;
    }
    char *result = arena->next;
    arena->next += size;
    arena->left -= size;
    return result;
}

void *arena_copy(struct arena *arena, const void *data, size_t size)
{
    void *copy = arena_alloc(arena, size);
    if (copy && size)
        memcpy(copy, data, size);
    return copy;
}

char *arena_string(struct arena *arena, const char *string)
{
    return arena_copy(arena, string, strlen(string) + 1);
}

void arena_deinit(struct arena *arena)
{
    while (arena->blocks) {
        struct arena_block *block = arena->blocks;
        arena->blocks = block->next;
        free(block);
    }
    *arena = (struct arena){0};
}
