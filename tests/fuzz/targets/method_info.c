// What the JIT records of a body: its IL map, the homes of its variables, and its GC info.
#include "image/debug_info.h"
#include "image/gc_info.h"
#include "input.h"

enum { OFFSETS_VISITED = 8, FIRST_GC_FORMAT = 4 };

static struct span part_of(struct span bytes, struct debug_info_part part)
{
    struct cursor in = {.bytes = bytes};
    cursor_seek(&in, part.offset);
    return cursor_bytes(&in, MIN(part.size, input_rest(&in).size));
}

static void visit_debug_info(const struct cpu *cpu, struct span bytes, enum debug_info_format format)
{
    struct debug_info_parts parts;
    CLEANUP(vector_deinit) il_bound_list bounds = {0};
    CLEANUP(vector_deinit) variable_home_list homes = {0};
    if (!accepted(debug_info_parse_header((struct span){bytes.data, MIN(bytes.size, MAX_DEBUG_HEADER_SIZE)},
                                          format, &parts)))
        return;
    accepted(debug_info_parse_bounds(part_of(bytes, parts.bounds), format, &bounds));
    for (size_t i = 1; i < bounds.count; i++)
        promise(bounds.items[i - 1].native_offset < bounds.items[i].native_offset);
    accepted(debug_info_parse_variables(cpu, part_of(bytes, parts.variables), format, &homes));
}

static void visit_gc_info(const struct cpu *cpu, struct cursor *input, bool is_newer)
{
    struct gc_query query = {.format = FIRST_GC_FORMAT + is_newer, .offset = cursor_u16(input)};
    struct span info = input_rest(input);
    uint32_t length = 0;
    accepted(gc_info_code_length(cpu, info, &length));
    struct gc_liveness liveness = {0};
    for (unsigned i = 0; i < OFFSETS_VISITED; i++) {
        query.is_aborted = i % 4 == 3;
        if (accepted(gc_info_liveness(cpu, info, query, &liveness))) {
            vector_foreach (slot, &liveness.slots)
                promise(slot->base != SLOT_FROM_FRAME_REGISTER || liveness.has_frame_register);
        }
        query.offset = (uint32_t)((query.offset + 1 + length / OFFSETS_VISITED) % (length + 2ULL));
    }
    vector_deinit(&liveness.slots);
}

void fuzz_one_input(struct cursor *input)
{
    uint8_t kind = cursor_u8(input);
    uint8_t flavour = cursor_u8(input);
    bool is_newer = flavour & 1;
    const struct cpu *cpu = flavour & 2 ? &cpu_arm64 : &cpu_x64;
    if (kind == 'D')
        visit_debug_info(cpu, input_rest(input), is_newer ? DEBUG_INFO_NET11 : DEBUG_INFO_NET10);
    else
        visit_gc_info(cpu, input, is_newer);
}
