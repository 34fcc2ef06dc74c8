#include "pgo/merge.h"

#include "base/cleanup.h"
#include "pgo/merge_sites.h"
#include "pgo/sites.h"

// One file's profile of a method.
struct run {
    const struct pgo_method *method;
    struct merged_file *file;
    size_t repeat; // one file can have a method several times, as from two load contexts
};

typedef VECTOR(struct run) run_list;
typedef int run_order(const struct run *a, const struct run *b);

// The runtime's own key is the two hashes, which overloads with the same IL share.
static int compare_methods(const struct run *one, const struct run *other)
{
    const struct pgo_method *a = one->method;
    const struct pgo_method *b = other->method;
    int order = strcmp(a->file_name, b->file_name);
    order = order ? order : strcmp(a->file_signature, b->file_signature);
    order = order ? order : pgo_compare_numbers(a->code_hash, b->code_hash);
    order = order ? order : pgo_compare_numbers(a->method_hash, b->method_hash);
    order = order ? order : pgo_compare_numbers(a->il_size, b->il_size);
    return order ? order : pgo_compare_numbers(one->repeat, other->repeat);
}

static struct pgo_record *next_counter(const pgo_record_list *records, size_t *index)
{
    while (*index < records->count) {
        struct pgo_record *record = &records->items[(*index)++];
        if (pgo_is_counter(record))
            return record;
    }
    return NULL;
}

static int compare_places(const struct pgo_record *a, const struct pgo_record *b)
{
    int order = pgo_compare_numbers(pgo_role(a), pgo_role(b));
    order = order ? order : pgo_compare_numbers(a->il_offset, b->il_offset);
    return order ? order : pgo_compare_numbers(a->other, b->other);
}

static int compare_counters(const struct run *one, const struct run *other)
{
    for (size_t i = 0, j = 0;;) {
        const struct pgo_record *a = next_counter(&one->method->records, &i);
        const struct pgo_record *b = next_counter(&other->method->records, &j);
        int order = a && b ? compare_places(a, b) : (a != NULL) - (b != NULL);
        if (order || !a)
            return order;
    }
}

// The first run lends the result its order of records, so that is the one with the most.
static int compare_schemas(const pgo_record_list *a, const pgo_record_list *b)
{
    int order = pgo_compare_numbers(b->count, a->count);
    for (size_t i = 0; !order && i < a->count; i++) {
        order = compare_places(&a->items[i], &b->items[i]);
        order = order ? order : pgo_compare_numbers(b->items[i].kind, a->items[i].kind);
    }
    return order;
}

static int compare_as_read(const void *left, const void *right)
{
    const struct run *a = left;
    const struct run *b = right;
    int order = compare_methods(a, b);
    return order ? order : (a->method > b->method) - (a->method < b->method);
}

static int compare_for_merging(const void *left, const void *right)
{
    const struct run *a = left;
    const struct run *b = right;
    int order = compare_methods(a, b);
    order = order ? order : compare_counters(a, b);
    return order ? order : compare_schemas(&a->method->records, &b->method->records);
}

// Puts the runs of each method together. Repeats are paired in their order.
static struct error *list_runs(const struct pgo_profile *profile, struct merged_file *files, run_list *runs)
{
    for (size_t i = 0; i < profile->methods.count; i++) {
        while (i >= files->end)
            files++;
        TRY(vector_push(runs, (struct run){&profile->methods.items[i], files}));
    }
    if (!runs->count)
        return NULL;
    qsort(runs->items, runs->count, sizeof *runs->items, compare_as_read);
    for (struct run *run = runs->items + 1; run < runs->items + runs->count; run++) {
        run->repeat = run[-1].repeat;
        run->repeat = run->file == run[-1].file && !compare_methods(run - 1, run) ? run->repeat + 1 : 0;
    }
    qsort(runs->items, runs->count, sizeof *runs->items, compare_for_merging);
    return NULL;
}

static size_t count_alike(const struct run *runs, size_t count, run_order *compare)
{
    size_t alike = 1;
    while (alike < count && !compare(runs, &runs[alike]))
        alike++;
    return alike;
}

static struct error *choose_runs(const struct run *runs, size_t count, pgo_run_list *chosen)
{
    size_t best_start = 0;
    size_t best_end = 0;
    uint64_t best_heat = 0;
    for (size_t start = 0, end = 0; start < count; start = end) {
        end += count_alike(runs + start, count - start, compare_counters);
        uint64_t heat = 0;
        for (size_t i = start; i < end; i++)
            heat = saturated_sum(heat, pgo_method_heat(runs[i].method));
        if (!start || heat > best_heat) {
            best_start = start;
            best_end = end;
            best_heat = heat;
        }
    }
    for (size_t i = 0; i < count; i++) {
        if (i >= best_start && i < best_end)
            TRY(vector_push(chosen, runs[i].method));
        else
            runs[i].file->left_out++;
    }
    return NULL;
}

static void add_counters(const pgo_record_list *into, const pgo_record_list *from)
{
    for (size_t i = 0, j = 0;;) {
        struct pgo_record *sum = next_counter(into, &i);
        const struct pgo_record *part = next_counter(from, &j);
        if (!sum || !part)
            return;
        pgo_set_count(sum, saturated_sum(sum->values[0], part->values[0]));
    }
}

static struct error *merge_method(struct pgo_profile *profile, const struct run *runs, size_t count,
                                  struct pgo_method *merged)
{
    CLEANUP(vector_deinit) pgo_run_list chosen = {0};
    CLEANUP(vector_deinit) pgo_record_list records = {0};
    TRY(choose_runs(runs, count, &chosen));
    const struct pgo_method *earliest = NULL;
    vector_foreach (run, &chosen)
        earliest = !earliest || *run < earliest ? *run : earliest;
    *merged = earliest ? *earliest : *runs->method;
    merged->file_count = (uint32_t)chosen.count;
    if (chosen.count < 2)
        return NULL;
    vector_foreach (record, &chosen.items[0]->records)
        TRY(vector_push(&records, *record));
    // Sites are weighed by each run's own counters, so they come first.
    TRY(pgo_merge_sites(profile, &chosen, &records));
    for (size_t i = 1; i < chosen.count; i++)
        add_counters(&records, &chosen.items[i]->records);
    return pgo_profile_keep_records(profile, &records, &merged->records);
}

struct error *profile_merge(struct pgo_profile *profile, struct merged_file *files, size_t file_count)
{
    CLEANUP(vector_deinit) run_list runs = {0};
    CLEANUP(vector_deinit) VECTOR(struct pgo_method) merged = {0};
    // A single file keeps its order.
    if (file_count < 2)
        return NULL;
    TRY(list_runs(profile, files, &runs));
    for (size_t start = 0, count = 0; start < runs.count; start += count) {
        struct pgo_method method;
        count = count_alike(runs.items + start, runs.count - start, compare_methods);
        TRY(merge_method(profile, runs.items + start, count, &method));
        TRY(vector_push(&merged, method));
    }
    profile->methods.count = 0;
    vector_foreach (method, &merged)
        profile->methods.items[profile->methods.count++] = *method;
    return NULL;
}
