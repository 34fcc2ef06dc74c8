#include "base/error.h"

#include "base/memory_shortage.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

static struct error no_memory = {.code = ERROR_NO_MEMORY,
                                 .message =
                                     "out of memory. Free some, or read a dump on a machine that has more"};
static struct error interrupted = {.code = ERROR_INTERRUPTED, .message = "interrupted"};

VPRINTF_LIKE(2) static struct error *error_format(enum error_code code, const char *format, va_list arguments)
{
    struct error *error = malloc(sizeof *error);
    char *message = NULL;
    if (!error || vasprintf(&message, format, arguments) < 0) {
        free(error);
        return error_no_memory();
    }
    *error = (struct error){.code = code, .message = message};
    return error;
}

struct error *error_new(enum error_code code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    struct error *error = error_format(code, format, arguments);
    va_end(arguments);
    return error;
}

struct error *error_unreadable(uint64_t address)
{
    return error_new(ERROR_UNREADABLE, "cannot read memory at 0x%" PRIx64, address);
}

struct error *error_no_memory(void)
{
    memory_shortage_note();
    return &no_memory;
}

struct error *error_interrupted(void)
{
    return &interrupted;
}

struct error *error_copy(const struct error *error)
{
    return error_new(error->code, "%s", error->message);
}

struct error *error_context(struct error *cause, const char *format, ...)
{
    if (!cause || error_is_fatal(cause))
        return cause;
    va_list arguments;
    va_start(arguments, format);
    struct error *context = error_format(cause->code, format, arguments);
    va_end(arguments);
    struct error *error = error_new(context->code, "%s: %s", context->message, cause->message);
    error_destroy(context);
    error_destroy(cause);
    return error;
}

bool error_is_fatal(const struct error *error)
{
    return error->code == ERROR_INTERRUPTED || error->code == ERROR_NO_MEMORY;
}

struct error *error_unless_fatal(struct error *error)
{
    if (error && error_is_fatal(error))
        return error;
    error_destroy(error);
    return NULL;
}

void error_destroy(struct error *error)
{
    if (!error || error == &no_memory || error == &interrupted)
        return;
    free((void *)error->message);
    free(error);
}

void error_cleanup(struct error **error)
{
    error_destroy(*error);
}

const char *error_code_name(enum error_code code)
{
    static const char *const names[ERROR_CODE_COUNT] = {
        [ERROR_USAGE] = "usage",
        [ERROR_NO_TARGET] = "no_target",
        [ERROR_PERMISSION] = "permission",
        [ERROR_NO_RUNTIME] = "no_runtime",
        [ERROR_NOT_READY] = "not_ready",
        [ERROR_UNSUPPORTED] = "unsupported",
        [ERROR_MISSING_FILE] = "missing_file",
        [ERROR_UNREADABLE] = "unreadable",
        [ERROR_BAD_DATA] = "bad_data",
        [ERROR_NOT_FOUND] = "not_found",
        [ERROR_SYSTEM] = "system",
        [ERROR_INTERRUPTED] = "interrupted",
        [ERROR_NO_MEMORY] = "no_memory",
    };
    return names[code];
}
