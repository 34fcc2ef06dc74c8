#include "base/json_parse.h"

#include <pthread.h>

// The allocator is one for the whole process, which may be a debugger that uses jansson too.
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static json_malloc_t usual_allocator;
static _Thread_local bool has_failed;

// After one failure all fail, which ends the parse before it uses a token that lacks a character.
static void *allocate(size_t size)
{
    void *block = has_failed ? NULL : usual_allocator(size);
    has_failed = !block;
    return block;
}

struct error *json_parse(const char *text, size_t size, json_t **root, json_error_t *problem)
{
    json_free_t release;
    pthread_mutex_lock(&lock);
    json_get_alloc_funcs(&usual_allocator, &release);
    json_set_alloc_funcs(allocate, release);
    has_failed = false;
    *root = json_loadb(text, size, 0, problem);
    json_set_alloc_funcs(usual_allocator, release);
    pthread_mutex_unlock(&lock);
    if (!has_failed)
        return NULL;
    json_decref(*root);
    *root = NULL;
    return error_no_memory();
}
