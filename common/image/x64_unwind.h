// The runtime describes x64 frames with Windows' UNWIND_INFO on every system. That covers prologues
// alone; epilogues are found in the code. Both become rules that hold at each instruction.
#pragma once

#include "image/frame_rule.h"

enum { UNWIND_HEADER_SIZE = 4, UNWIND_FLAG_CHAINED = 0x20, MAX_PROLOG_STEPS = 40 };

extern const struct frame_rule frameless_rule;

struct prolog {
    bool is_chained; // it is a cold part, and the entry of its hot part follows the codes
    uint32_t size;   // of the header and the codes
    uint32_t step_count;
    struct prolog_step {
        enum { STEP_PUSH, STEP_ALLOCATE, STEP_SET_FRAME_POINTER, STEP_SAVE } kind;
        uint8_t end; // the offset after its instruction
        uint8_t which;
        uint32_t amount;
    } steps[MAX_PROLOG_STEPS]; // in the order that they run
};

// The bytes that prolog_parse needs, from the first UNWIND_HEADER_SIZE of them.
size_t prolog_size(const uint8_t *header);
MUST_CHECK struct error *prolog_parse(struct span info, struct prolog *prolog);

// For code that begins with the whole frame in place.
void prolog_mark_done(struct prolog *prolog);

// The rule anywhere but in an epilogue, which makes no calls: so right for every frame but the newest.
struct frame_rule prolog_rule_at(const struct prolog *prolog, uint32_t offset);

// Adds a row for offset zero and wherever the rule changes, for epilogues that lie wholly in the window.
MUST_CHECK struct error *unwind_rows_of_function(const struct prolog *prolog, const struct code_window *code,
                                                 unwind_row_list *rows);

// Whether the bytes end with a call instruction, as those before any return address do.
enum { MAX_CALL_SIZE = 7 };
bool code_ends_with_call(const uint8_t code[MAX_CALL_SIZE]);
