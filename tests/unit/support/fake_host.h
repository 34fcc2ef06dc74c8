// A front end that runs commands on the fake runtime and keeps what they print.
#pragma once

#include "execute.h"
#include "support/test.h"

#include <jansson.h>

// It lasts until the next command.
struct answer {
    struct outcome outcome;
    struct text output;
    struct text warnings;
    json_t *json;   // NULL for the text form
    unsigned polls; // for an interrupt
};

// Each command has a session of its own. The first checks that the output is one line of JSON.
PRINTF_LIKE(1) struct answer *run_json(const char *format, ...);
struct answer *run_text(const char *line);

// Makes the user interrupt later commands at their `poll`th poll.
void host_interrupt_at(unsigned poll);
void host_release(void);

// An element of one of the answer's arrays, which must have `count` of them.
json_t *answer_item(const struct answer *answer, const char *key, size_t index, size_t count);

// These fail the test unless the value has the type that the interface promises.
const char *string_at(const json_t *object, const char *key);
uint64_t number_at(const json_t *object, const char *key);
uint64_t address_at(const json_t *object, const char *key);

#define assert_null_at(object, key) ck_assert(json_is_null(json_object_get(object, key)))

// These check the status, `complete`, `warnings` and `error` together.
void assert_complete(struct answer *answer);
void assert_partial(struct answer *answer, const char *part_of_warning);
void assert_failed(struct answer *answer, enum status status, const char *code, const char *part_of_message);
