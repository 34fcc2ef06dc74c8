// The profiles of many methods, in one form whether they came from a process, an image or a file.
#pragma once

#include "base/map.h"
#include "base/text.h"
#include "image/pgo_schema.h"

enum pgo_source { SOURCE_DYNAMIC, SOURCE_STATIC, SOURCE_FILE, SOURCE_COUNT };

// In a profile's records, a type or a method is one of these, or FIRST_HANDLE plus an index into `handles`.
enum { HANDLE_NULL, HANDLE_UNKNOWN, FIRST_HANDLE };

struct pgo_handle {
    const char *name;
    const char *file_name; // as the runtime's text format has it; NULL in a static profile
    uint64_t address;      // zero unless it came from a process's memory
};

struct pgo_method {
    enum pgo_source source;
    const char *name;
    const char *origin; // the image of a static profile, or the file that first had the method
    uint32_t file_count;
    uint64_t method_desc; // zero where unknown, as are the next two
    uint64_t module;
    uint32_t token;
    const char *instance; // the name without parameters, which tells a token's instantiations apart
    // What the text format needs, and a static profile lacks.
    uint32_t code_hash;
    uint32_t method_hash;
    uint32_t il_size;
    const char *file_name;
    const char *file_signature;
    pgo_record_list records; // in the arena, so it cannot grow
};

// Zero-initialise it.
struct pgo_profile {
    struct arena arena;
    VECTOR(struct pgo_method) methods;
    VECTOR(struct pgo_handle) handles;
    struct map handle_numbers;
};

void pgo_profile_deinit(struct pgo_profile *profile);

// Copies a string, or a list of records whose values are in the arena already, into the arena.
MUST_CHECK struct error *pgo_profile_keep_text(struct pgo_profile *profile, struct text *text,
                                               const char **kept);
MUST_CHECK struct error *pgo_profile_keep_records(struct pgo_profile *profile, const pgo_record_list *records,
                                                  pgo_record_list *kept);

// Each source has its own keys. The number is HANDLE_NULL for a key that has not been added.
uint64_t pgo_profile_find_handle(const struct pgo_profile *profile, uint64_t key);
MUST_CHECK struct error *pgo_profile_add_handle(struct pgo_profile *profile, uint64_t key,
                                                struct pgo_handle handle, uint64_t *number);

// NULL for HANDLE_NULL and HANDLE_UNKNOWN.
const struct pgo_handle *pgo_profile_handle(const struct pgo_profile *profile, uint64_t number);

static inline bool pgo_is_counter(const struct pgo_record *record)
{
    return (pgo_role(record) == ROLE_BLOCK || pgo_role(record) == ROLE_EDGE) && record->count &&
           (pgo_storage(record) == STORAGE_U32 || pgo_storage(record) == STORAGE_U64);
}

static inline uint64_t saturated_sum(uint64_t a, uint64_t b)
{
    return a > UINT64_MAX - b ? UINT64_MAX : a + b;
}

// False without counters, and with a lone edge counter, which the JIT allots but never increments.
bool pgo_has_counts(const pgo_record_list *records);

// The sum of the method's block and edge counters.
uint64_t pgo_counter_total(const struct pgo_method *method);

// Whether `name`, less its generic arguments and parameters, is Namespace.Type.Method as name2ee takes it.
bool pgo_name_matches(const char *name, const char *wanted);
