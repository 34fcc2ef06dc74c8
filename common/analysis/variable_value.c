#include "analysis/variable_value.h"

#include "analysis/value_text.h"
#include "contracts/method_debug_info.h"
#include "contracts/reader.h"

#include <stdio.h>

struct error *variable_frame_open(struct variable_frame *frame)
{
    if (frame->frame->is_active)
        TRY(frame_is_in_epilog(frame->runtime, frame->frame->code, &frame->is_in_epilog));
    return body_variable_homes(frame->runtime, &frame->frame->code->body, &frame->homes);
}

void variable_frame_deinit(struct variable_frame *frame)
{
    vector_deinit(&frame->homes);
}

static const struct variable_home *find_home(const struct variable_frame *frame, uint32_t number)
{
    uint32_t offset = frame->frame->code->body.offset;
    vector_foreach (home, &frame->homes) {
        if (home->number == number && offset >= home->start && offset < home->end)
            return home;
    }
    return NULL;
}

// Vector registers are not followed through calls, so only a thread's newest frame has any.
static struct error *read_vector(const struct variable_frame *frame, uint32_t which,
                                 struct variable_value *value)
{
    const struct cpu *cpu = frame->runtime->cpu;
    if (which >= cpu->vector_count)
        return NULL;
    snprintf(value->in_register, sizeof value->in_register, "%s%u", cpu->vector_prefix, which);
    if (!frame->os_id)
        return NULL;
    TRY(target_register(frame->runtime->target, frame->os_id, value->in_register, &value->bits));
    value->has_bits = true;
    return NULL;
}

// Gives the register's contents, or the address on the stack.
static struct error *locate(const struct variable_frame *frame, const struct variable_home *home,
                            struct variable_value *value)
{
    const struct cpu *cpu = frame->runtime->cpu;
    if (home->kind == HOME_VECTOR)
        return read_vector(frame, home->which, value);
    if (home->kind == HOME_SPLIT || home->which >= cpu->pc)
        return NULL;
    if (home->kind == HOME_REGISTER)
        snprintf(value->in_register, sizeof value->in_register, "%s", register_name(cpu, home->which));
    if (!register_is_known(frame->registers, home->which))
        return NULL;
    uint64_t contents = frame->registers->values[home->which];
    value->has_bits = home->kind == HOME_REGISTER;
    if (value->has_bits)
        value->bits = contents;
    else
        value->address = contents + (uint64_t)(int64_t)home->offset;
    return NULL;
}

struct error *variable_read(const struct variable_frame *frame, const struct variable *variable,
                            struct variable_value *value)
{
    const struct variable_home *home = frame->is_in_epilog ? NULL : find_home(frame, variable->number);
    *value = (struct variable_value){home ? VALUE_UNAVAILABLE : VALUE_OPTIMIZED_AWAY};
    if (variable->is_out_of_scope)
        value->state = VALUE_OUT_OF_SCOPE;
    if (!home || variable->is_out_of_scope)
        return NULL;
    TRY(locate(frame, home, value));
    if (!value->has_bits && !value->address)
        return NULL;
    // arm64 passes a large struct by its address, and the JIT does not say which of the two a register holds.
    if (frame->runtime->cpu == &cpu_arm64 && variable->is_parameter &&
        variable->storage == ELEMENT_VALUE_TYPE && home->kind == HOME_REGISTER && !home->is_indirect) {
        value->has_bits = false;
        return NULL;
    }
    READER(in, frame->runtime);
    if (home->is_indirect)
        *value = (struct variable_value){
            VALUE_UNAVAILABLE, .address = value->has_bits ? value->bits : read_pointer(&in, value->address)};
    size_t size = primitive_size(variable->storage, pointer_size(&in));
    size = size ? size : pointer_size(&in);
    if (!value->has_bits && variable->storage != ELEMENT_VALUE_TYPE)
        value->bits = read_uint(&in, value->address, size);
    TRY(reader_finish(&in));
    value->has_bits |= variable->storage != ELEMENT_VALUE_TYPE;
    value->bits &= UINT64_MAX >> 8 * (sizeof value->bits - size);
    value->state = VALUE_KNOWN;
    return NULL;
}
