// The runtime describes arm64 frames with Windows' .xdata records on every system. A record has a code for
// each instruction of the prologue and of every epilogue. They become rules that hold at each instruction.
#pragma once

#include "image/frame_rule.h"

// The first code of a later part of a function, which begins with the whole frame in place.
enum { XDATA_END_OF_PART = 0xe5 };

struct xdata_header {
    uint32_t function_size;
    uint32_t size; // of the record, without its personality routine
    uint32_t scopes_offset;
    uint32_t codes_offset;
    uint32_t scope_count;
    bool has_last_epilog; // there are no scopes, but one epilogue at the function's end
    uint32_t last_epilog_index;
    uint32_t version;
};

// From a record's first two words. Every record has as many.
struct xdata_header xdata_header_parse(uint32_t first, uint32_t second);

// The rule between the prologue and the epilogues, which make no calls: so right for every frame but the
// newest.
MUST_CHECK struct error *xdata_body_rule(struct span info, struct frame_rule *rule);

// Adds a row for offset zero and wherever the rule changes, for the prologue and the epilogues in the window.
MUST_CHECK struct error *xdata_rows(struct span info, const struct code_window *code, unwind_row_list *rows);
