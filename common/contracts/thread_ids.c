#include "contracts/thread_ids.h"

#include "contracts/reader.h"
#include "target/procfs.h"

static struct error *ask_the_kernel(struct target *target, struct thread_aliases *aliases)
{
    pid_t process = (pid_t)target_about(target)->pid;
    struct proc_status status;
    if (!proc_read_status(process, &status))
        return proc_gone_error(process);
    aliases->differ = status.is_nested;
    CLEANUP(vector_deinit) thread_list ids = {0};
    if (aliases->differ)
        TRY(proc_list_threads(process, &ids));
    vector_foreach (id, &ids) {
        if (proc_read_status((pid_t)*id, &status))
            TRY(vector_push(&aliases->all, (struct thread_alias){(uint64_t)status.own_id, *id}));
    }
    return NULL;
}

// Two namespaces' ids can overlap, but hardly so that each has the other's id for the main thread.
static bool are_the_same_ids(const managed_thread_list *threads, const thread_list *sorted, uint64_t pid)
{
    bool has_main_thread = false;
    vector_foreach (thread, threads) {
        const uint64_t *id = vector_floor(sorted, thread->own_os_id);
        if (thread->own_os_id && (!id || *id != thread->own_os_id))
            return false;
        has_main_thread |= thread->own_os_id == pid;
    }
    return has_main_thread;
}

// An address that is in a thread's stack, and the target's id of that thread.
struct witness {
    uint64_t address;
    uint64_t id;
};

typedef VECTOR(struct witness) witness_list;

// A signal handler can run on another stack. glibc and musl keep the block that fs_base points to on the
// stack of every thread but the main one.
static struct error *list_witnesses(struct target *target, const thread_list *ids, witness_list *witnesses)
{
    static const char *const names[] = {"sp", "fs_base"};
    vector_foreach (id, ids) {
        for (size_t i = 0; i < COUNT_OF(names); i++) {
            uint64_t address = 0;
            struct error *error = target_register(target, *id, names[i], &address);
            if (!error)
                TRY(vector_push(witnesses, (struct witness){address, *id}));
            TRY(error_unless_fatal(error));
        }
    }
    vector_sort(witnesses);
    return NULL;
}

// Gives zero unless exactly one of the target's threads is on this thread's stack.
static struct error *find_on_stack(struct runtime *runtime, const struct managed_thread *thread,
                                   const witness_list *witnesses, uint64_t *id)
{
    *id = 0;
    READER(in, runtime);
    uint64_t start = read_field(&in, thread->address, Thread_CachedStackLimit);
    uint64_t end = read_field(&in, thread->address, Thread_CachedStackBase);
    if (in.error || !start || start >= end || !witnesses->items)
        return error_unless_fatal(reader_finish(&in));
    const struct witness *last = vector_floor(witnesses, end - 1);
    if (!last || last->address < start)
        return NULL;
    for (size_t i = (size_t)(last - witnesses->items); i-- && witnesses->items[i].address >= start;) {
        if (witnesses->items[i].id != last->id)
            return NULL;
    }
    *id = last->id;
    return NULL;
}

// A thread that ended unnoticed may have left its stack to another.
static void drop_rivals(struct thread_aliases *aliases)
{
    vector_foreach (alias, &aliases->all) {
        uint64_t claimed = alias->id;
        for (struct thread_alias *later = alias + 1;
             claimed && later < aliases->all.items + aliases->all.count; later++) {
            if (later->id == claimed)
                alias->id = later->id = 0;
        }
    }
}

static struct error *prove_by_stacks(struct runtime *runtime, const managed_thread_list *threads,
                                     struct thread_aliases *aliases)
{
    CLEANUP(vector_deinit) thread_list ids = {0};
    TRY(target_threads(runtime->target, &ids));
    vector_sort(&ids);
    if (!ids.count || are_the_same_ids(threads, &ids, target_about(runtime->target)->pid))
        return NULL;
    CLEANUP(vector_deinit) witness_list witnesses = {0};
    TRY(list_witnesses(runtime->target, &ids, &witnesses));
    size_t same = 0;
    vector_foreach (thread, threads) {
        uint64_t id = 0;
        if (thread->own_os_id)
            TRY(find_on_stack(runtime, thread, &witnesses, &id));
        if (id)
            TRY(vector_push(&aliases->all, (struct thread_alias){thread->own_os_id, id}));
        same += id && id == thread->own_os_id;
    }
    // A single odd one is damage, not a namespace.
    aliases->differ = aliases->all.count - same > same;
    if (aliases->differ)
        drop_rivals(aliases);
    return NULL;
}

struct error *thread_ids_translate(struct runtime *runtime, managed_thread_list *threads)
{
    struct thread_aliases *aliases = target_thread_aliases(runtime->target);
    bool is_local = target_about(runtime->target)->is_local;
    if (!aliases->are_known) {
        aliases->all.count = 0;
        aliases->differ = false;
        TRY(is_local ? ask_the_kernel(runtime->target, aliases) : prove_by_stacks(runtime, threads, aliases));
        vector_sort(&aliases->all);
        aliases->are_known = true;
    }
    size_t unmatched = 0;
    vector_foreach (thread, threads) {
        if (!aliases->differ || !thread->own_os_id)
            continue;
        const struct thread_alias *alias = vector_floor(&aliases->all, thread->own_os_id);
        thread->os_id = alias && alias->own_id == thread->own_os_id ? alias->id : 0;
        // The kernel lists all that exist.
        if (is_local && !thread->os_id)
            thread->own_os_id = 0;
        unmatched += thread->own_os_id && !thread->os_id;
    }
    if (!unmatched)
        return NULL;
    return error_new(
        ERROR_NOT_FOUND,
        "the process has a pid namespace of its own, and %zu of its managed threads could not be "
        "matched to the target's by their stacks; they count as not running. Attach on the "
        "process's machine, or take the dump inside its container",
        unmatched);
}
