// Where instrumented code keeps its counts. Each loader allocator and each dynamic method can have a manager,
// with a list of its methods' profiles. All managers are on one list.
#pragma once

#include "contracts/runtime.h"
#include "image/pgo_schema.h"

struct pgo_header {
    uint64_t address;
    uint64_t method_desc;
    uint32_t code_hash;
    uint32_t method_hash;
    uint32_t il_size;
    uint32_t schema_size;
};

typedef VECTOR(struct pgo_header) pgo_header_list;

// In the order in which the runtime writes them. On failure the list keeps all that could be read.
MUST_CHECK struct error *pgo_headers_list(struct runtime *runtime, pgo_header_list *headers);

// Types and methods are given by their addresses. The values are in the arena.
MUST_CHECK struct error *pgo_header_records(struct runtime *runtime, const struct pgo_header *header,
                                            struct arena *arena, pgo_record_list *records);

MUST_CHECK struct error *pgo_managers_check(struct runtime *runtime);
