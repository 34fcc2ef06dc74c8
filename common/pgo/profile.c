#include "pgo/profile.h"

#include "base/cleanup.h"

void pgo_profile_deinit(struct pgo_profile *profile)
{
    arena_deinit(&profile->arena);
    vector_deinit(&profile->methods);
    vector_deinit(&profile->handles);
    map_deinit(&profile->handle_numbers);
}

struct error *pgo_profile_keep_text(struct pgo_profile *profile, struct text *text, const char **kept)
{
    *kept = arena_string(&profile->arena, text_string(text));
    return *kept ? text_error(text) : error_no_memory();
}

struct error *pgo_profile_keep_records(struct pgo_profile *profile, const pgo_record_list *records,
                                       pgo_record_list *kept)
{
    *kept = (pgo_record_list){0};
    if (!records->count)
        return NULL;
    kept->items = arena_copy(&profile->arena, records->items, records->count * sizeof *records->items);
    kept->count = kept->items ? records->count : 0;
    return kept->items ? NULL : error_no_memory();
}

uint64_t pgo_profile_find_handle(const struct pgo_profile *profile, uint64_t key)
{
    const uint64_t *number = map_get(&profile->handle_numbers, key);
    return number ? *number : HANDLE_NULL;
}

struct error *pgo_profile_add_handle(struct pgo_profile *profile, uint64_t key, struct pgo_handle handle,
                                     uint64_t *number)
{
    *number = FIRST_HANDLE + profile->handles.count;
    uint64_t *kept = arena_copy(&profile->arena, number, sizeof *number);
    if (!kept)
        return error_no_memory();
    TRY(vector_push(&profile->handles, handle));
    return map_put(&profile->handle_numbers, key, kept);
}

const struct pgo_handle *pgo_profile_handle(const struct pgo_profile *profile, uint64_t number)
{
    return number < FIRST_HANDLE ? NULL : &profile->handles.items[number - FIRST_HANDLE];
}

bool pgo_has_counts(const pgo_record_list *records)
{
    size_t counters = 0;
    vector_foreach (record, records) {
        if (pgo_is_counter(record) && (counters++ || record->values[0] || pgo_role(record) == ROLE_BLOCK))
            return true;
    }
    return false;
}

uint64_t pgo_counter_total(const struct pgo_method *method)
{
    uint64_t total = 0;
    vector_foreach (record, &method->records)
        total = saturated_sum(total, pgo_is_counter(record) ? record->values[0] : 0);
    return total;
}

static const char *skip_brackets(const char *name)
{
    size_t depth = 0;
    do {
        depth += *name == '[';
        depth -= *name == ']';
    } while (*++name && depth);
    return name;
}

bool pgo_name_matches(const char *name, const char *wanted)
{
    while (*name && *name != '(') {
        if (*name == *wanted || (*name == '+' && *wanted == '/')) {
            name++;
            wanted++;
        } else if (*name == '`') {
            name += 1 + strspn(name + 1, "0123456789");
        } else if (*name == '[') {
            name = skip_brackets(name);
        } else {
            return false;
        }
    }
    return !*wanted || strcmp(name, wanted) == 0;
}
