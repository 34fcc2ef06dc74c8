#include "scripting/object_search.h"

#include "analysis/display_name.h"
#include "analysis/type_search.h"
#include "base/chain.h"
#include "base/cleanup.h"
#include "commands/heap_output.h"
#include "damage_report.h"
#include "heap/heap_cursor.h"
#include "scripting/script_read.h"
#include "target/shrink_guard.h"

enum { UNJUDGED, WANTED, UNWANTED };

struct object_search {
    struct session *session;
    char *type_name;
    bool takes_derived;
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
    free(search->type_name);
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
    return heap_cursor_create(view->runtime, view->heap, &view->report, &search->cursor);
}

struct error *object_search_create(struct session *session, const char *type_name, bool takes_derived,
                                   struct text *gaps, struct object_search **result)
{
    struct object_search *search = calloc(1, sizeof *search);
    if (!search)
        return error_no_memory();
    *search = (struct object_search){
        session, type_name ? strdup(type_name) : NULL, takes_derived, {.runtime = session->runtime}};
    struct error *error = type_name && !search->type_name ? error_no_memory() : answer(search, begin, gaps);
    if (error)
        object_search_destroy(TAKE(search));
    *result = search;
    return error;
}

static struct error *has_name(const struct object_search *search, uint64_t method_table, bool *has)
{
    struct chain chain = {.name = "a type's list of base classes"};
    while (method_table) {
        const char *name;
        struct method_table table;
        TRY(chain_step(&chain, method_table));
        TRY(type_display_name(search->view.runtime, method_table, &name));
        *has = strcmp(name, search->type_name) == 0;
        if (*has || !search->takes_derived)
            break;
        TRY(method_table_read(search->view.runtime, method_table, &table));
        method_table = table.parent;
    }
    return NULL;
}

static struct error *judge(struct object_search *search, const struct object_type *type)
{
    while (search->verdicts.count <= type->index)
        TRY(vector_push(&search->verdicts, UNJUDGED));
    bool is_wanted = !search->type_name && !type->is_free;
    CLEANUP(error_cleanup)
    struct error *error =
        search->type_name && !type->is_free ? has_name(search, type->method_table, &is_wanted) : NULL;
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

// A misspelt name must not pass for a type without objects. An array's is judged by its elements'.
static struct error *check_name(const struct object_search *search)
{
    struct runtime *runtime = search->view.runtime;
    size_t length = strlen(search->type_name);
    while (length && strchr("[,*]", search->type_name[length - 1]))
        length--;
    CLEANUP(free_pointer) char *stem = strndup(search->type_name, length);
    CLEANUP(vector_deinit) address_list handles = {0};
    TRY(stem ? types_named(runtime, stem, &handles) : error_no_memory());
    const char *similar = NULL;
    vector_foreach (handle, &handles) {
        TRY(type_display_name(runtime, *handle, &similar));
        if (strcmp(similar, stem) == 0)
            return NULL;
    }
    if (similar)
        return error_new(ERROR_NOT_FOUND, "no loaded type is named %s. Write its name in full, as in %s",
                         stem, similar);
    return error_new(ERROR_NOT_FOUND, "no loaded type is named %s. 'dumpheap -stat' lists the names", stem);
}

static struct error *conclude(struct object_search *search)
{
    struct heap_view *view = &search->view;
    TRY(heap_view_put_skipped(view));
    TRY(heap_view_tolerate(
        view, error_context(TAKE(search->unnamed), "objects whose type has no name were left out")));
    if (!search->type_name || search->has_found || !writer_is_complete(view->out))
        return NULL;
    // Every object's type has been named, so the answer stands even if some other type cannot be.
    CLEANUP(error_cleanup) struct error *error = check_name(search);
    return error && error->code == ERROR_NOT_FOUND ? TAKE(error) : error_unless_fatal(TAKE(error));
}

struct error *object_search_conclude(struct object_search *search, struct text *gaps)
{
    return answer(search, conclude, gaps);
}
