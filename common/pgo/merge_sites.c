#include "pgo/merge_sites.h"

#include "base/cleanup.h"
#include "pgo/sites.h"

// Claims are whole numbers, so that their sums do not depend on the order of the runs.
#define HEAVIEST_CLAIM 0x1p32

// One run's samples at a site.
struct part {
    size_t run;
    size_t repeat; // optimised code can have several sites at one offset, which are paired in their order
    struct pgo_site site;
    uint64_t heat;
    uint64_t nearby; // the count of the block that may hold the site
    double calls;
};

typedef VECTOR(struct part) part_list;

struct tally {
    uint64_t key;
    int64_t amount;
};

typedef VECTOR(struct tally) tally_list;

static void sum_by_key(tally_list *tallies)
{
    size_t kept = 0;
    vector_sort(tallies);
    vector_foreach (each, tallies) {
        struct tally *last = &tallies->items[MAX(kept, 1) - 1];
        if (kept && last->key == each->key)
            last->amount += MIN(each->amount, INT64_MAX - last->amount);
        else
            tallies->items[kept++] = *each;
    }
    tallies->count = kept;
}

// Every block that a counter names, with what was counted as leaving it.
static struct error *list_blocks(const struct pgo_method *method, tally_list *blocks)
{
    vector_foreach (record, &method->records) {
        if (!pgo_is_counter(record))
            continue;
        TRY(vector_push(blocks,
                        (struct tally){record->il_offset, (int64_t)MIN(record->values[0], INT64_MAX)}));
        if (pgo_role(record) == ROLE_EDGE)
            TRY(vector_push(blocks, (struct tally){record->other, 0}));
    }
    sum_by_key(blocks);
    return NULL;
}

static int compare_places(const struct part *a, const struct part *b)
{
    int order = pgo_compare_numbers(a->site.il_offset, b->site.il_offset);
    order = order ? order : pgo_compare_numbers(a->site.table->kind, b->site.table->kind);
    return order ? order : pgo_compare_numbers(a->repeat, b->repeat);
}

static int compare_parts(const void *left, const void *right)
{
    const struct part *a = left;
    const struct part *b = right;
    int order = compare_places(a, b);
    order = order ? order : pgo_compare_numbers(a->run, b->run);
    return order ? order : (a->site.table > b->site.table) - (a->site.table < b->site.table);
}

static struct error *add_parts(const struct pgo_method *method, size_t run, part_list *parts)
{
    CLEANUP(vector_deinit) tally_list blocks = {0};
    TRY(list_blocks(method, &blocks));
    size_t first = parts->count;
    struct part part = {.run = run, .heat = pgo_method_heat(method)};
    for (size_t i = 0; i < method->records.count; i++) {
        if (!pgo_site_at(method, i, &part.site) || !part.site.counter)
            continue;
        const struct tally *block = vector_floor(&blocks, part.site.il_offset);
        part.nearby = block ? (uint64_t)block->amount : 0;
        TRY(vector_push(parts, part));
    }
    if (parts->count == first)
        return NULL;
    qsort(parts->items + first, parts->count - first, sizeof part, compare_parts);
    for (size_t i = first + 1; i < parts->count; i++) {
        struct part *each = &parts->items[i];
        each->repeat = each[-1].repeat;
        each->repeat = compare_places(each - 1, each) ? 0 : each->repeat + 1;
    }
    return NULL;
}

// Weighs every run by its calls at the site. A full table has stopped counting them, and a file has no IL to
// tell which block the site is in. The nearest counted block stands in if no run contradicts it. Otherwise
// the site gets the same part of each method's count: as in the runs that know, but enough to fill each
// table.
static void estimate_calls(struct part *parts, size_t count)
{
    bool nearby_fits = true;
    double rate = 0;
    uint64_t known_calls = 0;
    uint64_t known_heat = 0;
    for (const struct part *part = parts; part < parts + count; part++) {
        uint64_t counted = part->site.counter->values[0];
        if (pgo_site_is_full(&part->site)) {
            nearby_fits &= part->nearby >= counted;
            rate = MAX(rate, (double)counted / (double)MAX(part->heat, 1));
        } else {
            nearby_fits &= part->nearby == counted;
            known_calls = saturated_sum(known_calls, counted);
            known_heat = saturated_sum(known_heat, part->heat);
        }
    }
    rate = MAX(rate, (double)known_calls / (double)MAX(known_heat, 1));
    for (struct part *part = parts; part < parts + count; part++) {
        if (!pgo_site_is_full(&part->site))
            part->calls = (double)part->site.counter->values[0];
        else
            part->calls = nearby_fits ? (double)part->nearby : rate * (double)part->heat;
        part->calls = MAX(part->calls, 1);
    }
}

static struct error *gather_claims(const struct part *parts, size_t count, tally_list *claims,
                                   uint64_t *samples)
{
    double most = 0;
    for (size_t i = 0; i < count; i++)
        most = MAX(most, parts[i].calls);
    for (size_t i = 0; i < count; i++) {
        struct site_shares shares;
        pgo_site_shares(&parts[i].site, &shares);
        *samples += shares.samples;
        for (const struct site_share *share = shares.items; share < shares.items + shares.count; share++) {
            int64_t each = (int64_t)(HEAVIEST_CLAIM * (parts[i].calls / most) / shares.samples);
            TRY(vector_push(claims, (struct tally){share->value, MAX(each, 1) * share->samples}));
        }
    }
    sum_by_key(claims);
    return NULL;
}

// Handles are numbered as they are met, so a tie goes by name.
static bool is_owed_more(const struct pgo_profile *names, const struct tally *a, const struct tally *b)
{
    if (a->amount != b->amount)
        return a->amount > b->amount;
    if (!names || a->key < FIRST_HANDLE || b->key < FIRST_HANDLE)
        return a->key < b->key;
    return strcmp(pgo_profile_handle(names, a->key)->file_name,
                  pgo_profile_handle(names, b->key)->file_name) < 0;
}

// Each slot in turn goes to the value that is owed the most.
static struct error *fill_table(const struct pgo_profile *profile, const struct part *parts, size_t count,
                                struct pgo_record *table)
{
    CLEANUP(vector_deinit) tally_list claims = {0};
    uint64_t samples = 0;
    TRY(gather_claims(parts, count, &claims, &samples));
    int64_t used = (int64_t)MIN(table->count, samples);
    int64_t total = 0;
    vector_foreach (claim, &claims)
        total += claim->amount;
    for (int64_t slot = 0; slot < used && claims.count; slot++) {
        struct tally *best = claims.items;
        vector_foreach (claim, &claims)
            best = is_owed_more(pgo_holds_handles(table) ? profile : NULL, claim, best) ? claim : best;
        table->values[slot] = best->key;
        best->amount -= total / used;
    }
    return NULL;
}

// `merged` gets the counter, and a table as large as the largest.
static struct error *merge_site(struct pgo_profile *profile, struct part *parts, size_t count,
                                struct pgo_record merged[2])
{
    uint64_t counted = 0;
    merged[0] = *parts->site.counter;
    merged[1] = *parts->site.table;
    for (size_t i = 0; i < count; i++) {
        counted = saturated_sum(counted, parts[i].site.counter->values[0]);
        merged[1].count = MAX(merged[1].count, parts[i].site.table->count);
    }
    size_t size = (1 + MAX(merged[1].count, 1)) * sizeof(uint64_t);
    merged[0].values = arena_alloc(&profile->arena, size);
    if (!merged[0].values)
        return error_no_memory();
    memset(merged[0].values, 0, size);
    merged[1].values = merged[0].values + 1;
    pgo_set_count(&merged[0], counted);
    estimate_calls(parts, count);
    return fill_table(profile, parts, count, &merged[1]);
}

// Code that is optimised while it is instrumented has fewer sites, so the runs need not have the same.
struct error *pgo_merge_sites(struct pgo_profile *profile, const pgo_run_list *runs, pgo_record_list *records)
{
    CLEANUP(vector_deinit) part_list parts = {0};
    for (size_t run = 0; run < runs->count; run++)
        TRY(add_parts(runs->items[run], run, &parts));
    if (parts.count)
        qsort(parts.items, parts.count, sizeof *parts.items, compare_parts);
    for (size_t start = 0, end = 0; start < parts.count; start = end) {
        struct part *first = &parts.items[start];
        while (end < parts.count && !compare_places(first, &parts.items[end]))
            end++;
        struct pgo_record merged[2];
        TRY(merge_site(profile, first, end - start, merged));
        if (first->run) {
            TRY(vector_push(records, merged[0]));
            TRY(vector_push(records, merged[1]));
        } else {
            memcpy(&records->items[first->site.counter - runs->items[0]->records.items], merged,
                   sizeof merged);
        }
    }
    return NULL;
}
