// The roots of one managed frame, which depend on the frames that are newer.
#pragma once

#include "analysis/root_sink.h"
#include "analysis/stack_walk.h"

// What the newer frames of a thread have shown. Zero-initialise it.
struct frame_scan {
    struct root_sink sink;
    stack_range_list unwound;       // see thread_unwound_ranges
    bool is_unwinding_unknown;      // so that any frame may be dead
    struct map handlers;            // their bodies, by frame pointer
    uint64_t places[MAX_REGISTERS]; // where the registers are saved, or zero
    uint32_t doubtful_registers;    // a bit for each that the runtime's code may have changed without telling
    uint64_t loose_arguments;       // where stack arguments begin that nothing has described, or zero
    bool is_in_helper; // the next frame is in a call during which the JIT may know that no GC starts
    bool has_guessed_registers;
};

void frame_scan_deinit(struct frame_scan *scan);

// `cause` is that of the transition that led to the frame, if any. Fails only on a fatal error.
MUST_CHECK struct error *frame_roots_add(struct frame_scan *scan, const struct stack_frame *frame,
                                         const struct registers *registers, enum transition_cause cause);
