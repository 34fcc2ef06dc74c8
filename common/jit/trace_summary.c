#include "jit/trace_summary.h"

#include "base/hash.h"

static bool is_same_key(const struct call_site *one, const struct call_site *other)
{
    return one->line == other->line && strings_are_equal(one->method, other->method) &&
           strings_are_equal(one->module, other->module) && strings_are_equal(one->file, other->file);
}

// Returns NULL without memory.
static struct trace_group *find_group(struct trace_summary *summary, enum trace_grouping grouping,
                                      struct call_site key)
{
    uint64_t hash = hash_bytes(key.line, key.method, strlen(key.method));
    struct trace_group *group;
    for (; (group = map_get(&summary->by_hash[grouping], hash)); hash++) {
        if (is_same_key(&group->key, &key))
            return group;
    }
    struct arena *storage = &summary->storage;
    if (arena_keep_string(storage, &key.method) && arena_keep_string(storage, &key.module) &&
        arena_keep_string(storage, &key.file))
        group = arena_copy(storage, &(struct trace_group){key}, sizeof *group);
    struct error *error = group ? vector_push(&summary->groups[grouping], group) : NULL;
    if (group && !error)
        error = map_put(&summary->by_hash[grouping], hash, group);
    error_destroy(error);
    return error ? NULL : group;
}

static void count(struct trace_totals *totals, const struct trace_record *record)
{
    uint64_t *sums = record->is_background ? totals->background : totals->foreground;
    sums[MEASURE_COUNT]++;
    sums[MEASURE_TIME] += record->duration_ns;
    sums[MEASURE_BYTES] += record->native_size;
}

static struct error *add_to(struct trace_summary *summary, enum trace_grouping grouping, struct call_site key,
                            const struct trace_record *record)
{
    key.method = key.method ? key.method : "<unknown>";
    struct trace_group *group = find_group(summary, grouping, key);
    if (!group)
        return error_no_memory();
    if (group->last_record != summary->records)
        count(&group->totals, record);
    group->last_record = summary->records;
    return NULL;
}

struct error *trace_summary_add(struct trace_summary *summary, const struct trace_record *record)
{
    summary->records++;
    summary->partial_records += record->problem != NULL;
    count(&summary->totals, record);
    const char *name_space = record->type.name_space[0] ? record->type.name_space : "<no namespace>";
    TRY(add_to(summary, BY_TIER, (struct call_site){record->tier}, record));
    TRY(add_to(summary, BY_MODULE, (struct call_site){record->type.module}, record));
    TRY(add_to(summary, BY_NAMESPACE, (struct call_site){name_space}, record));
    struct call_site nobody = {record->is_background ? "<background>"
                               : record->is_cut      ? NULL
                                                     : "<no managed caller>"};
    TRY(add_to(summary, BY_CALL_SITE, record->stack.count ? record->stack.items[0] : nobody, record));
    vector_foreach (site, &record->stack) {
        if (site->file)
            TRY(add_to(summary, BY_SOURCE_LINE, *site, record));
    }
    return NULL;
}

void trace_summary_deinit(struct trace_summary *summary)
{
    for (size_t i = 0; i < GROUPING_COUNT; i++) {
        vector_deinit(&summary->groups[i]);
        map_deinit(&summary->by_hash[i]);
    }
    arena_deinit(&summary->storage);
    *summary = (struct trace_summary){0};
}
