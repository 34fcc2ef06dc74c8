// The records of a method's profile, in the two binary forms that the runtime has for them.
#pragma once

#include "base/arena.h"
#include "base/cursor.h"
#include "base/vector.h"

enum pgo_storage { STORAGE_NONE, STORAGE_U32, STORAGE_U64, STORAGE_TYPE, STORAGE_METHOD, STORAGE_COUNT };

// Later runtimes may add others, which can still be copied, since a kind also gives its storage.
enum pgo_role {
    ROLE_BLOCK = 1,
    ROLE_HANDLE_COUNT = 2,
    ROLE_HANDLE_TABLE = 3,
    ROLE_EDGE = 6,          // `other` is its target
    ROLE_LIKELY_HANDLE = 7, // the low byte of `other` is a percentage
    ROLE_VALUE_COUNT = 8,
    ROLE_VALUE_TABLE = 9,
};

enum { PGO_STORAGE_MASK = 0xf, PGO_ALIGNMENT_MASK = 0x30, PGO_ROLE_SHIFT = 6 };

// No method comes near these.
enum { MAX_PGO_RECORD_VALUES = 1 << 10, MAX_PGO_METHOD_VALUES = 1 << 22 };

struct pgo_record {
    uint32_t kind;
    uint32_t il_offset;
    uint32_t count;
    uint32_t other;
    uint64_t *values;
};

typedef VECTOR(struct pgo_record) pgo_record_list;

static inline enum pgo_storage pgo_storage(const struct pgo_record *record)
{
    return record->kind & PGO_STORAGE_MASK;
}

static inline enum pgo_role pgo_role(const struct pgo_record *record)
{
    return record->kind >> PGO_ROLE_SHIFT;
}

static inline bool pgo_holds_handles(const struct pgo_record *record)
{
    return pgo_storage(record) == STORAGE_TYPE || pgo_storage(record) == STORAGE_METHOD;
}

// In a process, the schema comes first and the values follow it. This adds records without values, and
// gives the number of bytes that those take.
MUST_CHECK struct error *pgo_schema_parse(struct span schema, struct data_model model,
                                          pgo_record_list *records, size_t *values_size);
MUST_CHECK struct error *pgo_values_parse(struct span values, struct data_model model, struct arena *arena,
                                          pgo_record_list *records);

// In a ReadyToRun image, each record is followed by its values. `bytes` may go on past the last.
MUST_CHECK struct error *pgo_packed_parse(struct span bytes, struct arena *arena, pgo_record_list *records);
