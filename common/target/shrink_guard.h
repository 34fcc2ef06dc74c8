// Touching a mapped page that its file no longer has raises SIGBUS, which would end somebody's debugger.
// For a guarded range the page becomes zeros instead, and that is counted: whatever was read meanwhile must
// be thrown away. Any other SIGBUS goes to the handler that was there before.
#pragma once

#include "base/cursor.h"
#include "base/error.h"

struct shrink_guard;

// `mapped` is a whole read-only mapping. Returns NULL without memory.
struct shrink_guard *shrink_guard_create(struct span mapped);

// Call it before the range is unmapped.
void shrink_guard_destroy(struct shrink_guard *guard);

bool shrink_guard_has_tripped(const struct shrink_guard *guard);

// How often any guard has tripped.
unsigned shrink_guard_trips(void);
