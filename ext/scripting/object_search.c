#include "scripting/object_search.h"

#include "base/cleanup.h"
#include "commands/heap_output.h"
#include "damage_report.h"
#include "heap/heap_cursor.h"
#include "scripting/script_read.h"
#include "scripting/type_filter.h"
#include "target/shrink_guard.h"

enum { UNJUDGED, WANTED, UNWANTED };

struct object_search {
    struct session *session;
    struct type_filter filter; // unless it has no name
    struct heap_view view;
    struct heap_cursor *cursor;
    const struct heap_object *next;
    size_t left;
    VECTOR(uint8_t) verdicts; // by the type's index
    bool has_found;
    struct error *unnamed; // why some type could not be judged
};

void object_search_destroy(struct object_search *search)
{
    if (!search)
        return;
    heap_cursor_destroy(search->cursor);
    heap_view_deinit(&search->view);
    vector_deinit(&search->verdicts);
    error_destroy(search->unnamed);
    type_filter_deinit(&search->filter);
    free(search);
}

// Makes an answer of `part` as a command would, so that scripts judge both in one way.
static struct error *answer(struct object_search *search, struct error *(*part)(struct object_search *search),
                            struct text *json)
{
    struct writer out;
    unsigned trips = shrink_guard_trips();
    writer_init(&out, text_sink(json), true, NULL);
    search->view.out = &out;
    CLEANUP(error_cleanup) struct error *error = damage_report(search->session, trips, part(search), &out);
    search->view.out = NULL;
    TRY(writer_finish(&out, error));
    return error_unless_fatal(TAKE(error));
}

static struct error *begin(struct object_search *search)
{
    struct heap_view *view = &search->view;
    TRY(heap_view_read(view));
    if (search->filter.name)
        TRY(type_filter_prepare(&search->filter));
    return heap_cursor_create(view->runtime, view->heap, &view->report, &search->cursor);
}

struct error *object_search_create(struct session *session, const char *type_name, bool takes_derived,
                                   struct text *gaps, struct object_search **result)
{
    struct object_search *search = calloc(1, sizeof *search);
    if (!search)
        return error_no_memory();
    *search = (struct object_search){session,
                                     {session->runtime, type_name ? strdup(type_name) : NULL, takes_derived},
                                     {.runtime = session->runtime}};
    struct error *error = type_name && !search->filter.name ? error_no_memory() : answer(search, begin, gaps);
    if (error)
        object_search_destroy(TAKE(search));
    *result = search;
    return error;
}

static struct error *judge(struct object_search *search, const struct object_type *type)
{
    while (search->verdicts.count <= type->index)
        TRY(vector_push(&search->verdicts, UNJUDGED));
    bool is_wanted = !search->filter.name && !type->is_free;
    CLEANUP(error_cleanup)
    struct error *error = search->filter.name && !type->is_free
                              ? type_filter_takes(&search->filter, type->method_table, &is_wanted)
                              : NULL;
    if (error && error_is_fatal(error))
        return TAKE(error);
    if (!search->unnamed)
        search->unnamed = TAKE(error);
    search->verdicts.items[type->index] = is_wanted ? WANTED : UNWANTED;
    search->has_found |= is_wanted;
    return NULL;
}

struct error *object_search_next(struct object_search *search, uint64_t *address)
{
    for (*address = 0; !*address && search->cursor; search->next++, search->left--) {
        if (!search->left)
            TRY(heap_cursor_next(search->cursor, &search->next, &search->left));
        if (!search->left)
            break;
        const struct object_type *type = search->next->type;
        if (type->index >= search->verdicts.count || search->verdicts.items[type->index] == UNJUDGED)
            TRY(judge(search, type));
        if (search->verdicts.items[type->index] == WANTED)
            *address = search->next->address;
    }
    return NULL;
}

static struct error *conclude(struct object_search *search)
{
    struct heap_view *view = &search->view;
    TRY(heap_view_put_skipped(view));
    TRY(heap_view_tolerate(
        view, error_context(TAKE(search->unnamed), "objects whose type has no name were left out")));
    if (!search->filter.name || search->has_found)
        return NULL;
    TRY(heap_view_tolerate(
        view, error_context(TAKE(search->filter.doubt), "the name may be a generic definition's")));
    // A wrong name must not pass for a type without objects. But if every object's type has been named, the
    // answer stands even if some other type cannot be.
    CLEANUP(error_cleanup) struct error *error = type_filter_check_name(&search->filter);
    bool is_wrong = error && (error->code == ERROR_USAGE ||
                              (error->code == ERROR_NOT_FOUND && writer_is_complete(view->out)));
    return is_wrong ? TAKE(error) : error_unless_fatal(TAKE(error));
}

struct error *object_search_conclude(struct object_search *search, struct text *gaps)
{
    return answer(search, conclude, gaps);
}
