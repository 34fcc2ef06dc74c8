#include "il_input.h"

#include "image/il_blocks.h"
#include "image/il_instruction.h"
#include "input.h"

static void decode_all(struct span code)
{
    struct il_instruction instruction = {0};
    while (instruction.end < code.size &&
           accepted(il_instruction_decode(code, instruction.end, &instruction))) {
        promise(instruction.offset < instruction.end && instruction.end <= code.size);
        touch(instruction.operand);
        if (instruction.kind != OPERAND_SWITCH)
            il_instruction_number(&instruction);
        for (uint32_t i = 0; i < instruction.target_count; i++)
            il_instruction_target(&instruction, i);
    }
}

static bool parse_sections(struct cursor *in, struct il_input *il)
{
    for (struct il_section section = {.is_last = !il->header.has_sections}; !section.is_last;) {
        cursor_skip(in, -in->position % IL_SECTION_ALIGNMENT);
        struct span header = cursor_bytes(in, IL_SECTION_HEADER_SIZE);
        if (in->overrun)
            return false;
        section = il_section_parse(header.data);
        struct span contents = cursor_bytes(in, (uint64_t)section.size - IL_SECTION_HEADER_SIZE);
        if (in->overrun ||
            (section.has_clauses &&
             !accepted(il_clauses_parse(contents, section.is_fat, il->header.code_size, &il->clauses))))
            return false;
    }
    return true;
}

bool il_input_parse(struct span bytes, struct il_input *il)
{
    if (!bytes.size ||
        !accepted(il_header_parse((struct span){bytes.data, MIN(bytes.size, il_header_size(bytes.data[0]))},
                                  &il->header)))
        return false;
    struct cursor in = {.bytes = bytes};
    cursor_skip(&in, il->header.size);
    il->code = cursor_bytes(&in, il->header.code_size);
    if (in.overrun)
        return false;
    decode_all(il->code);
    if (!parse_sections(&in, il))
        return false;
    CLEANUP(vector_deinit) il_block_list blocks = {0};
    accepted(il_blocks_list(&il->clauses, &blocks));
    if (!accepted(il_flow_build(il->code, &il->clauses, &il->flow)))
        return false;
    vector_foreach (edge, &il->flow.edges)
        promise(edge->from < il->flow.blocks.count && edge->to < il->flow.blocks.count);
    return true;
}

void il_input_deinit(struct il_input *il)
{
    vector_deinit(&il->clauses);
    il_flow_deinit(&il->flow);
}
