#include "failing_allocator.h"

#include <errno.h>
#include <jansson.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

// CMakeLists.txt names the same functions.
#define WRAP(type, name, failure, parameters, arguments)                                                     \
    type __real_##name parameters;                                                                           \
    __attribute__((used)) type __wrap_##name parameters                                                      \
    {                                                                                                        \
        if (!allocation_should_fail())                                                                       \
            return __real_##name arguments;                                                                  \
        errno = ENOMEM;                                                                                      \
        return failure;                                                                                      \
    }

WRAP(void *, malloc, NULL, (size_t size), (size))
WRAP(void *, calloc, NULL, (size_t count, size_t size), (count, size))
WRAP(void *, realloc, NULL, (void *old, size_t size), (old, size))
WRAP(void *, reallocarray, NULL, (void *old, size_t count, size_t size), (old, count, size))
WRAP(char *, strdup, NULL, (const char *string), (string))
WRAP(char *, strndup, NULL, (const char *string, size_t size), (string, size))
WRAP(char *, realpath, NULL, (const char *path, char *result), (path, result))
WRAP(int, vasprintf, -1, (char **result, const char *format, va_list list), (result, format, list))
// NOLINTNEXTLINE(performance-no-int-to-ptr)
WRAP(void *, mmap, MAP_FAILED, (void *address, size_t size, int access, int flags, int file, off_t offset),
     (address, size, access, flags, file, offset))

__attribute__((used)) int __wrap_asprintf(char **result, const char *format, ...)
{
    va_list list;
    va_start(list, format);
    int length = __wrap_vasprintf(result, format, list);
    va_end(list);
    return length;
}

void failing_allocator_init(void)
{
    json_set_alloc_funcs(__wrap_malloc, free);
}
