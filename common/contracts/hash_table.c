#include "contracts/hash_table.h"

#include "base/chain.h"
#include "contracts/reader.h"

#include <inttypes.h>

// An array of buckets begins with its length, the array that replaces it, and a mark for its chains' ends.
enum { SLOT_LENGTH, SLOT_NEXT_ARRAY, SLOT_FIRST_BUCKET = 3, END_OF_CHAIN = 0x1 };
enum { MAX_BUCKETS = 1 << 26, MAX_ENTRIES = 1 << 24 };

struct error *hash_table_entries(struct runtime *runtime, uint64_t buckets, enum layout_entry next,
                                 address_list *entries)
{
    READER(in, runtime);
    struct chain arrays = {.name = "a module's table of types"};
    for (; buckets; buckets = read_element(&in, buckets, SLOT_NEXT_ARRAY)) {
        TRY(chain_step(&arrays, buckets));
        uint64_t length = read_element(&in, buckets, SLOT_LENGTH);
        if (length > MAX_BUCKETS)
            return error_new(ERROR_BAD_DATA, "its table of types claims %" PRIu64 " buckets", length);
        for (uint64_t i = 0; i < length && !in.error; i++) {
            struct chain chain = {.name = arrays.name};
            uint64_t entry = read_element(&in, buckets, SLOT_FIRST_BUCKET + i);
            for (; entry && !(entry & END_OF_CHAIN); entry = read_field(&in, entry, next)) {
                TRY(chain_step(&chain, entry));
                if (entries->count == MAX_ENTRIES)
                    return error_new(ERROR_BAD_DATA, "its table of types has over %d entries", MAX_ENTRIES);
                TRY(vector_push(entries, entry));
            }
        }
    }
    return reader_finish(&in);
}
