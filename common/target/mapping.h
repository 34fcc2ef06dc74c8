// The address space of a target: what is mapped where.
#pragma once

#include "base/arena.h"
#include "base/vector.h"

#include <string.h>

struct mapping {
    uint64_t start;
    uint64_t end;
    uint64_t offset;      // into the file; zero where the source does not say
    const char *path;     // "" for anonymous memory
    bool is_executable;   // false too where a dump leaves the memory out
    uint64_t inode;       // zero where the source does not say
    bool is_deleted;      // its file was removed or replaced
    bool is_inaccessible; // only reserved; false too where the source does not say
};

struct mapping_list {
    VECTOR(struct mapping) all; // sorted by address once the target has listed them
    struct arena paths;
};

// Under W^X the runtime maps its code from this file. Some sources add " (deleted)", and the templates of
// its stubs have a file whose name begins the same.
#define CODE_FILE "/memfd:doublemapper"

static inline bool path_begins_as_code_file(const char *path)
{
    return strncmp(path, CODE_FILE, strlen(CODE_FILE)) == 0;
}

// Copies the path.
MUST_CHECK struct error *mapping_list_add(struct mapping_list *list, struct mapping mapping);

// Returns NULL for an unmapped address.
const struct mapping *mapping_list_find(const struct mapping_list *list, uint64_t address);

// The mapping of the first page of the same file, at or before one of the list's mappings, or NULL.
const struct mapping *mapping_list_file_start(const struct mapping_list *list, const struct mapping *mapping);

void mapping_list_deinit(struct mapping_list *list);
