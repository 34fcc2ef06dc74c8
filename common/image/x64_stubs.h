// The runtime's hand-written code whose unwind info is missing or wrong. It is known by its bytes.
#pragma once

#include "image/x64_unwind.h"

// Stubs have no frame, but may push a word or two before they jump on. Adds a row for offset zero and
// wherever the rule changes.
MUST_CHECK struct error *unwind_rows_of_stubs(struct span code, unwind_row_list *rows);

enum { TRAMPOLINE_REACH = 48 };

// Adds a row for each return address inside one of libcoreclr's trampolines.
MUST_CHECK struct error *unwind_rows_of_trampolines(struct span code, unwind_row_list *rows);
