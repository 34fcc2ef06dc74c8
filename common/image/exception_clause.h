// The exception clauses of IL (ECMA-335 II.25.4.5). Those of compiled code have the same parts and flags.
#pragma once

#include "base/cursor.h"
#include "base/vector.h"

enum clause_kind { CLAUSE_CATCH, CLAUSE_FILTER, CLAUSE_FINALLY, CLAUSE_FAULT };

struct code_range {
    uint32_t start;
    uint32_t end; // just past it
};

struct exception_clause {
    enum clause_kind kind;
    uint32_t flags;
    struct code_range guarded;
    struct code_range handler;
    uint32_t filter_start; // for CLAUSE_FILTER
    uint32_t type_token;   // for CLAUSE_CATCH, unless compiled code has a handle
    uint64_t type_handle;
};

typedef VECTOR(struct exception_clause) clause_list;

// "catch", "filter", "finally" or "fault".
const char *clause_kind_name(enum clause_kind kind);

// Adds a clause whose flags and ranges are set, if it fits in `code_size` bytes. `detail` is its type's
// token or its filter's offset, as the flags say.
MUST_CHECK struct error *clause_list_add(clause_list *clauses, struct exception_clause clause,
                                         uint32_t detail, uint64_t code_size);

// The sections that follow a method's IL begin with this.
enum { IL_SECTION_HEADER_SIZE = 4, IL_SECTION_ALIGNMENT = 4 };

struct il_section {
    uint32_t size; // with the header
    bool has_clauses;
    bool is_fat;
    bool is_last;
};

struct il_section il_section_parse(const uint8_t header[IL_SECTION_HEADER_SIZE]);

// `contents` is what follows the header. On failure the list keeps the clauses before the fault.
MUST_CHECK struct error *il_clauses_parse(struct span contents, bool is_fat, uint32_t code_size,
                                          clause_list *clauses);
