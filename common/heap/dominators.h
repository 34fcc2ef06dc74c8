// A node dominates another if every path from node 0 to the other leads through it.
#pragma once

#include "heap/digraph.h"

// The nodes that node 0 reaches, each at a place in the tree's preorder: what the node at `place` dominates
// is at the `spans[place]` places from there on. Node 0 has place 0. Zero-initialise it.
struct dominator_tree {
    uint32_t count;
    uint32_t *places; // by node; zero for one that is not reached
    // By place:
    uint32_t *nodes;
    uint32_t *parents;
    uint32_t *spans;
};

MUST_CHECK struct error *dominator_tree_build(struct target *target, const struct digraph *graph,
                                              struct dominator_tree *tree);
void dominator_tree_deinit(struct dominator_tree *tree);
