// Declaring tests, and assertions about errors. A test registers itself, so none can be forgotten.
#pragma once

#include "base/cleanup.h"
#include "base/text.h"

#include <check.h>
#include <inttypes.h>

void test_register(const char *file, const TTest *test, int repeats);

// Runs with Check's `_i` from 0 to `repeats` - 1.
#define TEST_EACH(name, repeats)                                                                             \
    static const TTest *name;                                                                                \
    __attribute__((constructor)) static void register_##name(void)                                           \
    {                                                                                                        \
        test_register(__FILE__, name, (int)(repeats));                                                       \
    }                                                                                                        \
    START_TEST(name)

#define TEST(name) TEST_EACH(name, 1)

// Check's own assertions write to a file even when they pass, which is too slow for inner loops.
#define require(condition, ...)                                                                              \
    do {                                                                                                     \
        if (!(condition))                                                                                    \
            ck_abort_msg(__VA_ARGS__);                                                                       \
    } while (0)

#define assert_ok(call)                                                                                      \
    do {                                                                                                     \
        const struct error *unexpected_ = (call);                                                            \
        require(!unexpected_, "%s failed: %s", #call, unexpected_->message);                                 \
    } while (0)

#define assert_contains(string, part)                                                                        \
    do {                                                                                                     \
        const char *whole_ = (string);                                                                       \
        require(whole_ &&strstr(whole_, part), "'%s' lacks '%s'", whole_ ? whole_ : "(null)", part);         \
    } while (0)

// `part` is what the message must mention.
#define assert_fails(call, expected_code, part)                                                              \
    do {                                                                                                     \
        struct error *failure_ = (call);                                                                     \
        require(failure_, "%s succeeded", #call);                                                            \
        require(failure_->code == (expected_code), "%s failed with %s: %s", #call,                           \
                error_code_name(failure_->code), failure_->message);                                         \
        assert_contains(failure_->message, part);                                                            \
        error_destroy(failure_);                                                                             \
    } while (0)

// Counts what a parser made of damaged input. A test that sees only one outcome has not reached far.
struct verdicts {
    unsigned accepted;
    unsigned refused;
};

// Consumes `error`, which may only be about bad data. Returns whether there was none.
static inline bool count_verdict(struct verdicts *verdicts, struct error *error)
{
    bool is_accepted = !error;
    require(is_accepted || error->code == ERROR_BAD_DATA, "not refused as bad data: %s", error->message);
    error_destroy(error);
    ++*(is_accepted ? &verdicts->accepted : &verdicts->refused);
    return is_accepted;
}

#define assert_both_verdicts(verdicts)                                                                       \
    require((verdicts).accepted >= 20 && (verdicts).refused >= 20, "%u accepted, %u refused",                \
            (verdicts).accepted, (verdicts).refused)
