#include "contracts/pointer_map.h"

#include "base/first_error.h"
#include "contracts/reader.h"

enum { DELETED_KEY = 1, MAX_BUCKETS = 1 << 22, MAX_SLOTS_PER_BUCKET = 64, MAX_PROBES = 16 };

struct buckets {
    uint64_t first;
    uint64_t count;
    uint64_t slots;
};

static struct error *find_buckets(struct reader *in, uint64_t map, struct buckets *buckets)
{
    // The array's first bucket holds only the number of the others.
    uint64_t array = read_field(in, map, HashMap_Buckets);
    *buckets = (struct buckets){array + layout_value(in, SizeOf_Bucket), array ? read_pointer(in, array) : 0,
                                layout_value(in, Global_HashMapSlotsPerBucket)};
    if (buckets->count > MAX_BUCKETS || buckets->slots > MAX_SLOTS_PER_BUCKET)
        return error_new(ERROR_BAD_DATA, "its map of entry points is damaged");
    return reader_finish(in);
}

static uint64_t bucket_address(struct reader *in, const struct buckets *buckets, uint64_t index)
{
    return buckets->first + index * layout_value(in, SizeOf_Bucket);
}

// The top bit of a bucket's first value says that some key went on to another.
static bool has_overflowed(struct reader *in, const struct buckets *buckets, uint64_t index)
{
    uint64_t first = read_pointer(in, field_address(in, bucket_address(in, buckets, index), Bucket_Values));
    return first & ~layout_value(in, Global_HashMapValueMask);
}

static struct error *add_bucket(struct reader *in, const struct buckets *buckets, uint64_t index,
                                pointer_pair_list *pairs)
{
    uint64_t bucket = bucket_address(in, buckets, index);
    for (uint64_t slot = 0; slot < buckets->slots; slot++) {
        uint64_t key = read_element(in, field_address(in, bucket, Bucket_Keys), slot);
        if (key <= DELETED_KEY)
            continue;
        // Values are stored shifted, to free their top bit.
        uint64_t value = read_element(in, field_address(in, bucket, Bucket_Values), slot);
        TRY(reader_finish(in));
        TRY(vector_push(
            pairs, (struct pointer_pair){key, (value & layout_value(in, Global_HashMapValueMask)) << 1}));
    }
    return reader_finish(in);
}

struct error *pointer_map_list(struct runtime *runtime, uint64_t map, pointer_pair_list *pairs)
{
    READER(in, runtime);
    struct buckets buckets;
    TRY(find_buckets(&in, map, &buckets));
    CLEANUP(error_cleanup) struct error *first = NULL;
    for (uint64_t i = 0; i < buckets.count; i++)
        TRY(first_error_keep(&first, add_bucket(&in, &buckets, i, pairs)));
    return TAKE(first);
}

struct error *pointer_map_probe(struct runtime *runtime, uint64_t map, uint64_t key, uint64_t *value)
{
    *value = 0;
    READER(in, runtime);
    struct buckets buckets;
    TRY(find_buckets(&in, map, &buckets));
    if (buckets.count < 2)
        return NULL;
    CLEANUP(vector_deinit) pointer_pair_list pairs = {0};
    uint32_t seed = (uint32_t)(key >> 2);
    uint32_t step = 1 + ((uint32_t)(key >> 5) + 1) % (uint32_t)(buckets.count - 1);
    for (unsigned probes = 0; probes < MAX_PROBES; probes++, seed += step) {
        pairs.count = 0;
        TRY(add_bucket(&in, &buckets, seed % buckets.count, &pairs));
        vector_foreach (pair, &pairs)
            *value = pair->key == key ? pair->value : *value;
        if (*value || !has_overflowed(&in, &buckets, seed % buckets.count))
            break;
    }
    return reader_finish(&in);
}
