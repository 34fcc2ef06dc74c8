// A method's GC info, formats 4 and 5: where its references are at each place in its code.
#pragma once

#include "base/cursor.h"
#include "base/vector.h"
#include "target/registers.h"

// Enough bytes for gc_info_code_length. A short method's whole GC info can be shorter.
enum { GC_INFO_LENGTH_BYTES = 6 };

// Offsets and lengths of code are recorded in these.
static inline uint32_t gc_info_code_unit(const struct cpu *cpu)
{
    return cpu == &cpu_arm64 ? sizeof(uint32_t) : 1;
}

// The bytes of code in the method, funclets and cold part included.
MUST_CHECK struct error *gc_info_code_length(const struct cpu *cpu, struct span info, uint32_t *length);

// Where a reference is. The first three are numbered as in the format.
struct gc_slot {
    enum gc_slot_base { SLOT_FROM_CALLER_SP, SLOT_FROM_SP, SLOT_FROM_FRAME_REGISTER, SLOT_IN_REGISTER } base;
    int32_t offset; // or the register
    bool is_interior;
    bool is_pinned;
    bool is_untracked; // live in all of the method
};

typedef VECTOR(struct gc_slot) gc_slot_list;

struct gc_query {
    unsigned format;
    uint32_t offset; // of the pc, or of a return address
    bool is_aborted; // an exception was raised there, so that the call, if any, will not return
};

// Zero-initialise it, and release `slots`.
struct gc_liveness {
    gc_slot_list slots;
    bool
        is_described; // if not, only untracked slots are known. Unoptimised code has no others at most calls.
    bool is_cut_short; // after a failure: more bytes may help
    bool has_frame_register;
    uint8_t frame_register;
    // What tells shared generic code its instantiation, unless `this` does.
    enum { CONTEXT_NONE, CONTEXT_METHOD_TABLE, CONTEXT_METHOD_DESC } context;
    struct gc_slot context_slot;
};

// Nothing records the size of a GC info, so `info` can go on past its end.
MUST_CHECK struct error *gc_info_liveness(const struct cpu *cpu, struct span info, struct gc_query query,
                                          struct gc_liveness *liveness);
