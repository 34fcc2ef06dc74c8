#include "analysis/root_sink.h"
#include "base/cleanup.h"
#include "commands/address.h"
#include "commands/heap_output.h"
#include "commands/method_output.h"
#include "commands/thread_output.h"
#include "contracts/feature_checks.h"

#include <inttypes.h>
#include <stdio.h>

enum { OPTION_ALL, OPTION_ROOTS, OPTION_VERIFY };

struct listing {
    struct heap_view view;
    struct all_threads threads;
    const char *const *options;
    bool has_range;
    struct stack_range range;
    // Where the objects begin, in the ranges that interior pointers lead into.
    struct map starts_by_range;
    VECTOR(address_list *) all_starts;
    struct arena lists;
};

static void listing_deinit(struct listing *listing)
{
    heap_view_deinit(&listing->view);
    all_threads_deinit(&listing->threads);
    vector_foreach (starts, &listing->all_starts)
        vector_deinit(*starts);
    vector_deinit(&listing->all_starts);
    map_deinit(&listing->starts_by_range);
    arena_deinit(&listing->lists);
}

// A type that cannot be read mostly shows that no object begins there, but a mini dump lacks real ones too.
static struct error *note_if_absent(const struct listing *listing, uint64_t address)
{
    struct target *target = listing->view.runtime->target;
    uint8_t byte;
    CLEANUP(error_cleanup) struct error *absent = target_read(target, address, &byte, sizeof byte);
    if (absent && error_is_fatal(absent))
        return TAKE(absent);
    if (!absent && target_about(target)->scope != SCOPE_MINI)
        return NULL;
    return out_tolerate(listing->view.out,
                        error_new(ERROR_UNREADABLE, "objects whose memory is missing are left out"));
}

// Leaves the type NULL if no object begins there.
static struct error *find_object(const struct listing *listing, uint64_t address, struct heap_object *object)
{
    *object = (struct heap_object){address};
    const struct heap_range *range = gc_heap_range_of(listing->view.heap, address);
    if (!range || address % OBJECT_WORD)
        return NULL;
    CLEANUP(error_cleanup) struct error *error = heap_object_read(listing->view.runtime, address, object);
    if (error || object->type->is_free || object->size > range->end - address + OBJECT_WORD)
        object->type = NULL;
    if (error && error->code == ERROR_UNREADABLE)
        return note_if_absent(listing, address);
    return error_unless_fatal(TAKE(error));
}

static struct error *add_starts(void *context, unsigned walker, const struct heap_range *range,
                                const struct heap_object *objects, size_t count)
{
    (void)walker;
    (void)range;
    address_list *starts = context;
    for (size_t i = 0; i < count; i++)
        TRY(vector_push(starts, objects[i].address));
    return NULL;
}

// Each range is walked once, however many pointers lead into it.
static struct error *starts_in(struct listing *listing, const struct heap_range *range,
                               const address_list **starts)
{
    struct heap_view *view = &listing->view;
    *starts = map_get(&listing->starts_by_range, range->start);
    if (*starts)
        return NULL;
    address_list *found = arena_alloc(&listing->lists, sizeof *found);
    TRY(found ? vector_push(&listing->all_starts, found) : error_no_memory());
    TRY(heap_walk(view->runtime, view->heap,
                  &(struct heap_visitor){add_starts, found, false, range->start, range->end}, &view->report));
    *starts = found;
    return map_put(&listing->starts_by_range, range->start, found);
}

static struct error *find_holder(struct listing *listing, uint64_t pointer, struct heap_object *object)
{
    *object = (struct heap_object){0};
    const struct heap_range *range = gc_heap_range_of(listing->view.heap, pointer);
    const address_list *starts;
    if (!range)
        return NULL;
    TRY(starts_in(listing, range, &starts));
    const uint64_t *start = vector_floor(starts, pointer);
    if (start)
        TRY(find_object(listing, *start, object));
    if (!object->type || pointer >= object_end(object))
        *object = (struct heap_object){0};
    return NULL;
}

static struct error *check_reference(void *context, uint64_t offset, uint64_t reference)
{
    struct heap_object object;
    TRY(find_object(context, reference, &object));
    return object.type ? NULL : error_new(ERROR_BAD_DATA, "a wrong reference at offset %" PRIu64, offset);
}

// With -verify, takes the type from an object that has a wrong reference.
static struct error *verify(struct listing *listing, struct heap_object *object)
{
    if (!object->type || !listing->options[OPTION_VERIFY])
        return NULL;
    struct error *error = object_references(listing->view.runtime, object, check_reference, listing);
    if (error)
        object->type = NULL;
    return error_unless_fatal(error);
}

static struct error *put_root(const struct listing *listing, const struct stack_root *root, struct text *note)
{
    struct writer *out = listing->view.out;
    struct method_view method = {0};
    if (root->method_desc)
        TRY(method_view_open(listing->view.runtime, out, root->method_desc, &method));
    out_begin_object(out, "root");
    out_string(out, "method", NULL, method.name);
    out_string(out, "holder", NULL, root->holder);
    out_address_or_null(out, "ip", NULL, root->ip);
    out_address_or_null(out, "sp", NULL, root->sp);
    out_bool(out, "interior", NULL, root->is_interior);
    out_bool(out, "pinned", NULL, root->is_pinned);
    out_bool(out, "conservative", NULL, root->is_conservative);
    out_end(out);
    text_printf(note, "  [%s%s%sroot of %s]", root->is_conservative ? "possible " : "",
                root->is_pinned ? "pinned " : "",
                root->is_interior && !root->is_conservative ? "interior " : "",
                root->method_desc ? method.name : root->holder);
    return NULL;
}

// `root` is NULL for a `place` that is none.
static struct error *put_row(const struct listing *listing, const struct stack_root *place,
                             const struct heap_object *object, const struct stack_root *root)
{
    struct writer *out = listing->view.out;
    const char *name = NULL;
    CLEANUP(text_deinit) struct text note = {0};
    if (object->type)
        TRY(heap_view_type_name(&listing->view, object->type, &name));
    out_begin_object(out, NULL);
    out_address_or_null(out, "slot", NULL, place->slot);
    out_string(out, "register", NULL, place->register_name);
    out_address(out, "value", NULL, place->value);
    out_address_or_null(out, "object", NULL, object->type ? object->address : 0);
    out_string(out, "type", NULL, name);
    if (root)
        TRY(put_root(listing, root, &note));
    else
        out_null(out, "root");
    out_end(out);
    char slot[ADDRESS_WIDTH + 1] = "-";
    if (place->slot)
        snprintf(slot, sizeof slot, "%016" PRIx64, place->slot);
    out_line(out, "%16s %016" PRIx64 " %s%s",
             !place->slot && place->register_name ? place->register_name : slot,
             object->type ? object->address : place->value, name ? name : "<no object>", text_string(&note));
    TRY(text_error(&note));
    return out_stream(out);
}

static struct error *put_roots(struct listing *listing, const stack_root_list *roots)
{
    vector_foreach (root, roots) {
        uint64_t place = root->slot ? root->slot : root->sp;
        if (listing->has_range && (place < listing->range.start || place >= listing->range.end))
            continue;
        struct heap_object object;
        TRY(root->is_interior ? find_holder(listing, root->value, &object)
                              : find_object(listing, root->value, &object));
        // The JIT can put an object on the stack.
        bool is_on_stack =
            root->value - root->sp < UINT32_MAX && !gc_heap_range_of(listing->view.heap, root->value);
        if (!object.type && !root->is_interior && !is_on_stack) {
            TRY(out_tolerate(listing->view.out,
                             error_new(ERROR_BAD_DATA,
                                       "the root 0x%" PRIx64 " is no object, or cannot be read",
                                       root->value)));
            TRY(put_row(listing, root, &object, root));
        }
        TRY(verify(listing, &object));
        if (object.type)
            TRY(put_row(listing, root, &object, root));
    }
    return NULL;
}

// Registers have keys of their own, since a root in one is the thread's only while nothing has saved it.
static uint64_t key_of(const struct stack_root *root)
{
    return root->slot ? root->slot : (uint64_t)(uintptr_t)root->register_name | 1ULL << 63;
}

static struct error *index_roots(const stack_root_list *roots, struct map *index)
{
    vector_foreach (root, roots) {
        const struct stack_root *known = map_get(index, key_of(root));
        if (!known || (known->is_conservative && !root->is_conservative))
            TRY(map_put(index, key_of(root), root));
    }
    return NULL;
}

// Whatever looks like a reference, in the registers and between the stack pointer and the stack's base.
static struct error *gather_words(struct listing *listing, const struct managed_thread *thread,
                                  stack_root_list *words)
{
    struct root_sink sink = {listing->view.runtime, thread, listing->view.heap, listing->range, words};
    struct registers registers = {0};
    TRY(target_registers(sink.runtime->target, thread->os_id, &registers));
    if (!listing->has_range)
        TRY(thread_stack_bounds(sink.runtime, thread, &sink.bounds));
    uint64_t start = listing->has_range ? listing->range.start : registers.values[sink.runtime->cpu->sp];
    struct error *fatal = sink_guess_registers(&sink, &registers);
    if (!fatal)
        fatal = sink_guess_words(&sink, start, sink.bounds.end);
    if (!fatal)
        return sink.failure;
    error_cleanup(&sink.failure);
    return fatal;
}

static struct error *put_words(struct listing *listing, const struct managed_thread *thread,
                               const stack_root_list *roots)
{
    CLEANUP(vector_deinit) stack_root_list words = {0};
    CLEANUP(map_deinit) struct map index = {0};
    TRY(out_tolerate(listing->view.out,
                     error_context(gather_words(listing, thread, &words),
                                   "a part of the stack of thread 0x%" PRIx64 " is left out",
                                   thread->os_id)));
    TRY(index_roots(roots, &index));
    vector_foreach (word, &words) {
        struct heap_object object;
        TRY(find_object(listing, word->value, &object));
        TRY(verify(listing, &object));
        const struct stack_root *root = map_get(&index, key_of(word));
        if (object.type)
            TRY(put_row(listing, word, &object, root && root->value == word->value ? root : NULL));
    }
    return NULL;
}

static struct error *put_thread(struct listing *listing, const struct managed_thread *thread)
{
    struct writer *out = listing->view.out;
    CLEANUP(vector_deinit) stack_root_list roots = {0};
    TRY(out_tolerate(out, stack_roots_list(listing->view.runtime, thread, &roots)));
    out_begin_object(out, NULL);
    TRY(thread_put_heading(&listing->threads, thread->os_id, thread));
    out_heading(out, "%16s %16s Name", "SP/REG", "Object");
    out_begin_array(out, "objects");
    TRY(listing->options[OPTION_ROOTS] ? put_roots(listing, &roots) : put_words(listing, thread, &roots));
    out_end(out);
    out_end(out);
    return NULL;
}

static struct error *parse_range(struct invocation *call, struct listing *listing)
{
    listing->has_range = call->operands.count;
    if (!listing->has_range)
        return NULL;
    if (call->operands.count != 2 || call->option_values[OPTION_ALL])
        return error_new(ERROR_USAGE, "a range takes two addresses, and is for one thread");
    uint64_t ends[2];
    for (size_t i = 0; i < COUNT_OF(ends); i++)
        TRY(address_parse(call->session, call->operands.items[i], &ends[i]));
    listing->range = (struct stack_range){MIN(ends[0], ends[1]), MAX(ends[0], ends[1])};
    return NULL;
}

static struct error *run_dumpstackobjects(struct invocation *call)
{
    CLEANUP(listing_deinit) struct listing listing = {.options = call->option_values};
    TRY(parse_range(call, &listing));
    TRY(heap_view_open(call, &listing.view));
    TRY(feature_require(listing.view.runtime, FEATURE_STACK_ROOTS));
    TRY(all_threads_read(call, &listing.threads));
    uint64_t current = 0;
    if (!listing.options[OPTION_ALL]) {
        TRY(session_current_thread(call->session, &current));
        if (!managed_thread_find(&listing.threads.managed, current))
            return error_new(ERROR_NOT_FOUND,
                             "thread 0x%" PRIx64 " is not a managed thread. -all shows those that are",
                             current);
    }
    out_begin_array(call->out, "threads");
    vector_foreach (thread, &listing.threads.managed) {
        if (thread->os_id && (!current || thread->os_id == current))
            TRY(put_thread(&listing, thread));
    }
    out_end(call->out);
    return heap_view_put_skipped(&listing.view);
}

const struct command dumpstackobjects_command = {
    .name = "dumpstackobjects",
    .spelling = "DumpStackObjects",
    .alias = "dso",
    .operands = "[START END]",
    .max_operands = 2,
    .summary = "List the objects on the current thread's stack, and tell which are roots",
    .description = "A row is a register or a word of the stack that holds an object's address.\n"
                   "Most are stale copies. Those that the GC counts are marked as roots, with their\n"
                   "methods. Where a thread was stopped at a place that the GC has no record for, a\n"
                   "root is only possible. START and END replace the bounds of the stack.",
    .options =
        {
            [OPTION_ALL] = {"all", "every managed thread"},
            [OPTION_ROOTS] = {"roots", "only the roots, with pointers into objects too"},
            [OPTION_VERIFY] = {"verify", "only objects whose own references are sound"},
        },
    .examples = {"dso", "dso -roots -all"},
    .run = run_dumpstackobjects,
};
