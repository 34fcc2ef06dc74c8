#include "pgo/spanning_tree.h"

#include "base/cleanup.h"

struct choice {
    uint64_t turn;
    uint32_t edge;
};

// Of a block's successors, the JIT claims first those that nothing else leads to, and each group backwards.
static uint64_t turn_of(const struct il_flow *flow, const struct flow_edge *edge)
{
    uint64_t is_shared = flow->blocks.items[edge->to].references != 1;
    return is_shared << 32 | (UINT32_MAX - edge->rank);
}

// A block belongs to whichever predecessor is taken from the stack first. Handlers wait below the entry.
struct error *spanning_tree_find(const struct il_flow *flow, bool *in_tree)
{
    CLEANUP(vector_deinit) VECTOR(uint64_t) stack = {0};
    CLEANUP(vector_deinit) VECTOR(struct choice) choices = {0};
    CLEANUP(free_pointer) bool *is_claimed = calloc(flow->blocks.count + 1, sizeof *is_claimed);
    if (!is_claimed)
        return error_no_memory();
    for (size_t i = 1; i <= flow->blocks.count; i++) {
        size_t index = i % flow->blocks.count;
        is_claimed[index] = flow->blocks.items[index].is_entry;
        if (is_claimed[index])
            TRY(vector_push(&stack, index));
    }
    while (stack.count) {
        const struct flow_block *block = &flow->blocks.items[stack.items[--stack.count]];
        choices.count = 0;
        for (uint32_t i = block->first_edge; i < block->first_edge + block->edge_count; i++)
            TRY(vector_push(&choices, (struct choice){turn_of(flow, &flow->edges.items[i]), i}));
        vector_sort(&choices);
        vector_foreach (choice, &choices) {
            uint64_t target = flow->edges.items[choice->edge].to;
            in_tree[choice->edge] = !is_claimed[target];
            if (!is_claimed[target])
                TRY(vector_push(&stack, target));
            is_claimed[target] = true;
        }
    }
    return NULL;
}
