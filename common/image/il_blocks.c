#include "image/il_blocks.h"

#include <stdlib.h>

static int compare_blocks(const void *left_block, const void *right_block)
{
    const struct il_block *left = left_block;
    const struct il_block *right = right_block;
    if (left->range.start != right->range.start)
        return left->range.start < right->range.start ? -1 : 1;
    if (left->range.end != right->range.end)
        return left->range.end > right->range.end ? -1 : 1;
    return (int)right->part - (int)left->part;
}

static struct error *add_parts(const clause_list *clauses, size_t index, il_block_list *blocks)
{
    const struct exception_clause *clause = &clauses->items[index];
    TRY(vector_push(blocks, (struct il_block){clause->guarded, CLAUSE_PART_TRY, index}));
    if (clause->kind == CLAUSE_FILTER) {
        struct code_range filter = {clause->filter_start, clause->handler.start};
        TRY(vector_push(blocks, (struct il_block){filter, CLAUSE_PART_FILTER, index}));
    }
    return vector_push(blocks, (struct il_block){clause->handler, CLAUSE_PART_HANDLER, index});
}

static bool is_same_try(const struct il_block *left, const struct il_block *right)
{
    return left->part == CLAUSE_PART_TRY && compare_blocks(left, right) == 0;
}

struct error *il_blocks_list(const clause_list *clauses, il_block_list *blocks)
{
    for (size_t i = 0; i < clauses->count; i++)
        TRY(add_parts(clauses, i, blocks));
    if (!blocks->count)
        return NULL;
    struct il_block *items = blocks->items;
    qsort(items, blocks->count, sizeof *items, compare_blocks);

    size_t kept = 0;
    for (size_t i = 0; i < blocks->count; i++) {
        struct il_block block = items[i];
        if (kept && is_same_try(&items[kept - 1], &block))
            continue;
        block.parent = kept ? kept - 1 : NO_BLOCK;
        while (block.parent != NO_BLOCK && items[block.parent].range.end <= block.range.start)
            block.parent = items[block.parent].parent;
        const struct il_block *parent = block.parent == NO_BLOCK ? NULL : &items[block.parent];
        if (block.range.start > block.range.end || (parent && block.range.end > parent->range.end)) {
            blocks->count = 0;
            return error_new(ERROR_BAD_DATA, "the blocks of exception clause %zu do not nest", block.clause);
        }
        block.depth = parent ? parent->depth + 1 : 0;
        items[kept++] = block;
    }
    blocks->count = kept;
    return NULL;
}
