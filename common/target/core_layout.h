// Where the parts of an ELF core lie in its file. libelf is not used, because it refuses a file that is cut.
#pragma once

#include "base/cursor.h"
#include "base/vector.h"

enum { MAX_CORE_SEGMENTS = 1 << 22 };

struct core_segment {
    uint64_t start;
    uint64_t end;
    uint64_t offset;    // in the file
    uint64_t promised;  // how many bytes the writer meant to store
    struct span stored; // those that the file has
    uint32_t flags;
    uint32_t alignment;
};

struct core_layout {
    struct data_model model;
    unsigned machine;
    unsigned os_abi;
    bool names_sections;
    bool lacks_headers;  // the file ends among the program headers, so `whole_size` is only a lower bound
    uint64_t whole_size; // of the file, by its headers
    VECTOR(struct core_segment) memory; // sorted and disjoint
    VECTOR(struct core_segment) notes;
};

// `file` may be any beginning of the core that has its file header. Release the result even on failure.
MUST_CHECK struct error *core_layout_parse(struct span file, struct core_layout *layout);
void core_layout_deinit(struct core_layout *layout);

// The stored bytes from `address` to the end of its segment.
struct span core_layout_stored(const struct core_layout *layout, uint64_t address);

// How many bytes of the range the file has.
uint64_t core_layout_count_stored(const struct core_layout *layout, uint64_t start, uint64_t end);

// Whether the writer meant to store all of the range, whatever became of the file later.
bool core_layout_promises(const struct core_layout *layout, uint64_t start, uint64_t end);
