// The IL at an address: its header, code and exception clauses.
#pragma once

#include "contracts/runtime.h"
#include "image/exception_clause.h"
#include "image/il_header.h"

struct il_body {
    uint64_t address;
    struct il_header header;
    bool zeroes_locals;
    struct span code; // belongs to the runtime
};

MUST_CHECK struct error *il_body_read(struct runtime *runtime, uint64_t address, struct il_body *body);

// On failure the list keeps the clauses before the fault.
MUST_CHECK struct error *il_body_clauses(struct runtime *runtime, const struct il_body *body,
                                         clause_list *clauses);
