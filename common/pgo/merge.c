#include "pgo/merge.h"

#include "base/cleanup.h"
#include "base/hash.h"
#include "pgo/sites.h"

// The runtime's own key is the two hashes, which overloads with the same IL share.
static uint64_t method_key(const struct pgo_method *method)
{
    uint64_t key = hash_number(method->il_size, (uint64_t)method->code_hash << 32 | method->method_hash);
    key = hash_bytes(key, method->file_name, strlen(method->file_name));
    return hash_bytes(key, method->file_signature, strlen(method->file_signature));
}

static struct pgo_record *next_counter(const struct pgo_method *method, size_t *index)
{
    while (*index < method->records.count) {
        struct pgo_record *record = &method->records.items[(*index)++];
        if (pgo_is_counter(record))
            return record;
    }
    return NULL;
}

static bool have_same_counters(const struct pgo_method *one, const struct pgo_method *other)
{
    for (size_t i = 0, j = 0;;) {
        const struct pgo_record *a = next_counter(one, &i);
        const struct pgo_record *b = next_counter(other, &j);
        if (!a || !b)
            return a == b;
        if (pgo_role(a) != pgo_role(b) || a->il_offset != b->il_offset || a->other != b->other)
            return false;
    }
}

// A sum that outgrows 32 bits becomes the runtime's wide kind of the same counter.
static void add_count(struct pgo_record *into, uint64_t count)
{
    into->values[0] = saturated_sum(into->values[0], count);
    if (into->values[0] > UINT32_MAX)
        into->kind = (uint32_t)pgo_role(into) << PGO_ROLE_SHIFT | STORAGE_U64;
}

// How many calls the samples stand for. A full table no longer tells, so the method's counters do.
static double site_weight(const struct pgo_site *site, const struct site_shares *shares,
                          uint64_t method_total)
{
    return (double)(pgo_site_is_full(site) ? MAX(site->counter->values[0], method_total) : shares->samples);
}

struct claim {
    uint64_t value;
    double slots;
};

struct claims {
    uint32_t count;
    struct claim items[2 * MAX_PGO_RECORD_VALUES];
};

static void add_claims(struct claims *claims, const struct site_shares *shares, double slots)
{
    for (uint32_t i = 0; i < shares->count; i++) {
        uint32_t at = 0;
        while (at < claims->count && claims->items[at].value != shares->items[i].value)
            at++;
        if (at == claims->count)
            claims->items[claims->count++] = (struct claim){shares->items[i].value};
        claims->items[at].slots += slots * shares->items[i].samples / shares->samples;
    }
}

// The table keeps its size, so each slot in turn goes to the value that is owed the most.
static void merge_site(const struct pgo_site sites[2], const uint64_t totals[2])
{
    struct site_shares shares[2];
    double weights[2];
    for (size_t i = 0; i < 2; i++) {
        pgo_site_shares(&sites[i], &shares[i]);
        weights[i] = site_weight(&sites[i], &shares[i], totals[i]) * (shares[i].samples > 0);
    }
    struct pgo_record *table = sites[0].table;
    uint32_t used = MIN(table->count, shares[0].samples + shares[1].samples);
    struct claims claims;
    claims.count = 0;
    for (size_t i = 0; i < 2 && used; i++)
        add_claims(&claims, &shares[i], used * weights[i] / (weights[0] + weights[1]));
    memset(table->values, 0, table->count * sizeof *table->values);
    for (uint32_t slot = 0; slot < used && claims.count; slot++) {
        struct claim *best = claims.items;
        for (uint32_t i = 1; i < claims.count; i++)
            best = claims.items[i].slots > best->slots ? &claims.items[i] : best;
        table->values[slot] = best->value;
        best->slots--;
    }
    add_count(sites[0].counter, sites[1].counter->values[0]);
}

static uint64_t site_key(const struct pgo_site *site)
{
    return (uint64_t)site->il_offset << 32 | site->table->kind;
}

// Code that is optimised while it is instrumented has fewer sites, so these need not be the same.
static struct error *merge_sites(struct profile *profile, struct pgo_method *into,
                                 const struct pgo_method *from)
{
    CLEANUP(vector_deinit) pgo_record_list records = {0};
    CLEANUP(map_deinit) struct map known = {0};
    const uint64_t totals[2] = {pgo_counter_total(into), pgo_counter_total(from)};
    struct pgo_site sites[2];
    pgo_record_list *own = &into->records;
    for (size_t i = 0; i < own->count; i++) {
        if (pgo_site_at(into, i, &sites[0]) && sites[0].counter)
            TRY(map_put(&known, site_key(&sites[0]), sites[0].counter));
    }
    CLEANUP(vector_deinit) pgo_record_list added = {0};
    for (size_t i = 0; i < from->records.count; i++) {
        if (!pgo_site_at(from, i, &sites[1]) || !sites[1].counter)
            continue;
        const struct pgo_record *counter = map_get(&known, site_key(&sites[1]));
        if (counter && pgo_site_at(into, (size_t)(counter - own->items), &sites[0])) {
            merge_site(sites, totals);
        } else {
            TRY(vector_push(&added, *sites[1].counter));
            TRY(vector_push(&added, *sites[1].table));
        }
    }
    if (!added.count)
        return NULL;
    vector_foreach (record, own)
        TRY(vector_push(&records, *record));
    vector_foreach (record, &added)
        TRY(vector_push(&records, *record));
    return profile_keep_records(profile, &records, own);
}

static struct error *merge_method(struct profile *profile, struct pgo_method *into,
                                  const struct pgo_method *from, size_t *conflicts)
{
    if (!have_same_counters(into, from)) {
        ++*conflicts;
        if (pgo_method_heat(from) > pgo_method_heat(into))
            *into = *from;
        return NULL;
    }
    into->file_count++;
    TRY(merge_sites(profile, into, from));
    size_t i = 0;
    size_t j = 0;
    for (struct pgo_record *counter; (counter = next_counter(into, &i));) {
        const struct pgo_record *other = next_counter(from, &j);
        add_count(counter, other ? other->values[0] : 0);
    }
    return NULL;
}

// One run can have a method several times, as from two load contexts. Those are paired in their order.
static struct error *number_key(struct profile *profile, struct map *repeats, const struct pgo_method *method,
                                uint64_t *key)
{
    uint64_t shared = method_key(method);
    uint64_t *count = map_get(repeats, shared);
    count = count ? count : arena_alloc(&profile->arena, sizeof *count);
    if (!count)
        return error_no_memory();
    *key = hash_number(shared, (*count)++);
    return map_put(repeats, shared, count);
}

struct error *profile_merge(struct profile *profile, size_t first_new, size_t *conflicts)
{
    CLEANUP(map_deinit) struct map old = {0};
    CLEANUP(map_deinit) struct map old_repeats = {0};
    CLEANUP(map_deinit) struct map new_repeats = {0};
    struct pgo_method *methods = profile->methods.items;
    uint64_t key = 0;
    for (size_t i = 0; i < first_new; i++) {
        TRY(number_key(profile, &old_repeats, &methods[i], &key));
        TRY(map_put(&old, key, &methods[i]));
    }
    size_t kept = first_new;
    for (size_t i = first_new; i < profile->methods.count; i++) {
        TRY(number_key(profile, &new_repeats, &methods[i], &key));
        struct pgo_method *same = map_get(&old, key);
        if (same)
            TRY(merge_method(profile, same, &methods[i], conflicts));
        else
            methods[kept++] = methods[i];
    }
    profile->methods.count = kept;
    return NULL;
}
