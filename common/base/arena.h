// Memory that is released all at once. Zero-initialise it.
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct arena {
    struct arena_block *blocks;
    char *next;
    size_t left;
};

// These return NULL without memory. arena_alloc zeroes what it returns.
void *arena_alloc(struct arena *arena, size_t size);
void *arena_copy(struct arena *arena, const void *data, size_t size);
char *arena_string(struct arena *arena, const char *string);

// Replaces a string, which may be NULL, by its copy. Returns false without memory.
static inline bool arena_keep_string(struct arena *arena, const char **string)
{
    return !*string || (*string = arena_string(arena, *string));
}

void arena_deinit(struct arena *arena);
