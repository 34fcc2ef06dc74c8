#include "heap/string_census.h"

#include "base/hash.h"
#include "base/large_array.h"
#include "contracts/reader.h"

enum { FIRST_CAPACITY = 1024, PIECE_SIZE = 4096 };

static struct string_total *find(const struct string_census *census, const struct string_total *wanted)
{
    for (size_t place = wanted->hashes[0];; place++) {
        struct string_total *total = &census->totals[place & (census->capacity - 1)];
        if (!total->count || (total->hashes[0] == wanted->hashes[0] &&
                              total->hashes[1] == wanted->hashes[1] && total->size == wanted->size))
            return total;
    }
}

static struct error *grow(struct string_census *census)
{
    struct string_census larger = {NULL, census->count, MAX(2 * census->capacity, FIRST_CAPACITY)};
    TRY(large_array_create(&larger.totals, larger.capacity));
    for (size_t i = 0; i < census->capacity; i++) {
        if (census->totals[i].count)
            *find(&larger, &census->totals[i]) = census->totals[i];
    }
    string_census_deinit(census);
    *census = larger;
    return NULL;
}

static struct error *hash_contents(struct runtime *runtime, struct string_total *string)
{
    READER(in, runtime);
    uint64_t next = field_address(&in, string->address, String_m_FirstChar);
    uint64_t end = next + sizeof(uint16_t) * read_field(&in, string->address, String_m_StringLength);
    TRY(reader_finish(&in));
    string->hashes[0] = hash_number(0, end - next);
    for (uint8_t piece[PIECE_SIZE]; next < end; next += PIECE_SIZE) {
        size_t size = (size_t)MIN(end - next, PIECE_SIZE);
        TRY(target_read(runtime->target, next, piece, size));
        string->hashes[1] = hash_bytes(string->hashes[1] ^ UINT32_MAX, piece, size);
        string->hashes[0] = hash_bytes(string->hashes[0], piece, size);
    }
    return NULL;
}

struct error *string_census_add(struct runtime *runtime, struct string_census *census,
                                const struct heap_object *string)
{
    struct string_total first = {.address = string->address, .size = (uint32_t)string->size};
    TRY(hash_contents(runtime, &first));
    if (census->count >= census->capacity / 4 * 3)
        TRY(grow(census));
    struct string_total *total = find(census, &first);
    if (!total->count) {
        *total = first;
        census->count++;
    }
    total->count++;
    return NULL;
}

static int compare_totals(const void *left, const void *right, void *only_duplicates)
{
    const struct string_total *a = left;
    const struct string_total *b = right;
    uint64_t a_bytes = (uint64_t)a->size * (a->count - *(bool *)only_duplicates);
    uint64_t b_bytes = (uint64_t)b->size * (b->count - *(bool *)only_duplicates);
    if (a_bytes != b_bytes)
        return a_bytes < b_bytes ? -1 : 1;
    return (a->address > b->address) - (a->address < b->address);
}

void string_census_rank(struct string_census *census, bool only_duplicates)
{
    census->count = 0;
    for (size_t i = 0; i < census->capacity; i++) {
        if (census->totals[i].count > only_duplicates)
            census->totals[census->count++] = census->totals[i];
    }
    if (census->count)
        qsort_r(census->totals, census->count, sizeof *census->totals, compare_totals, &only_duplicates);
}

void string_census_deinit(struct string_census *census)
{
    large_array_destroy(&census->totals);
}
