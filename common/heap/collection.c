#include "heap/collection.h"

#include "analysis/type_reference.h"
#include "base/cleanup.h"
#include "contracts/ecma_metadata.h"
#include "image/metadata_search.h"

#include <inttypes.h>

// An entry that is in use has the index of the next in its bucket, or this. Free ones have less.
enum { END_OF_BUCKET = -1 };

static const struct known_collection {
    const char *definition;
    enum collection_kind kind;
    const char *array;
    const char *count;
} known_collections[] = {
    {"System.Collections.Generic.List`1", COLLECTION_LIST, "_items", "_size"},
    {"System.Collections.Generic.Queue`1", COLLECTION_QUEUE, "_array", "_size"},
    {"System.Collections.Generic.Stack`1", COLLECTION_STACK, "_array", "_size"},
    {"System.Collections.Generic.HashSet`1", COLLECTION_SET, "_entries", "_count"},
    {"System.Collections.Generic.Dictionary`2", COLLECTION_DICTIONARY, "_entries", "_count"},
    {"System.Collections.Concurrent.ConcurrentDictionary`2", COLLECTION_CONCURRENT_DICTIONARY},
};

static struct error *damaged(const struct collection *collection, const char *how)
{
    return error_new(ERROR_BAD_DATA, "the collection at 0x%" PRIx64 " is damaged, or is being changed: %s",
                     collection->address, how);
}

static bool is_hashed(const struct collection *collection)
{
    return collection->kind == COLLECTION_SET || collection_has_keys(collection);
}

static struct place slot_place(const struct collection *collection, uint64_t slot)
{
    struct place place = collection->first;
    place.address += slot * collection->shape.element_size;
    return place;
}

// A hash table that has never had an item has no array.
static struct error *use_array(struct collection *collection, const struct value *array)
{
    if (array->kind == VALUE_NULL)
        return NULL;
    if (array->kind != VALUE_ARRAY)
        return damaged(collection, "its items are not in an array");
    TRY(array_shape_read(collection->runtime, array->object, &collection->shape));
    const struct exact_type *element = array->type->inner;
    collection->first = (struct place){collection->shape.elements, element->storage, element};
    collection->count = collection->slot_count = collection->shape.count;
    return NULL;
}

static struct error *open_plain(struct collection *collection, const struct value *value,
                                const struct known_collection *known)
{
    struct runtime *runtime = collection->runtime;
    struct value array;
    int64_t used;
    int64_t unused = 0;
    int64_t head = 0;
    TRY(value_field(runtime, value, known->array, &array));
    TRY(use_array(collection, &array));
    TRY(value_integer_field(runtime, value, known->count, &used));
    if (known->kind == COLLECTION_SET || known->kind == COLLECTION_DICTIONARY)
        TRY(value_integer_field(runtime, value, "_freeCount", &unused));
    if (known->kind == COLLECTION_QUEUE)
        TRY(value_integer_field(runtime, value, "_head", &head));
    if (unused < 0 || unused > used || used > collection->shape.count || head < 0 ||
        (head && head >= collection->shape.count))
        return damaged(collection, "its count does not fit its array");
    collection->slot = (uint64_t)head;
    collection->slot_count = (uint64_t)used;
    collection->count = (uint64_t)(used - unused);
    return NULL;
}

static struct error *open_concurrent(struct collection *collection, const struct value *value)
{
    struct runtime *runtime = collection->runtime;
    struct value tables;
    struct value array;
    TRY(value_field(runtime, value, "_tables", &tables));
    TRY(value_field(runtime, &tables, "_countPerLock", &array));
    TRY(use_array(collection, &array));
    uint64_t total = 0;
    for (uint64_t i = 0; i < collection->slot_count; i++) {
        struct value count;
        struct place place = slot_place(collection, i);
        TRY(value_at(runtime, &place, &count));
        if (count.storage != ELEMENT_I4 || value_integer(&count) < 0)
            return damaged(collection, "its counts are wrong");
        total += count.bits;
    }
    collection->slot_count = 0;
    TRY(value_field(runtime, &tables, "_buckets", &array));
    TRY(use_array(collection, &array));
    collection->count = total;
    return NULL;
}

// The compiler keeps an array's first contents in a struct that has a size and no fields.
static struct error *open_image_data(struct collection *collection, const struct value *value)
{
    const struct metadata *metadata;
    struct type_token token;
    uint64_t byte;
    TRY(module_metadata(collection->runtime, value->type->module, &metadata));
    TRY(metadata_type_size(metadata, value->type->token, &collection->shape.count));
    TRY(system_type_find(collection->runtime, "Byte", &token, &byte));
    collection->first = (struct place){value->data, ELEMENT_U1, .is_in_image = true};
    collection->shape.element_size = 1;
    return exact_type_of(collection->runtime, byte, &collection->first.type);
}

static struct error *open_buffer(struct collection *collection, const struct value *value)
{
    const struct type_members *members;
    TRY(type_members(collection->runtime, value->type, &members));
    if (value->is_in_image && !members->all.count)
        TRY(open_image_data(collection, value));
    if (members->repeat_count) {
        struct method_table table;
        TRY(method_table_read(collection->runtime, value->type->layout, &table));
        TRY(member_place(collection->runtime, value, members->all.items, &collection->first));
        const struct exact_type *item =
            collection->first.type ? collection->first.type : &(struct exact_type){.storage = ELEMENT_CLASS};
        TRY(exact_type_size(collection->runtime, item, &collection->shape.element_size));
        collection->shape.count = members->repeat_count;
        if ((uint64_t)collection->shape.count * collection->shape.element_size > table.base_size)
            return damaged(collection, "its items do not fit it");
    }
    collection->count = collection->shape.count;
    collection->kind = collection->count ? COLLECTION_BUFFER : COLLECTION_NONE;
    return NULL;
}

struct error *collection_open(struct runtime *runtime, const struct value *value,
                              struct collection *collection)
{
    *collection = (struct collection){
        .runtime = runtime, .base = value->type, .address = value->object ? value->object : value->data};
    if (value->kind == VALUE_STRUCT)
        return open_buffer(collection, value);
    if (value->kind == VALUE_ARRAY) {
        TRY(use_array(collection, value));
        collection->kind = COLLECTION_ARRAY;
    }
    for (size_t i = 0; value->kind == VALUE_CLASS && i < COUNT_OF(known_collections) && !collection->kind;
         i++) {
        const struct known_collection *known = &known_collections[i];
        TRY(exact_type_ancestor(runtime, value->type, known->definition, &collection->base));
        if (!collection->base)
            continue;
        TRY(known->array ? open_plain(collection, value, known) : open_concurrent(collection, value));
        collection->kind = known->kind;
    }
    return NULL;
}

void collection_deinit(struct collection *collection)
{
    map_deinit(&collection->seen_nodes);
}

static struct error *next_entry(struct collection *collection, struct collection_item *item, bool *is_found)
{
    struct runtime *runtime = collection->runtime;
    bool is_set = collection->kind == COLLECTION_SET;
    while (collection->slot < collection->slot_count) {
        struct place place = slot_place(collection, collection->slot++);
        struct value entry;
        int64_t next;
        TRY(value_at(runtime, &place, &entry));
        TRY(value_integer_field(runtime, &entry, is_set ? "Next" : "next", &next));
        if (next < END_OF_BUCKET)
            continue;
        *is_found = true;
        TRY(field_place(runtime, &entry, is_set ? "Value" : "value", &item->value));
        return is_set ? NULL : field_place(runtime, &entry, "key", &item->key);
    }
    return NULL;
}

static struct error *next_node(struct collection *collection, struct collection_item *item, bool *is_found)
{
    struct runtime *runtime = collection->runtime;
    struct value *node = &collection->node;
    if (node->kind != VALUE_NULL)
        TRY(value_field(runtime, node, "_next", node));
    while (node->kind == VALUE_NULL && collection->slot < collection->slot_count) {
        struct place place = slot_place(collection, collection->slot++);
        TRY(value_at(runtime, &place, node));
        TRY(value_field(runtime, node, "_node", node));
    }
    if (node->kind == VALUE_NULL)
        return NULL;
    if (map_get(&collection->seen_nodes, node->object))
        return damaged(collection, "it has the same node twice");
    TRY(map_put(&collection->seen_nodes, node->object, collection));
    *is_found = true;
    TRY(field_place(runtime, node, "_key", &item->key));
    return field_place(runtime, node, "_value", &item->value);
}

struct error *collection_next(struct collection *collection, struct collection_item *item, bool *is_found)
{
    uint64_t position = collection->position;
    bool is_expected = position < collection->count;
    *item = (struct collection_item){position};
    *is_found = false;
    if (is_hashed(collection)) {
        TRY(collection->kind == COLLECTION_CONCURRENT_DICTIONARY ? next_node(collection, item, is_found)
                                                                 : next_entry(collection, item, is_found));
        if (*is_found != is_expected)
            return damaged(collection, is_expected ? "it has fewer items than it says"
                                                   : "it has more items than it says");
    } else if (is_expected) {
        *is_found = true;
        item->value = slot_place(collection, collection->kind == COLLECTION_STACK
                                                 ? collection->count - 1 - position
                                                 : (collection->slot + position) % collection->shape.count);
    }
    collection->position += *is_found;
    return NULL;
}

struct error *collection_skip(struct collection *collection, uint64_t count)
{
    uint64_t end = collection->position + MIN(count, collection->count - collection->position);
    struct collection_item item;
    bool is_found;
    while (is_hashed(collection) && collection->position < end)
        TRY(collection_next(collection, &item, &is_found));
    collection->position = end;
    return NULL;
}
