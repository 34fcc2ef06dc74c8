#include "analysis/enum_name.h"

#include "base/cleanup.h"
#include "base/hash.h"
#include "contracts/ecma_metadata.h"
#include "image/metadata_search.h"

struct enum_names {
    VECTOR(struct enum_entry {
        uint64_t bits;
        const char *name;
    }) entries; // ascending, with only the first name of each value
    bool is_flags;
};

static void names_deinit(struct enum_names *names)
{
    vector_deinit(&names->entries);
}

static struct error *read_names(struct runtime *runtime, const struct exact_type *type,
                                struct enum_names *names)
{
    const struct metadata *metadata;
    struct span attribute;
    CLEANUP(vector_deinit) token_list fields = {0};
    CLEANUP(map_deinit) struct map seen = {0};
    TRY(module_metadata(runtime, type->module, &metadata));
    TRY(metadata_type_attribute(metadata, type->token, (struct type_row){"System", "FlagsAttribute"},
                                &attribute));
    names->is_flags = attribute.data != NULL;
    TRY(metadata_type_fields(metadata, type->token, &fields));
    vector_foreach (field, &fields) {
        struct span constant;
        struct member_row row;
        TRY(metadata_field_constant(metadata, *field, &constant));
        if (!constant.data || constant.size > sizeof(uint64_t))
            continue;
        uint64_t bits = decode_uint(constant.data, constant.size, false);
        TRY(metadata_member(metadata, *field, &row));
        if (!map_get(&seen, bits))
            TRY(vector_push(&names->entries, (struct enum_entry){bits, row.name}));
        TRY(map_put(&seen, bits, names));
    }
    vector_sort(&names->entries);
    return NULL;
}

static struct error *find_names(struct runtime *runtime, const struct exact_type *type,
                                const struct enum_names **result)
{
    uint64_t key = hash_number(hash_number(0, type->module), type->token);
    *result = map_get(&runtime->caches[CACHE_ENUMS], key);
    if (*result)
        return NULL;
    CLEANUP(names_deinit) struct enum_names names = {0};
    TRY(read_names(runtime, type, &names));
    struct enum_names kept = {.is_flags = names.is_flags};
    TRY(runtime_keep_vector(runtime, &kept.entries, &names.entries));
    return runtime_remember(runtime, CACHE_ENUMS, key, &kept, sizeof kept, result);
}

struct error *enum_name_append(struct runtime *runtime, const struct exact_type *type, uint64_t bits,
                               struct text *name)
{
    const struct enum_names *names;
    TRY(find_names(runtime, type, &names));
    const struct enum_entry *same = vector_floor(&names->entries, bits);
    if (same && same->bits == bits) {
        text_append(name, same->name);
        return NULL;
    }
    // The largest are taken first, and named last. Each takes at least one bit.
    const char *parts[64];
    size_t count = 0;
    for (size_t i = names->entries.count; names->is_flags && i--;) {
        const struct enum_entry *entry = &names->entries.items[i];
        if (entry->bits && (bits & entry->bits) == entry->bits) {
            parts[count++] = entry->name;
            bits &= ~entry->bits;
        }
    }
    while (!bits && count--)
        text_printf(name, "%s%s", parts[count], count ? ", " : "");
    return NULL;
}
