// The assemblies that a single-file app carries at the end of its program.
#pragma once

#include "base/cursor.h"
#include "base/vector.h"

struct bundle_entry {
    struct span stored;
    size_t size; // once it is unpacked
    bool is_compressed;
};

typedef VECTOR(struct bundle_entry) bundle_entry_list;

// Adds nothing if the program has no bundle. The entries point into it.
MUST_CHECK struct error *bundle_list_images(struct span program, bundle_entry_list *entries);

// Gives the first `size` bytes of a compressed entry.
MUST_CHECK struct error *bundle_unpack(const struct bundle_entry *entry, uint8_t *buffer, size_t size);
