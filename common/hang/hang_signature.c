#include "hang/hang_signature.h"

#include "analysis/method_name.h"
#include "base/cleanup.h"

typedef VECTOR(const char *) name_list;

// The names belong to the runtime.
static struct error *list_sites(struct runtime *runtime, const waiter_list *waiters, name_list *names)
{
    CLEANUP(text_deinit) struct text name = {0};
    vector_foreach (waiter, waiters) {
        if (!(*waiter)->site)
            continue;
        struct method_desc method;
        name.length = 0;
        TRY(method_desc_read(runtime, (*waiter)->site->code->body.method_desc, &method));
        TRY(method_open_name_append(runtime, &method, &name));
        const char *kept = arena_string(&runtime->arena, text_string(&name));
        TRY(kept ? vector_push(names, kept) : error_no_memory());
    }
    strings_sort(names->items, names->count);
    return text_error(&name);
}

// A cycle needs each of its places. Of a crowd, any but the commonest place is there by chance.
struct error *hang_signature_append_sites(struct runtime *runtime, const struct finding *finding,
                                          struct text *signature)
{
    CLEANUP(vector_deinit) name_list names = {0};
    TRY(list_sites(runtime, finding->kind == FINDING_QUEUE ? &finding->behind : &finding->threads, &names));
    bool is_cycle = finding->kind == FINDING_DEADLOCK || finding->kind == FINDING_TASK_CYCLE;
    const char *commonest = NULL;
    for (size_t first = 0, end = 0, most = 0; first < names.count; first = end) {
        while (end < names.count && strcmp(names.items[end], names.items[first]) == 0)
            end++;
        if (is_cycle) {
            text_printf(signature, "%s%s", first ? ", " : " in ", names.items[first]);
        } else if (end - first > most) {
            most = end - first;
            commonest = names.items[first];
        }
    }
    if (commonest)
        text_printf(signature, " in %s", commonest);
    return NULL;
}
