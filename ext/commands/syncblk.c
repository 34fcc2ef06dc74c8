#include "analysis/display_name.h"
#include "analysis/type_search.h"
#include "base/cleanup.h"
#include "commands/address.h"
#include "commands/heap_output.h"
#include "commands/wait_output.h"
#include "contracts/object.h"
#include "contracts/object_header.h"

#include <inttypes.h>

enum { OPTION_ALL, OPTION_NO_HEAP };

struct listing {
    struct wait_view waits;
    struct heap_view heap;
    struct writer *out;
    bool shows_all;
    sync_block_list blocks;
    struct map monitor_locks; // the Locks that serve as monitors
};

static void listing_deinit(struct listing *listing)
{
    wait_view_deinit(&listing->waits);
    heap_view_deinit(&listing->heap);
    vector_deinit(&listing->blocks);
    map_deinit(&listing->monitor_locks);
}

static struct error *put_waiters(const struct listing *listing, uint64_t object, enum wait_kind kind,
                                 const char *key, const char *label)
{
    CLEANUP(vector_deinit) waiter_list waiters = {0};
    CLEANUP(text_deinit) struct text names = {0};
    vector_foreach (waiter, &listing->waits.graph.waiters) {
        if (!object || waiter->object != object || waiter->kind != kind)
            continue;
        text_append(&names, waiters.count ? ", " : "");
        TRY(vector_push(&waiters, waiter));
        TRY(waiter_name_append(&listing->waits, waiter, &names));
    }
    waiters_put_ids(listing->out, key, &waiters);
    if (waiters.count)
        out_line(listing->out, "      %s: %s", label, text_string(&names));
    return text_error(&names);
}

// SOS's columns: the runtime's Thread, its OS id, and the debugger's number.
static void put_owner(const struct listing *listing, struct lock_owner owner, struct text *line)
{
    struct writer *out = listing->out;
    if (!lock_is_held(owner)) {
        out_null(out, "owner");
        text_printf(line, "%016x %-10s", 0, "none");
        return;
    }
    const struct managed_thread *found = lock_owner_find(&listing->waits.threads.managed, owner);
    struct managed_thread thread = found ? *found : (struct managed_thread){.id = owner.id};
    const struct numbered_thread *numbered =
        thread_numbers_find(&listing->waits.threads.numbers, thread.os_id);
    out_begin_object(out, "owner");
    out_address_or_null(out, "thread", NULL, thread.address);
    out_number_or_null(out, "os_id", thread.os_id);
    out_number_or_null(out, "id", thread.id);
    out_bool(out, "has_ended", NULL, !thread.own_os_id);
    out_end(out);
    text_printf(line, "%016" PRIx64 " %6" PRIx64 " ", thread.address, thread.os_id);
    if (numbered)
        text_printf(line, "%3" PRIu64, numbered->number);
    else
        text_append(line, "XXX");
}

// `block` is NULL for a thin lock or a Lock.
static struct error *put_lock(const struct listing *listing, const char *kind, const struct sync_block *block,
                              uint64_t object, const struct lock_state *state)
{
    struct writer *out = listing->out;
    struct runtime *runtime = listing->waits.graph.runtime;
    struct method_table table = {0};
    const char *type = NULL;
    if (object)
        TRY(out_tolerate(out, object_method_table(runtime, object, &table)));
    if (table.address)
        TRY(out_tolerate(out, type_display_name(runtime, table.address, &type)));
    uint32_t held = lock_is_held(state->owner) + 2 * state->waiter_count;
    CLEANUP(text_deinit) struct text line = {0};
    if (block)
        text_printf(&line, "%5u %016" PRIx64, block->index, block->address);
    else
        text_printf(&line, "%5s %16s", "-", kind);
    text_printf(&line, " %11u %9u ", held, state->entries);
    out_begin_object(out, NULL);
    out_string(out, "kind", NULL, kind);
    out_number_or_null(out, "index", block ? block->index : 0);
    out_address_or_null(out, "sync_block", NULL, block ? block->address : 0);
    out_number(out, "monitor_held", NULL, held);
    out_number(out, "recursion", NULL, state->entries);
    put_owner(listing, state->owner, &line);
    out_address_or_null(out, "object", NULL, object);
    out_string(out, "type", NULL, type);
    out_line(out, "%s   %016" PRIx64 " %s", text_string(&line), object, type ? type : "Free");
    TRY(put_waiters(listing, object, strcmp(kind, "lock") == 0 ? WAIT_LOCK : WAIT_MONITOR, "waiters",
                    "waiting to enter"));
    TRY(put_waiters(listing, object, WAIT_MONITOR_WAIT, "pulse_waiters", "waiting for a pulse"));
    out_end(out);
    TRY(text_error(&line));
    return out_stream(out);
}

static struct error *put_block(struct listing *listing, const struct sync_block *block)
{
    struct lock_state state;
    if (block->lock)
        TRY(map_put(&listing->monitor_locks, block->lock, listing));
    TRY(monitor_state_read(listing->waits.graph.runtime, block, &state));
    bool is_shown = listing->shows_all || lock_is_held(state.owner) || state.waiter_count;
    return is_shown ? put_lock(listing, "sync-block", block, block->object, &state) : NULL;
}

static struct error *put_heap_locks(struct listing *listing, const struct heap_object *object,
                                    uint64_t lock_type)
{
    struct runtime *runtime = listing->heap.runtime;
    struct thin_lock thin;
    TRY(object_thin_lock(runtime, object->address, &thin));
    if (thin.owner)
        TRY(put_lock(listing, "thin", NULL, object->address,
                     &(struct lock_state){{thin.owner}, thin.recursion + 1}));
    if (object->type->method_table != lock_type || map_get(&listing->monitor_locks, object->address))
        return NULL;
    struct lock_state state;
    TRY(lock_state_read(runtime, object->address, &state));
    return lock_is_held(state.owner) || state.waiter_count
               ? put_lock(listing, "lock", NULL, object->address, &state)
               : NULL;
}

struct heap_search {
    struct listing *listing;
    uint64_t lock_type;
};

static struct error *search_objects(void *context, unsigned walker, const struct heap_range *range,
                                    const struct heap_object *objects, size_t count)
{
    (void)walker;
    (void)range;
    const struct heap_search *search = context;
    for (const struct heap_object *object = objects; object < objects + count; object++) {
        if (!object->type->is_free)
            TRY(out_tolerate(search->listing->out,
                             put_heap_locks(search->listing, object, search->lock_type)));
    }
    return NULL;
}

static struct error *search_heap(struct invocation *call, struct listing *listing)
{
    struct heap_view *view = &listing->heap;
    CLEANUP(vector_deinit) address_list types = {0};
    TRY(heap_view_open(call, view));
    TRY(types_named(view->runtime, "System.Private.CoreLib!System.Threading.Lock", &types));
    struct heap_search search = {listing, types.count ? types.items[0] : 0};
    return heap_walk(view->runtime, view->heap,
                     &(struct heap_visitor){search_objects, &search, false, 0, UINT64_MAX}, &view->report);
}

static struct error *run_syncblk(struct invocation *call)
{
    struct writer *out = call->out;
    CLEANUP(listing_deinit) struct listing listing = {.out = out};
    uint64_t only = 0;
    if (call->operands.count)
        TRY(number_parse(call->operands.items[0], "an index", &only));
    listing.shows_all = call->operands.count || call->option_values[OPTION_ALL];
    TRY(wait_view_open(call, &listing.waits));
    TRY(out_tolerate(out, sync_blocks_list(listing.waits.graph.runtime, &listing.blocks)));
    if (call->operands.count && (!only || only > listing.blocks.count))
        return error_new(ERROR_NOT_FOUND, "the sync blocks have the indexes 1 to %zu", listing.blocks.count);
    out_line(out,
             "Index        SyncBlock MonitorHeld Recursion Owning Thread Info            SyncBlock Owner");
    out_begin_array(out, "locks");
    uint64_t free_count = 0;
    vector_foreach (block, &listing.blocks) {
        free_count += !block->object;
        if (!only || only == block->index)
            TRY(out_tolerate(out, put_block(&listing, block)));
    }
    if (!only && !call->option_values[OPTION_NO_HEAP])
        TRY(out_tolerate(out,
                         error_context(search_heap(call, &listing), "thin locks and Locks are left out")));
    out_end(out);
    out_number(out, "total", NULL, listing.blocks.count);
    out_number(out, "free", NULL, free_count);
    out_line(out, "-----------------------------");
    out_line(out, "Total           %zu", listing.blocks.count);
    out_line(out, "Free            %" PRIu64, free_count);
    if (listing.heap.heap)
        TRY(heap_view_put_skipped(&listing.heap));
    return wait_view_put_gaps(&listing.waits);
}

const struct command syncblk_command = {
    .name = "syncblk",
    .spelling = "SyncBlk",
    .operands = "[INDEX]",
    .max_operands = 1,
    .summary = "List the monitors and Locks that are held, with their owners and waiters",
    .description = "MonitorHeld is 1 for an owner and 2 for each waiter. A monitor that was never\n"
                   "contended is a thin lock, in its object's header. Those, and objects of the type\n"
                   "System.Threading.Lock, are found by a walk of the heap.",
    .options =
        {
            [OPTION_ALL] = {"all", "also the sync blocks that nobody holds"},
            [OPTION_NO_HEAP] = {"noheap", "only sync blocks, without the walk"},
        },
    .examples = {"syncblk", "syncblk -noheap"},
    .run = run_syncblk,
};
