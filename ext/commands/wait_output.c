#include "commands/wait_output.h"

#include "analysis/display_name.h"
#include "base/cleanup.h"
#include "base/hash.h"
#include "commands/frame_output.h"
#include "commands/heap_output.h"
#include "contracts/object.h"

#include <inttypes.h>

enum { MAX_NAMED = 6 };

static const struct {
    const char *name;
    const char *phrase; // before the type of the object
    const char *alone;  // where no object is known
} kinds[WAIT_KIND_COUNT] = {
    [WAIT_MONITOR] = {"monitor", "the monitor of ", "a monitor"},
    [WAIT_LOCK] = {"lock", "", "a Lock"},
    [WAIT_READ_LOCK] = {"read-lock", "read access to ", "read access"},
    [WAIT_UPGRADEABLE_LOCK] = {"upgradeable-lock", "upgradeable access to ", "upgradeable access"},
    [WAIT_WRITE_LOCK] = {"write-lock", "write access to ", "write access"},
    [WAIT_JOIN] = {"join", "the end of ", "the end of a thread"},
    [WAIT_CLASS_CONSTRUCTOR] = {"class-constructor", "the class constructor of ", "a class constructor"},
    [WAIT_RUNTIME_LOCK] = {"runtime-lock", "", "the compilation of a method, or the loading of an assembly"},
    [WAIT_MONITOR_WAIT] = {"monitor-wait", "a pulse of ", "a pulse"},
    [WAIT_SEMAPHORE] = {"semaphore", "", "a SemaphoreSlim"},
    [WAIT_EVENT] = {"event", "", "a ManualResetEventSlim"},
    [WAIT_COUNTDOWN] = {"countdown", "", "a CountdownEvent"},
    [WAIT_BARRIER] = {"barrier", "", "a Barrier"},
    [WAIT_COLLECTION] = {"collection", "", "a BlockingCollection"},
    [WAIT_TASK] = {"task", "", "tasks"},
    [WAIT_HANDLE] = {"handle", "", "wait handles"},
    [WAIT_SLEEP] = {"sleep", "", "the end of a sleep"},
    [WAIT_NATIVE] = {"native", "", "a native call"},
};

struct error *wait_view_open(struct invocation *call, struct wait_view *view)
{
    TRY(all_threads_read(call, &view->threads));
    view->has_all_threads = writer_is_complete(call->out);
    TRY(heap_warn_if_collecting(view->threads.runtime, call->out));
    return wait_graph_read(view->threads.runtime, &view->threads.managed, &view->graph);
}

void wait_view_deinit(struct wait_view *view)
{
    wait_graph_deinit(&view->graph);
    all_threads_deinit(&view->threads);
}

struct error *wait_view_put_gaps(const struct wait_view *view)
{
    vector_foreach (gap, &view->graph.gaps)
        TRY(out_tolerate(view->threads.out, error_copy(*gap)));
    return NULL;
}

struct error *waiter_name_append(const struct wait_view *view, const struct waiter *waiter, struct text *text)
{
    const char *name;
    TRY(thread_name(&view->threads, waiter->thread, &name));
    text_printf(text, "0x%" PRIx64, waiter->thread->os_id);
    if (name)
        text_printf(text, " \"%s\"", name);
    return NULL;
}

static struct error *find_type(const struct wait_view *view, const struct waiter *waiter, const char **type)
{
    struct method_table table = {waiter->method_table};
    struct error *error =
        waiter->object ? object_method_table(view->graph.runtime, waiter->object, &table) : NULL;
    *type = NULL;
    if (!error && table.address)
        error = type_display_name(view->graph.runtime, table.address, type);
    return out_tolerate(view->threads.out, error);
}

struct error *waiter_subject_append(const struct wait_view *view, const struct waiter *waiter,
                                    struct text *text)
{
    const char *type;
    TRY(find_type(view, waiter, &type));
    text_append(text, type ? kinds[waiter->kind].phrase : kinds[waiter->kind].alone);
    text_append(text, type ? type : "");
    if (waiter->object)
        text_printf(text, " %" PRIx64, waiter->object);
    return NULL;
}

static struct error *put_subject(const struct wait_view *view, const struct waiter *waiter)
{
    const char *type;
    TRY(find_type(view, waiter, &type));
    out_string(view->threads.out, "kind", NULL, kinds[waiter->kind].name);
    out_address_or_null(view->threads.out, "object", NULL, waiter->object);
    out_string(view->threads.out, "type", NULL, type);
    return NULL;
}

static const struct stack_frame *shown_frame(const struct waiter *waiter)
{
    for (size_t i = 0; !waiter->site && i < waiter->stack.frames.count; i++) {
        if (frame_is_managed(&waiter->stack.frames.items[i]))
            return &waiter->stack.frames.items[i];
    }
    return waiter->site;
}

// `method`, `file` and `line`; in text, the same at the end of `line`.
static struct error *put_site(const struct wait_view *view, const struct waiter *waiter, struct text *line)
{
    struct frame_view site = {0};
    if (shown_frame(waiter))
        TRY(frame_view_open(view->graph.runtime, view->threads.out, shown_frame(waiter), &site));
    out_string(view->threads.out, "method", NULL, site.method);
    source_place_put(view->threads.out, &site.place);
    text_append(line, site.method ? site.method : "native code");
    if (site.place.file)
        text_printf(line, " [%s @ %u]", site.place.file, site.place.line);
    return NULL;
}

static struct error *put_owners(const struct wait_view *view, const struct waiter *waiter, struct text *line)
{
    struct writer *out = view->threads.out;
    out_begin_array(out, "owners");
    vector_foreach (blocker, &waiter->blockers) {
        const struct managed_thread *thread = blocker->waiter ? blocker->waiter->thread : NULL;
        uint64_t os_id = thread ? thread->os_id : blocker->owner.os_id;
        uint32_t id = thread ? thread->id : blocker->owner.id;
        out_begin_object(out, NULL);
        out_number_or_null(out, "os_id", os_id);
        out_number_or_null(out, "id", id);
        out_bool(out, "has_ended", NULL, !thread);
        out_end(out);
        if (blocker != waiter->blockers.items)
            text_append(line, " and ");
        else
            text_append(line, waiter->kind == WAIT_JOIN ? ", which is "
                              : blocker->is_ahead       ? ", behind "
                                                        : ", held by ");
        if (thread)
            TRY(waiter_name_append(view, blocker->waiter, line));
        else if (id)
            text_printf(line, "a thread that has ended (managed id %u)", id);
        else
            text_printf(line, "a thread that has ended (0x%" PRIx64 ")", os_id);
    }
    out_end(out);
    return NULL;
}

static struct error *put_wait(const struct wait_view *view, const struct waiter *waiter, struct text *line)
{
    struct writer *out = view->threads.out;
    if (!waiter->kind) {
        out_null(out, "wait");
        text_append(line, "is running");
        return NULL;
    }
    out_begin_object(out, "wait");
    TRY(put_subject(view, waiter));
    if (waiter->time)
        out_bool(out, "timed", NULL, waiter->time == TIME_LIMITED);
    else
        out_null(out, "timed");
    text_append(line, "waits for ");
    TRY(waiter_subject_append(view, waiter, line));
    TRY(put_owners(view, waiter, line));
    text_append(line,
                waiter->time == TIME_LIMITED && waiter->kind != WAIT_SLEEP ? ", with a time limit" : "");
    out_end(out);
    return NULL;
}

static bool is_blocked_by(const struct waiter *waiter, const struct waiter *owner)
{
    vector_foreach (blocker, &waiter->blockers) {
        if (blocker->waiter == owner && !blocker->is_ahead)
            return true;
    }
    return false;
}

// Of all that it holds, only what others wait for is known without a walk of the heap.
static struct error *put_holds(const struct wait_view *view, const struct waiter *owner)
{
    struct writer *out = view->threads.out;
    CLEANUP(map_deinit) struct map shown = {0};
    out_begin_array(out, "holds");
    vector_foreach (waiter, &view->graph.waiters) {
        if (waiter->kind == WAIT_JOIN || !is_blocked_by(waiter, owner) ||
            map_get(&shown, waiter_subject(waiter)))
            continue;
        TRY(map_put(&shown, waiter_subject(waiter), &shown));
        // The kind of access that others want says nothing of the kind that it has.
        struct waiter held = *waiter;
        held.kind = held.kind >= WAIT_READ_LOCK && held.kind <= WAIT_WRITE_LOCK ? WAIT_LOCK : held.kind;
        CLEANUP(text_deinit) struct text subject = {0};
        out_begin_object(out, NULL);
        TRY(put_subject(view, &held));
        out_end(out);
        TRY(waiter_subject_append(view, &held, &subject));
        out_line(out, "      holds %s", text_string(&subject));
    }
    out_end(out);
    return NULL;
}

struct error *waiter_put(const struct wait_view *view, const struct waiter *waiter, bool is_quiet)
{
    struct writer *out = view->threads.out;
    if (is_quiet && !out->json)
        return NULL;
    CLEANUP(text_deinit) struct text line = {0};
    out_begin_object(out, NULL);
    TRY(thread_put_identity(&view->threads, waiter->thread->os_id, waiter->thread, &line));
    out_line(out, "  Thread %s, managed id %u", text_string(&line), waiter->thread->id);
    line.length = 0;
    TRY(put_site(view, waiter, &line));
    out_line(out, "      at %s", text_string(&line));
    TRY(put_holds(view, waiter));
    line.length = 0;
    TRY(put_wait(view, waiter, &line));
    out_line(out, "      %s", text_string(&line));
    out_end(out);
    return text_error(&line);
}

void waiters_put_ids(struct writer *out, const char *key, const waiter_list *waiters)
{
    out_begin_array(out, key);
    vector_foreach (waiter, waiters)
        out_number(out, NULL, NULL, (*waiter)->thread->os_id);
    out_end(out);
}

struct site_group {
    uint64_t order; // larger groups first, and then by their first threads
    waiter_list waiters;
};

typedef VECTOR(struct site_group) site_group_list;

static void site_groups_deinit(site_group_list *groups)
{
    vector_foreach (group, groups)
        vector_deinit(&group->waiters);
    vector_deinit(groups);
}

// A method can be compiled several times, so its lines are compared where it has any.
static struct error *site_key(const struct wait_view *view, const struct waiter *waiter, uint64_t *key)
{
    struct frame_view site = {0};
    if (shown_frame(waiter))
        TRY(frame_view_open(view->graph.runtime, view->threads.out, shown_frame(waiter), &site));
    *key = hash_number(hash_number(hash_number(0, waiter->kind), site.method_desc),
                       site.place.file ? site.place.line : site.offset);
    return NULL;
}

static struct error *group_by_site(const struct wait_view *view, const waiter_list *waiters,
                                   site_group_list *groups)
{
    CLEANUP(vector_deinit) address_list keys = {0};
    vector_foreach (waiter, waiters) {
        uint64_t key;
        size_t index = 0;
        TRY(site_key(view, *waiter, &key));
        while (index < keys.count && keys.items[index] != key)
            index++;
        if (index == keys.count) {
            TRY(vector_push(groups, (struct site_group){(uint64_t)UINT32_MAX << 32 | index}));
            TRY(vector_push(&keys, key));
        }
        groups->items[index].order -= (uint64_t)1 << 32;
        TRY(vector_push(&groups->items[index].waiters, *waiter));
    }
    vector_sort(groups);
    return NULL;
}

static struct error *put_group(const struct wait_view *view, const waiter_list *waiters)
{
    struct writer *out = view->threads.out;
    const struct waiter *first = waiters->items[0];
    CLEANUP(text_deinit) struct text line = {0};
    out_begin_object(out, NULL);
    out_number(out, "count", NULL, waiters->count);
    TRY(put_site(view, first, &line));
    waiters_put_ids(out, "threads", waiters);
    out_end(out);
    out_line(out, "  %5zu at %s", waiters->count, text_string(&line));
    for (size_t i = 0; i < MIN(waiters->count, MAX_NAMED) && !out->json; i++) {
        line.length = 0;
        TRY(waiter_name_append(view, waiters->items[i], &line));
        text_append_char(&line, ' ');
        TRY(put_wait(view, waiters->items[i], &line));
        out_line(out, "           %s", text_string(&line));
    }
    if (waiters->count > MAX_NAMED)
        out_line(out, "           ... and %zu more", waiters->count - MAX_NAMED);
    return text_error(&line);
}

struct error *waiters_put_by_site(const struct wait_view *view, const char *key, const waiter_list *waiters)
{
    CLEANUP(site_groups_deinit) site_group_list groups = {0};
    TRY(group_by_site(view, waiters, &groups));
    out_begin_array(view->threads.out, key);
    vector_foreach (group, &groups)
        TRY(put_group(view, &group->waiters));
    out_end(view->threads.out);
    return NULL;
}
