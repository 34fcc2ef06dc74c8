// An error is a value. A function that can fail returns one, or NULL on success; the caller owns it.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))
#define VPRINTF_LIKE(format_index) __attribute__((format(printf, format_index, 0)))
#define MUST_CHECK __attribute__((warn_unused_result))
#define NEVER_NULL __attribute__((returns_nonnull))

enum error_code {
    ERROR_USAGE,
    ERROR_NO_TARGET,
    ERROR_PERMISSION,
    ERROR_NO_RUNTIME,
    ERROR_NOT_READY,
    ERROR_UNSUPPORTED,
    ERROR_MISSING_FILE,
    ERROR_UNREADABLE,
    ERROR_BAD_DATA,
    ERROR_NOT_FOUND,
    ERROR_SYSTEM,
    ERROR_INTERRUPTED,
    ERROR_NO_MEMORY,
    ERROR_CODE_COUNT,
};

struct error {
    enum error_code code;
    const char *message;
};

#define TRY(expression)                                                                                      \
    do {                                                                                                     \
        struct error *try_error_ = (expression);                                                             \
        if (try_error_)                                                                                      \
            return try_error_;                                                                               \
    } while (0)

// Constructors cannot fail: without memory they return the "out of memory" error.
NEVER_NULL MUST_CHECK PRINTF_LIKE(2) struct error *error_new(enum error_code code, const char *format, ...);
NEVER_NULL MUST_CHECK struct error *error_unreadable(uint64_t address);
NEVER_NULL MUST_CHECK struct error *error_no_memory(void);
NEVER_NULL MUST_CHECK struct error *error_interrupted(void);
NEVER_NULL MUST_CHECK struct error *error_copy(const struct error *error);

// Consumes `cause` and returns it as "context: cause". NULL and fatal errors pass through unchanged.
MUST_CHECK PRINTF_LIKE(2) struct error *error_context(struct error *cause, const char *format, ...);

// Whether the error must end the command, as opposed to spoiling one part of its answer.
bool error_is_fatal(const struct error *error);

// Consumes `error` and returns it only if it is fatal.
MUST_CHECK struct error *error_unless_fatal(struct error *error);

void error_destroy(struct error *error);
void error_cleanup(struct error **error);

// The stable name that JSON output gives the code.
const char *error_code_name(enum error_code code);
