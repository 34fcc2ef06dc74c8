// Divides the runtime's code into areas, each with a digest that changes when its symbols would. This is
// much cheaper than making the symbols, and seeing that nothing at all has changed is cheaper still.
#pragma once

#include "contracts/stubs.h"
#include "symbols/frame_table.h"

struct code_area {
    uint64_t start;
    uint64_t end;
    uint64_t digest;
    struct range_section section; // SECTION_NONE for stubs that the runtime has not registered
    enum stub_kind stubs;
};

// Zero-initialise it. It holds nothing of the runtime, so it can outlast the stop.
struct code_survey {
    VECTOR(struct code_area) areas; // in order, and disjoint
    struct error *gap;              // why some may be missing
    frame_quirk_list quirks;
    struct memory_watch watch;
    struct stop_signal signal;
    uint64_t faulting_code; // where the process has just faulted, or zero
    bool is_fleeting;       // it rests on the state of threads, which is not watched
};

MUST_CHECK struct error *code_survey_take(struct runtime *runtime, struct code_survey *survey);

// Whether a new survey could differ.
MUST_CHECK struct error *code_survey_is_stale(const struct code_survey *survey, struct target *target,
                                              bool *is_stale);

void code_survey_deinit(struct code_survey *survey);

// Whether such stubs push anything, so that their bytes must be read to unwind them.
bool stubs_may_push(enum stub_kind kind);
