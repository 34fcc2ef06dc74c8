#include "jit/trace_record.h"

#include "analysis/method_name.h"
#include "analysis/source_lines.h"
#include "analysis/stack_walk.h"
#include "base/cleanup.h"
#include "base/first_error.h"
#include "contracts/ecma_metadata.h"

static struct error *note(struct trace_record *record, struct error *error)
{
    return first_error_keep(&record->problem, error);
}

struct error *trace_record_name(struct runtime *runtime, const struct compilation *compilation,
                                struct trace_record *record)
{
    return note(record, method_name(runtime, &compilation->method, &record->method));
}

static struct error *describe_function(struct runtime *runtime, const struct method_desc *method,
                                       struct trace_record *record)
{
    CLEANUP(text_deinit) struct text name = {0};
    TRY(method_simple_name(runtime, method, &name));
    const char *kept = arena_string(&record->storage, text_string(&name));
    if (!kept || name.failed)
        return error_no_memory();
    record->name = kept;
    if (method->method_class == METHOD_DYNAMIC) {
        record->type.name = method->is_il_stub ? "ILStubClass" : "DynamicClass";
        return module_name(runtime, method->table.module, &record->type.module);
    }
    struct type_list arguments;
    TRY(traced_type_read(runtime, method->table.address, &record->storage, &record->type));
    TRY(method_instantiation(runtime, method, &arguments));
    return traced_types_read(runtime, arguments, &record->storage, &record->arguments);
}

static struct error *read_call_site(struct runtime *runtime, const struct code_block *body,
                                    struct call_site *site)
{
    struct method_desc method;
    struct source_place place;
    TRY(method_desc_read(runtime, body->method_desc, &method));
    TRY(method_name(runtime, &method, &site->method));
    TRY(module_name(runtime, method.table.module, &site->module));
    TRY(source_place_find(runtime, body, &place));
    site->file = place.file;
    site->line = place.line;
    return NULL;
}

static struct error *add_call_site(struct runtime *runtime, const struct frame_code *code,
                                   struct trace_record *record)
{
    const struct call_site *known = map_get(&runtime->caches[CACHE_CALL_SITES], code->address);
    if (known)
        return vector_push(&record->stack, *known);
    struct call_site site = {.method = "<unknown>"};
    struct error *error = read_call_site(runtime, &code->body, &site);
    TRY(error ? note(record, error)
              : runtime_remember(runtime, CACHE_CALL_SITES, code->address, &site, sizeof site, &known));
    return vector_push(&record->stack, site);
}

static struct error *describe_stack(struct runtime *runtime, const struct managed_thread *thread,
                                    struct trace_record *record)
{
    CLEANUP(stack_deinit) struct stack stack = {0};
    TRY(stack_walk(runtime, thread->os_id, thread, 0, &stack));
    record->is_cut = stack.failure;
    TRY(note(record, TAKE(stack.failure)));
    vector_foreach (frame, &stack.frames) {
        if (!frame_is_managed(frame))
            continue;
        if (record->stack.count == MAX_TRACED_FRAMES) {
            record->is_cut = true;
            break;
        }
        TRY(add_call_site(runtime, frame->code, record));
    }
    return NULL;
}

struct error *trace_record_describe(struct runtime *runtime, const struct compilation *compilation,
                                    struct trace_record *record)
{
    record->os_id = compilation->thread.os_id;
    record->tier = tier_name(compilation->tier);
    record->il_size = compilation->il_size;
    record->native_size = (uint64_t)compilation->body.size + compilation->body.cold_size;
    record->start = compilation->body.start;
    record->name = record->method;
    record->type = (struct traced_type){.name = "<unknown>", .name_space = ""};
    TRY(note(record, describe_function(runtime, &compilation->method, record)));
    TRY(describe_stack(runtime, &compilation->thread, record));
    // A thread's first method has no caller either, but is a first version.
    record->is_background = compilation->version && !record->stack.count && !record->is_cut;
    return NULL;
}

void trace_record_deinit(struct trace_record *record)
{
    vector_deinit(&record->stack);
    error_destroy(record->problem);
    arena_deinit(&record->storage);
    *record = (struct trace_record){0};
}
