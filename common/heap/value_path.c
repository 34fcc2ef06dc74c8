#include "heap/value_path.h"

#include "analysis/property_field.h"
#include "analysis/type_search.h"
#include "base/cleanup.h"
#include "contracts/statics.h"
#include "heap/item_search.h"

struct step {
    bool is_index;
    bool is_quoted;
    const char *word;
    size_t length;
};

// A bracket closes a key only if the path can go on from there, so most keys need no quotes.
static const char *find_closer(const char *from, const char *closer)
{
    for (; (from = strstr(from, closer)); from++) {
        char after = from[strlen(closer)];
        if (!after || after == '.' || after == '[')
            return from;
    }
    return NULL;
}

// The length of a name. The compiler's names and generic arguments have dots and brackets inside <>.
static size_t name_length(const char *name)
{
    size_t length = 0;
    for (int depth = 0; name[length] && (depth > 0 || !strchr(".[", name[length])); length++)
        depth += (name[length] == '<') - (name[length] == '>');
    return length;
}

static struct error *read_step(const char **path, struct step *step)
{
    const char *next = *path;
    *step = (struct step){.is_index = *next == '[', .is_quoted = *next == '[' && next[1] == '"'};
    step->word = next + 1 + step->is_quoted;
    const char *end = step->is_index ? find_closer(step->word, step->is_quoted ? "\"]" : "]")
                                     : step->word + name_length(step->word);
    if (!end || (!step->is_index && (*next != '.' || end == step->word)))
        return error_new(ERROR_USAGE, "the path is malformed at '%s'. Write one as .Customer.Orders[3].Id",
                         next);
    step->length = (size_t)(end - step->word);
    *path = end + step->is_index + step->is_quoted;
    return NULL;
}

struct error *value_path_check(const char *path)
{
    struct step step;
    while (*path)
        TRY(read_step(&path, &step));
    return NULL;
}

static struct error *read_static(struct runtime *runtime, const struct managed_thread *thread,
                                 const struct member *member, struct value *value)
{
    struct place place;
    enum class_state state = CLASS_HAS_NO_CONSTRUCTOR;
    TRY(static_place(runtime, member, thread, &place));
    if (!place.address && member->field->is_thread_static)
        return error_new(ERROR_NOT_FOUND,
                         "%s is a thread static, and the current thread has never used it. 'dumpclass %s' "
                         "shows it for each thread",
                         member->name, member->owner->name);
    if (!place.address)
        return error_new(ERROR_NOT_FOUND,
                         "the runtime has made no room for %s, since no code has used the statics of %s",
                         member->name, member->owner->name);
    if (!member->field->has_rva)
        TRY(class_state_read(runtime, member->owner->handle, &state));
    if (state == CLASS_PENDING || state == CLASS_FAILED)
        TRY(runtime_notice(runtime, state == CLASS_FAILED
                                        ? "the static's class constructor has failed"
                                        : "the static's class constructor has not run to its end"));
    return value_at(runtime, &place, value);
}

static struct error *follow_name(struct runtime *runtime, const struct managed_thread *thread,
                                 const char *name, struct value *value)
{
    const struct member *member;
    struct place place;
    TRY(member_by_source_name(runtime, value->type, name, &member));
    if (member->field->is_static)
        return read_static(runtime, thread, member, value);
    TRY(member_place(runtime, value, member, &place));
    return value_at(runtime, &place, value);
}

static struct error *follow_step(struct runtime *runtime, const struct managed_thread *thread,
                                 const struct step *step, struct value *value)
{
    CLEANUP(free_pointer) char *word = strndup(step->word, step->length);
    if (!word)
        return error_no_memory();
    bool is_nullable = value->kind == VALUE_STRUCT && exact_type_is(value->type, "System.Nullable`1");
    if (is_nullable &&
        (strcmp(word, "hasValue") == 0 || strcmp(word, "HasValue") == 0 || strcmp(word, "value") == 0))
        return follow_name(runtime, thread, word, value);
    TRY(value_unwrap(runtime, value));
    if (value->kind == VALUE_NULL)
        return error_new(ERROR_NOT_FOUND, "it is null");
    if (value->kind == VALUE_POINTER)
        return error_new(ERROR_NOT_FOUND,
                         "it is a pointer. 'dumpvc MT ADDR' shows a struct that one points to");
    if (!step->is_index)
        return is_nullable && strcmp(word, "Value") == 0 ? NULL : follow_name(runtime, thread, word, value);
    struct place place;
    TRY(item_find(runtime, value, word, step->is_quoted, &place));
    return value_at(runtime, &place, value);
}

struct error *value_path_follow(struct runtime *runtime, const struct managed_thread *thread,
                                const char *start, const char *path, struct value *value)
{
    for (const char *rest = path; *rest;) {
        int done = (int)(rest - path);
        struct step step;
        TRY(read_step(&rest, &step));
        TRY(error_context(follow_step(runtime, thread, &step, value), "cannot go on from %s%.*s", start, done,
                          path));
    }
    return NULL;
}

static struct error *find_static(struct runtime *runtime, const char *type_name, const char *name,
                                 bool *has_type, struct member *found)
{
    const struct exact_type *type;
    TRY(type_find(runtime, type_name, &type));
    *has_type = true;
    const struct member *member;
    TRY(member_by_source_name(runtime, type, name, &member));
    *found = *member;
    if (!member->field->is_static)
        return error_new(ERROR_NOT_FOUND,
                         "%s is not static. 'dumpheap -type %s' finds the objects that have it", name,
                         type->name);
    return NULL;
}

// Any dot may be the one that ends the type's name. Of several failures, that which got furthest is told.
struct error *static_path_follow(struct runtime *runtime, const struct managed_thread *thread,
                                 const char *path, struct value *value)
{
    CLEANUP(error_cleanup) struct error *best = NULL;
    bool best_has_type = false;
    for (const char *dot = path + name_length(path); *dot == '.'; dot += 1 + name_length(dot + 1)) {
        struct member member = {0};
        bool has_type = false;
        const char *rest = dot + 1 + name_length(dot + 1);
        CLEANUP(free_pointer) char *type_name = strndup(path, (size_t)(dot - path));
        CLEANUP(free_pointer) char *start = strndup(path, (size_t)(rest - path));
        if (!type_name || !start)
            return error_no_memory();
        struct error *error = find_static(runtime, type_name, start + (dot + 1 - path), &has_type, &member);
        if (!error) {
            TRY(read_static(runtime, thread, &member, value));
            return value_path_follow(runtime, thread, start, rest, value);
        }
        if (error_is_fatal(error))
            return error;
        has_type |= error->code == ERROR_USAGE; // several
        if (has_type || !best_has_type) {
            error_destroy(best);
            best = TAKE(error);
            best_has_type = has_type;
        }
        error_destroy(error);
    }
    if (best_has_type)
        return TAKE(best);
    return error_new(ERROR_NOT_FOUND, "'%s' is no address, and %s. A static is written Namespace.Type.Field",
                     path, best ? best->message : "names no type");
}
