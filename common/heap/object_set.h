// Some of the heap's objects: those whose nodes have a mark, or those without.
#pragma once

#include "heap/object_index.h"

struct object_set {
    const struct object_index *index;
    const uint32_t *marks;
    bool is_complement; // which has the free space too
};

static inline bool object_set_has_node(const struct object_set *set, uint32_t node)
{
    return (node && set->marks[node]) != set->is_complement;
}

static inline bool object_set_has(const struct object_set *set, uint64_t address)
{
    return object_set_has_node(set, object_index_node(set->index, address));
}
