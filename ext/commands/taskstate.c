#include "base/cleanup.h"
#include "commands/address.h"
#include "commands/object_operand.h"
#include "hang/core_library.h"
#include "hang/task_state.h"

enum { OPTION_VALUE };

static struct error *read_task(struct invocation *call, struct value *task, uint64_t *flags)
{
    struct object_operand operand;
    bool is_task = false;
    int64_t number = 0;
    TRY(object_operand_read(call, &operand));
    *task = operand.value;
    TRY(value_is_a(operand.runtime, task, TASK_TYPE, &is_task));
    if (!is_task)
        return error_new(ERROR_NOT_FOUND, "%s is %s%s, not a Task. dumpasync -tasks lists those",
                         call->operands.items[0], task->kind == VALUE_NULL ? "" : "a ",
                         task->kind == VALUE_NULL ? "null" : task->type->name);
    TRY(value_integer_field(operand.runtime, task, "m_stateFlags", &number));
    *flags = (uint32_t)number;
    return NULL;
}

static struct error *run_taskstate(struct invocation *call)
{
    const char *given = call->option_values[OPTION_VALUE];
    struct value task = {0};
    uint64_t flags = 0;
    if ((given != NULL) == (call->operands.count != 0))
        return error_new(ERROR_USAGE, "give either a Task, or -v and the value of its m_stateFlags");
    TRY(given ? number_parse(given, "a value of m_stateFlags", &flags) : read_task(call, &task, &flags));
    if (flags > UINT32_MAX)
        return error_new(ERROR_USAGE, "m_stateFlags has 32 bits, and %s has more. Give an address without -v",
                         given);
    out_address_or_null(call->out, "address", NULL, task.object);
    out_string(call->out, "type", NULL, task.type ? task.type->name : NULL);
    out_number(call->out, "flags", NULL, flags);
    out_string(call->out, "status", NULL, task_status_name((uint32_t)flags));
    out_line(call->out, "%s", task_status_name((uint32_t)flags));
    return NULL;
}

const struct command taskstate_command = {
    .name = "taskstate",
    .spelling = "TaskState",
    .alias = "tks",
    .operands = "[OBJECT]",
    .max_operands = 1,
    .summary = "Show the status of a Task",
    .description = "Gives what Task.Status would. OBJECT is as for dumpobj.",
    .options = {[OPTION_VALUE] = {"value", "a value of m_stateFlags, in place of a Task", "v", "N"}},
    .examples = {"taskstate 7f12a4c01040", "taskstate -v 73728"},
    .run = run_taskstate,
};
