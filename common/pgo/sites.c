#include "pgo/sites.h"

#include "base/cleanup.h"

enum { CALLS_INTERFACE = 0x40000000, CALLS_DELEGATE = 0x20000000, PERCENT_MASK = 0xff };

bool pgo_site_at(const struct pgo_method *method, size_t index, struct pgo_site *site)
{
    struct pgo_record *first = &method->records.items[index];
    *site = (struct pgo_site){.il_offset = first->il_offset, .kind = PGO_CALL, .table = first};
    if (first->count != 1)
        return false;
    if (pgo_role(first) == ROLE_LIKELY_HANDLE)
        return pgo_holds_handles(first);
    if (index + 1 == method->records.count || pgo_holds_handles(first))
        return false;
    site->counter = first;
    site->table = first + 1;
    if (pgo_role(first) == ROLE_VALUE_COUNT) {
        site->kind = PGO_VALUE;
        return pgo_role(site->table) == ROLE_VALUE_TABLE && pgo_storage(site->table) == STORAGE_U64;
    }
    if (first->other & CALLS_DELEGATE)
        site->kind = PGO_DELEGATE;
    else if (first->other & CALLS_INTERFACE)
        site->kind = PGO_INTERFACE;
    else
        site->kind = pgo_storage(site->table) == STORAGE_METHOD ? PGO_VIRTUAL : PGO_VIRTUAL_OR_CAST;
    return pgo_role(first) == ROLE_HANDLE_COUNT && pgo_role(site->table) == ROLE_HANDLE_TABLE &&
           pgo_holds_handles(site->table);
}

static void add_sample(struct site_shares *shares, uint64_t value)
{
    uint32_t at = 0;
    while (at < shares->count && shares->items[at].value != value)
        at++;
    struct site_share share = {value, at < shares->count ? shares->items[at].samples + 1 : 1};
    shares->count += at == shares->count;
    shares->samples++;
    for (; at && shares->items[at - 1].samples < share.samples; at--)
        shares->items[at] = shares->items[at - 1];
    shares->items[at] = share;
}

void pgo_site_shares(const struct pgo_site *site, struct site_shares *shares)
{
    const struct pgo_record *table = site->table;
    shares->samples = 0;
    shares->count = 0;
    if (!site->counter) {
        shares->items[0] = (struct site_share){table->values[0], 0, MIN(table->other & PERCENT_MASK, 100)};
        shares->count = table->values[0] != HANDLE_NULL;
        return;
    }
    // Zero is a value like any other, so only the counter tells how much of such a table is in use.
    for (uint32_t i = 0; i < table->count; i++) {
        if (site->kind == PGO_VALUE ? i < site->counter->values[0] : table->values[i] != HANDLE_NULL)
            add_sample(shares, table->values[i]);
    }
    for (uint32_t i = 0; i < shares->count; i++)
        shares->items[i].percent = 100.0 * shares->items[i].samples / shares->samples;
}

uint64_t pgo_method_heat(const struct pgo_method *method)
{
    uint64_t heat = pgo_counter_total(method);
    if (heat)
        return heat;
    for (size_t i = 0; i < method->records.count; i++) {
        struct pgo_site site;
        if (pgo_site_at(method, i, &site) && site.counter)
            heat = MAX(heat, site.counter->values[0]);
    }
    return heat;
}
