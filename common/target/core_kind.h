// Who wrote a core, and how much it meant to store. A core records neither, so both come from its shape.
#pragma once

#include "target/core_layout.h"
#include "target/core_notes.h"

enum dump_writer core_writer(const struct core_layout *layout, const struct core_notes *notes);
enum dump_scope core_scope(const struct core_layout *layout, const struct core_notes *notes);

// The names that JSON gives them.
const char *dump_writer_name(enum dump_writer writer);
const char *dump_scope_name(enum dump_scope scope);
