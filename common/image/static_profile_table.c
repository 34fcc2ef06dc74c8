#include "image/static_profile_table.h"

#include "base/cleanup.h"
#include "image/native_array.h"
#include "image/native_hashtable.h"

enum { RECORDS_FOLLOW = 1, RECORDS_CAME_BEFORE = 3, VERSION_SHIFT = 2, MAX_IMAGE_VALUES = 1 << 24 };

static struct error *damaged(void)
{
    return error_new(ERROR_BAD_DATA, "the table of its static profile is damaged");
}

// `budget` keeps entries that all lead to one long signature from taking time and memory without end.
static struct error *parse_entry(struct span part, uint64_t offset, struct arena *arena, size_t *budget,
                                 struct static_profile_entry *entry)
{
    struct cursor in = {.bytes = part};
    cursor_seek(&in, offset);
    TRY(native_method_parse(&in, arena, &entry->method));
    if (in.position - offset > *budget)
        return damaged();
    *budget -= in.position - offset;
    uint32_t form = native_unsigned(&in);
    if (form >> VERSION_SHIFT)
        return error_new(ERROR_BAD_DATA, "its static profile has version %u, and this clrlens knows 0",
                         form >> VERSION_SHIFT);
    size_t here = in.position;
    if (form == RECORDS_CAME_BEFORE)
        cursor_seek(&in, here - native_unsigned(&in));
    else if (form != RECORDS_FOLLOW)
        return damaged();
    entry->records = cursor_bytes(&in, part.size - in.position);
    return in.overrun ? damaged() : NULL;
}

struct error *static_profile_table_parse(struct span part, struct arena *arena,
                                         static_profile_entry_list *entries)
{
    CLEANUP(vector_deinit) element_offset_list offsets = {0};
    TRY(error_context(native_hashtable_elements(part, &offsets), "the table of its static profile"));
    size_t budget = part.size;
    vector_foreach (offset, &offsets) {
        struct static_profile_entry entry;
        TRY(parse_entry(part, *offset, arena, &budget, &entry));
        TRY(vector_push(entries, entry));
    }
    return NULL;
}

struct error *static_profile_records_parse(const struct static_profile_entry *entry, struct arena *arena,
                                           size_t *total, pgo_record_list *records)
{
    if (*total > MAX_IMAGE_VALUES)
        return error_new(ERROR_BAD_DATA, "its static profile has over %d values", MAX_IMAGE_VALUES);
    struct error *error = pgo_packed_parse(entry->records, arena, records);
    vector_foreach (record, records)
        *total += sizeof *record / sizeof *record->values + record->count;
    return error;
}
