#include "heap/item_search.h"

#include "base/cleanup.h"
#include "heap/characters.h"
#include "heap/collection.h"
#include "heap/scalar_text.h"

#include <errno.h>
#include <inttypes.h>

static bool parse_index(const char **word, int64_t *index)
{
    char *end;
    const char *start = *word + strspn(*word, " ");
    const char *digits = start + (*start == '-');
    errno = 0;
    *index = strtoll(start, &end, digits[0] == '0' && (digits[1] | ' ') == 'x' ? 16 : 10);
    *word = end + strspn(end, " ");
    return end != start && !errno;
}

static struct error *find_position(const struct collection *collection, const char *word, uint64_t *position)
{
    bool is_array = collection->kind == COLLECTION_ARRAY;
    uint32_t rank = is_array ? collection->shape.rank : 1;
    const char *rest = word;
    *position = 0;
    for (uint32_t i = 0; i < rank; i++) {
        int64_t index;
        if (!parse_index(&rest, &index) || *rest++ != (i + 1 < rank ? ',' : 0))
            return error_new(ERROR_USAGE, "[%s] is no index of it, which takes %u number%s", word, rank,
                             rank > 1 ? "s with commas between them" : "");
        int64_t first = is_array ? collection->shape.lower_bounds[i] : 0;
        int64_t length = (int64_t)(is_array ? collection->shape.lengths[i] : collection->count);
        if (!length)
            return error_new(ERROR_NOT_FOUND, "it is empty");
        if (index < first || index >= first + length)
            return error_new(ERROR_NOT_FOUND, "the index %" PRId64 " is not within %" PRId64 " to %" PRId64,
                             index, first, first + length - 1);
        *position = *position * (uint64_t)length + (uint64_t)(index - first);
    }
    return NULL;
}

static struct error *key_matches(struct runtime *runtime, const struct place *place, const char *word,
                                 bool is_string, bool *matches)
{
    *matches = false;
    struct value key;
    CLEANUP(text_deinit) struct text text = {0};
    TRY(value_at(runtime, place, &key));
    TRY(value_unwrap(runtime, &key));
    if (key.kind == VALUE_STRING) {
        CLEANUP(characters_deinit) struct characters characters = {0};
        TRY(characters_read(runtime, &key, 0, strlen(word), &characters));
        units_append(characters.units.items, characters.units.count, 0, &text);
        *matches = characters.length == characters.units.count && strcmp(text_string(&text), word) == 0;
    } else if (!is_string) {
        enum scalar_kind kind;
        int64_t number;
        const char *rest = word;
        TRY(scalar_append(runtime, &key, &text, &kind));
        *matches = (kind && strcmp(text_string(&text), word) == 0) ||
                   (value_is_integer(&key) && parse_index(&rest, &number) && !*rest &&
                    number == value_integer(&key) && (number >= 0 || value_is_signed(&key)));
    }
    return text_error(&text);
}

struct error *item_find(struct runtime *runtime, const struct value *value, const char *word, bool is_string,
                        struct place *place)
{
    CLEANUP(collection_deinit) struct collection collection = {0};
    TRY(collection_open(runtime, value, &collection));
    if (!collection.kind)
        return error_new(ERROR_NOT_FOUND, "a %s has no items that clrlens knows. Go by its fields",
                         value->type->name);
    if (!collection_has_keys(&collection)) {
        uint64_t position;
        TRY(find_position(&collection, word, &position));
        TRY(collection_skip(&collection, position));
    }
    for (bool matches = false; !matches;) {
        struct collection_item item;
        TRY(collection_next(&collection, &item, &matches));
        if (!matches)
            return error_new(ERROR_NOT_FOUND, "none of its %" PRIu64 " keys is exactly '%s'",
                             collection.count, word);
        *place = item.value;
        if (collection_has_keys(&collection))
            TRY(key_matches(runtime, &item.key, word, is_string, &matches));
    }
    return NULL;
}
