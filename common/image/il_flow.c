#include "image/il_flow.h"

#include "base/cleanup.h"
#include "image/il_instruction.h"

enum { BEGINS_BLOCK = 0x1, IS_ENTRY = 0x2, BEGINS_TRY = 0x4 };

struct step {
    struct il_instruction instruction;
    enum block_exit exit;
    uint32_t target_count;
    bool falls_through;
};

static struct error *damaged(void)
{
    return error_new(ERROR_BAD_DATA, "a method's IL leads out of its instructions");
}

static struct error *read_step(struct span code, uint32_t offset, struct step *step)
{
    static const struct {
        const char *name;
        enum block_exit exit;
    } enders[] = {
        {"br.s", EXIT_FLOWS_ON},          {"br", EXIT_FLOWS_ON},    {"leave.s", EXIT_FLOWS_ON},
        {"leave", EXIT_FLOWS_ON},         {"ret", EXIT_RETURNS},    {"jmp", EXIT_RETURNS},
        {"throw", EXIT_THROWS},           {"rethrow", EXIT_THROWS}, {"endfinally", EXIT_ENDS_HANDLER},
        {"endfilter", EXIT_ENDS_HANDLER},
    };
    *step = (struct step){.falls_through = true};
    const struct il_instruction *instruction = &step->instruction;
    TRY(il_instruction_decode(code, offset, &step->instruction));
    bool is_branch = instruction->kind == OPERAND_BRANCH || instruction->kind == OPERAND_SHORT_BRANCH;
    step->target_count = instruction->kind == OPERAND_SWITCH ? instruction->target_count : is_branch;
    for (size_t i = 0; i < COUNT_OF(enders); i++) {
        if (instruction->name[0] == enders[i].name[0] && strcmp(instruction->name, enders[i].name) == 0) {
            step->exit = enders[i].exit;
            step->falls_through = false;
        }
    }
    // The JIT takes a jump to the next instruction for no instruction at all.
    if (is_branch && !step->falls_through && instruction->name[0] == 'b' &&
        il_instruction_target(instruction, 0) == instruction->end) {
        step->target_count = 0;
        step->falls_through = true;
    }
    return NULL;
}

// `marks` has a byte for each offset, and one for the end.
static struct error *mark_blocks(struct span code, const clause_list *clauses, uint8_t *marks)
{
    marks[0] = BEGINS_BLOCK | IS_ENTRY;
    vector_foreach (clause, clauses) {
        uint32_t filter = clause->kind == CLAUSE_FILTER ? clause->filter_start : clause->handler.start;
        if (MAX(MAX(clause->guarded.start, clause->guarded.end), filter) > code.size ||
            MAX(clause->handler.start, clause->handler.end) > code.size)
            return damaged();
        marks[clause->guarded.start] |= BEGINS_BLOCK | BEGINS_TRY;
        marks[clause->guarded.end] |= BEGINS_BLOCK;
        marks[clause->handler.start] |= BEGINS_BLOCK | IS_ENTRY;
        marks[clause->handler.end] |= BEGINS_BLOCK;
        marks[filter] |= BEGINS_BLOCK | IS_ENTRY;
    }
    struct step step;
    for (uint32_t offset = 0; offset < code.size; offset = step.instruction.end) {
        TRY(read_step(code, offset, &step));
        for (uint32_t i = 0; i < step.target_count; i++) {
            uint32_t target = il_instruction_target(&step.instruction, i);
            if (target >= code.size)
                return damaged();
            marks[target] |= BEGINS_BLOCK;
        }
        if (step.target_count || !step.falls_through)
            marks[step.instruction.end] |= BEGINS_BLOCK;
    }
    return NULL;
}

// Until all blocks are known, edges lead to offsets.
static struct error *add_edges(const struct step *last, struct il_flow *flow, struct flow_block *block)
{
    block->first_edge = (uint32_t)flow->edges.count;
    for (uint32_t i = 0; i < last->target_count + last->falls_through; i++) {
        uint32_t target = i < last->target_count ? il_instruction_target(&last->instruction, i) : block->end;
        uint32_t rank = last->instruction.kind == OPERAND_SWITCH ? i : last->target_count - i;
        TRY(vector_push(&flow->edges, (struct flow_edge){target, (uint32_t)flow->blocks.count, rank, 1}));
    }
    size_t count = flow->edges.count - block->first_edge;
    if (!count)
        return NULL;
    struct flow_edge *edges = flow->edges.items + block->first_edge;
    sort_by_key(edges, count, sizeof *edges);
    for (size_t i = 0; i < count; i++) {
        struct flow_edge *kept = &edges[MAX(block->edge_count, 1) - 1];
        if (!i || edges[i].to != kept->to) {
            edges[block->edge_count++] = edges[i];
        } else {
            kept->rank = MIN(kept->rank, edges[i].rank);
            kept->cases++;
        }
    }
    flow->edges.count = block->first_edge + block->edge_count;
    return NULL;
}

struct error *il_flow_build(struct span code, const clause_list *clauses, struct il_flow *flow)
{
    CLEANUP(free_pointer) uint8_t *marks = calloc(code.size + 1, 1);
    if (!marks)
        return error_no_memory();
    TRY(mark_blocks(code, clauses, marks));
    for (uint32_t offset = 0; offset < code.size;) {
        struct flow_block block = {
            .start = offset, .is_entry = marks[offset] & IS_ENTRY, .begins_try = marks[offset] & BEGINS_TRY};
        struct step last;
        do {
            TRY(read_step(code, offset, &last));
            offset = last.instruction.end;
        } while (offset < code.size && !marks[offset]);
        block.end = offset;
        block.exit = last.exit;
        TRY(add_edges(&last, flow, &block));
        TRY(vector_push(&flow->blocks, block));
    }
    vector_foreach (edge, &flow->edges) {
        const struct flow_block *target = vector_floor(&flow->blocks, edge->to);
        if (!target || target->start != edge->to)
            return damaged();
        edge->to = (uint64_t)(target - flow->blocks.items);
        flow->blocks.items[edge->to].references += edge->cases;
    }
    return NULL;
}

void il_flow_deinit(struct il_flow *flow)
{
    vector_deinit(&flow->blocks);
    vector_deinit(&flow->edges);
}
