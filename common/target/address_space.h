// What is mapped where in a process, and which compiled code lay there when. Ranges never overlap: a newer
// one replaces or splits what it covers. Look-ups are logarithmic.
#pragma once

#include "target/mapping.h"

enum placement {
    PLACED_USER,
    PLACED_KERNEL,
    UNPLACED, // known by its file alone, with no address
};

struct tracked_mapping {
    uint64_t start;
    uint64_t end;
    enum placement placement;
    const char *path;     // "" for anonymous memory
    uint64_t offset;      // of `start` in the file
    uint64_t load_bias;   // what the loader added to an ELF image's own addresses
    const char *build_id; // "" where unknown
    uint64_t inode;
    bool is_executable;
    uint64_t label; // whatever the caller knows it by
};

// Times are those of any one clock.
struct tracked_code {
    uint64_t start;
    uint64_t end;
    uint64_t born;
    uint64_t died;   // UINT64_MAX while it lives
    uint64_t method; // whatever the caller knows it by
};

struct address_space;

// Returns NULL without memory.
struct address_space *address_space_create(void);
void address_space_destroy(struct address_space *space);

// Copies the strings, which may be NULL. An empty range changes nothing. An unplaced mapping replaces the
// one of the same path and build id. What is left of a file's mapping keeps the right offset.
MUST_CHECK struct error *address_space_map(struct address_space *space,
                                           const struct tracked_mapping *mapping);
MUST_CHECK struct error *address_space_unmap(struct address_space *space, uint64_t start, uint64_t end);

// Returns NULL for an unmapped address. The result lasts until the next change.
const struct tracked_mapping *address_space_find(const struct address_space *space, uint64_t address);

// The first mapping that ends after `address`, or NULL.
const struct tracked_mapping *address_space_next(const struct address_space *space, uint64_t address);

// The unplaced mappings in the order of their arrival, and NULL after the last.
const struct tracked_mapping *address_space_unplaced(const struct address_space *space, size_t index);

// Living code that it overlaps dies at its birth. `died` is ignored. Code may be added in any order of
// time; of two born at once, the later call wins. Mapping and unmapping leave code alone.
MUST_CHECK struct error *address_space_add_code(struct address_space *space, const struct tracked_code *code);

// Returns NULL if no code was there at that time. The result lasts until the next change.
const struct tracked_code *address_space_code_at(const struct address_space *space, uint64_t address,
                                                 uint64_t time);

// Ends the life of the code that is there at that time, if any is.
void address_space_end_code(struct address_space *space, uint64_t address, uint64_t time);
