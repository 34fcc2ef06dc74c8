// The RangeSectionMap of the ExecutionManager contract: which range of code holds an address.
#pragma once

#include "contracts/runtime.h"

enum section_kind {
    SECTION_NONE,
    SECTION_CODE_HEAP,
    SECTION_INTERPRETER_HEAP,
    SECTION_STUBS,
    SECTION_READY_TO_RUN,
};

struct range_section {
    uint64_t address;
    enum section_kind kind;
    bool collectible;
    uint64_t start;
    uint64_t end;
    uint64_t jit_manager;
    uint64_t heap_node; // for a heap
    uint64_t module;    // for a ReadyToRun image
};

typedef VECTOR(struct range_section) range_section_list;

// Gives SECTION_NONE for an address in no range.
MUST_CHECK struct error *range_section_find(struct runtime *runtime, uint64_t address,
                                            struct range_section *section);

// Lists each section once. Where memory is missing, the list has all that could be read.
MUST_CHECK struct error *range_sections_list(struct runtime *runtime, range_section_list *sections);
