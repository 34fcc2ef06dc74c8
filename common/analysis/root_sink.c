#include "analysis/root_sink.h"

#include "contracts/reader.h"

enum { MAX_SPARE_STACK = 1 << 20 };

struct error *sink_step_over(struct root_sink *sink, struct error *error)
{
    if (!error || sink->failure || error_is_fatal(error))
        return error_unless_fatal(error);
    sink->failure = error;
    return NULL;
}

struct error *sink_add(struct root_sink *sink, struct stack_root root)
{
    if (!root.value || (root.is_conservative && !gc_heap_range_of(sink->heap, root.value)))
        return NULL;
    root.is_interior |= root.is_conservative;
    root.ip = sink->owner.ip;
    root.sp = sink->owner.sp;
    root.method_desc = sink->owner.method_desc;
    root.holder = sink->owner.holder;
    return vector_push(sink->roots, root);
}

struct error *sink_add_all(struct root_sink *sink, const address_list *objects)
{
    vector_foreach (object, objects)
        TRY(sink_add(sink, (struct stack_root){*object}));
    return NULL;
}

struct error *sink_add_word(struct root_sink *sink, struct stack_root root)
{
    READER(in, sink->runtime);
    root.value = read_pointer(&in, root.slot);
    TRY(sink_step_over(sink, reader_finish(&in)));
    return sink_add(sink, root);
}

static struct error *guess_range(struct root_sink *sink, uint64_t start, uint64_t end)
{
    READER(in, sink->runtime);
    for (uint64_t slot = start - start % STACK_WORD; slot < end && !in.error; slot += STACK_WORD)
        TRY(sink_add(sink, (struct stack_root){read_pointer(&in, slot), slot, .is_conservative = true}));
    return sink_step_over(sink, reader_finish(&in));
}

struct error *sink_guess_words(struct root_sink *sink, uint64_t start, uint64_t end)
{
    if (start >= sink->bounds.start && start <= sink->bounds.end)
        return guess_range(sink, start, MIN(end, sink->bounds.end));
    const struct mapping_list *mappings = NULL;
    TRY(sink_step_over(sink, target_mappings(sink->runtime->target, &mappings)));
    const struct mapping *mapping = mappings ? mapping_list_find(mappings, start) : NULL;
    uint64_t limit = MIN(mapping ? mapping->end : start + STACK_WORD, start + MAX_SPARE_STACK);
    return guess_range(sink, start, end >= start ? MIN(end, limit) : limit);
}

struct error *sink_guess_registers(struct root_sink *sink, const struct registers *registers)
{
    const struct cpu *cpu = sink->runtime->cpu;
    for (unsigned which = 0; which < cpu->pc; which++) {
        if (register_is_known(registers, which))
            TRY(sink_add(sink, (struct stack_root){registers->values[which],
                                                   .register_name = register_name(cpu, which),
                                                   .is_conservative = true}));
    }
    return NULL;
}

struct error *sink_guess_newer(struct root_sink *sink, uint64_t end)
{
    const struct cpu *cpu = sink->runtime->cpu;
    struct registers now;
    struct error *error = target_registers(sink->runtime->target, sink->thread->os_id, &now);
    if (error)
        return sink_step_over(sink, error);
    sink->owner =
        (struct stack_root){.ip = now.values[cpu->pc], .sp = now.values[cpu->sp], .holder = "native code"};
    TRY(sink_guess_registers(sink, &now));
    // A dump may begin a stack at the page of its pointer.
    uint64_t sp = now.values[cpu->sp];
    uint8_t byte;
    struct error *absent = target_read(sink->runtime->target, sp - cpu->red_zone, &byte, sizeof byte);
    if (!absent)
        TRY(guess_range(sink, sp - cpu->red_zone, sp));
    TRY(error_unless_fatal(absent));
    return sink_guess_words(sink, sp, end);
}
