// The parts of an answer that describe stack frames, shared by the commands that show any.
// What cannot be read becomes a null and a warning, so these fail only on fatal errors.
#pragma once

#include "analysis/source_lines.h"
#include "analysis/stack_walk.h"
#include "output/writer.h"

struct frame_view {
    const char *kind;
    uint64_t method_desc;
    const char *method; // for a transition or a stub, the one that is being called
    const char *module;
    const char *symbol; // of native code, or the name of a transition
    uint64_t offset;    // from the start of the method or symbol, or else of the module
    struct source_place place;
};

MUST_CHECK struct error *frame_view_open(struct runtime *runtime, struct writer *out,
                                         const struct stack_frame *frame, struct frame_view *view);

// For an element of an exception's stack trace. `ip` is within its instruction.
MUST_CHECK struct error *frame_view_open_traced(struct runtime *runtime, struct writer *out, uint64_t ip,
                                                uint64_t method_desc, struct frame_view *view);

struct frame_style {
    bool has_modules;  // in text, as Module!Method + offset
    bool hides_places; // no stack and instruction pointers, for what several threads share
    bool hides_lines;
    bool is_unfolded;
};

// In text, the line above the frames.
void frames_put_heading(struct writer *out);

// Its line of text, or its members in an object that the caller has begun.
MUST_CHECK struct error *frame_put(struct writer *out, const struct stack_frame *frame,
                                   const struct frame_view *view, struct frame_style style);

// Puts the frame at `index`, whole.
typedef struct error *frame_printer(void *context, size_t index);

// Calls `print` for each frame, but in text only once for frames that repeat.
MUST_CHECK struct error *frames_put_folded(struct writer *out, const struct stack_frame *frames, size_t count,
                                           struct frame_style style, frame_printer *print, void *context);

// The array `frames`, folded.
MUST_CHECK struct error *frames_put(struct runtime *runtime, struct writer *out,
                                    const struct stack_frame *frames, size_t count, struct frame_style style);

// `file` and `line`, in JSON alone.
void source_place_put(struct writer *out, const struct source_place *place);

// The stack's own `complete` and `reason`, and a warning if frames are missing.
MUST_CHECK struct error *stack_put_ending(struct writer *out, uint64_t os_id, const struct error *failure);
