#include "loaded_core.h"

#include "base/cleanup.h"
#include "dump_opening.h"
#include "target/procfs.h"

#include <string.h>

enum { PAGE = 4096 };

static void target_cleanup(struct target **target)
{
    target_destroy(*target);
}

// Looks through the anonymous memory of `first` for a page that `second` has otherwise or not at all,
// and sees which of them the debugger agrees with. Leaves `*winner` alone if there is no such page.
static struct error *compare(struct target *first, struct target *second, const struct target_ops *debugger,
                             void *context, struct target **winner)
{
    const struct mapping_list *mappings;
    TRY(target_mappings(first, &mappings));
    vector_foreach (mapping, &mappings->all) {
        const void *ours = mapping;
        for (uint64_t page = mapping->start; !mapping->path[0] && ours && page < mapping->end; page += PAGE) {
            ours = target_borrow(first, page, PAGE);
            const void *theirs = target_borrow(second, page, PAGE);
            if (!ours || (theirs && memcmp(ours, theirs, PAGE) == 0))
                continue;
            uint8_t seen[PAGE];
            struct error *error = debugger->read(context, page, seen, sizeof seen);
            *winner = !error && memcmp(seen, ours, PAGE) == 0 ? first : second;
            return error_unless_fatal(error);
        }
    }
    return NULL;
}

// Leaves the better of the two in `*best` and the other in `*candidate`.
static struct error *keep_better(struct target **best, struct target **candidate,
                                 const struct target_ops *debugger, void *context)
{
    struct target *winner = *best ? NULL : *candidate;
    if (!winner)
        TRY(compare(*best, *candidate, debugger, context, &winner));
    if (!winner)
        TRY(compare(*candidate, *best, debugger, context, &winner));
    if (winner == *candidate) {
        *candidate = *best;
        *best = winner;
    }
    return NULL;
}

// Keeps the reason for refusing a file, if it is one of a known kind.
static struct error *consider(const char *path, uint64_t pid, const struct target_ops *debugger,
                              void *context, struct target **best, struct error **refusal)
{
    CLEANUP(target_cleanup) struct target *candidate = NULL;
    struct error *error = dump_open_debuggers(path, &candidate);
    if (error && error->code == ERROR_UNSUPPORTED && !*refusal)
        *refusal = TAKE(error);
    TRY(error_unless_fatal(error));
    // lldb has no pid either for a dump that has lost its own.
    return candidate && target_about(candidate)->pid == pid ? keep_better(best, &candidate, debugger, context)
                                                            : NULL;
}

struct error *loaded_core_open(uint64_t pid, const struct target_ops *debugger, void *context,
                               struct target **result)
{
    CLEANUP(mapping_list_deinit) struct mapping_list own = {0};
    CLEANUP(target_cleanup) struct target *best = NULL;
    TRY(proc_list_mappings(getpid(), &own));
    CLEANUP(error_cleanup) struct error *refusal = NULL;
    if (dump_handed_over())
        TRY(consider(dump_handed_over(), pid, debugger, context, &best, &refusal));
    vector_foreach (mapping, &own.all) {
        if (mapping->offset == 0 && mapping->path[0] == '/')
            TRY(consider(mapping->path, pid, debugger, context, &best, &refusal));
    }
    if (!best && refusal)
        return TAKE(refusal);
    *result = TAKE(best);
    return *result
               ? NULL
               : error_new(
                     ERROR_NO_TARGET,
                     "the file of lldb's core dump was not found. If it was moved or deleted, load it again");
}
