#include "breakpoints/method_pattern.h"

#include "analysis/type_name.h"
#include "base/cleanup.h"

static bool begins_arguments(const char *name, const char *at)
{
    return *at == '[' || (*at == '<' && at != name && !strchr(".+/", at[-1]));
}

// Gives what follows the bracket that closes this one, or NULL.
static const char *after_brackets(const char *at)
{
    for (size_t depth = 0; *at; at++) {
        depth += *at == '<' || *at == '[';
        if ((*at == '>' || *at == ']') && !--depth)
            return at + 1;
    }
    return NULL;
}

bool name_append_bare(const char *name, struct text *bare)
{
    for (const char *at = name, *end; *at; at = end) {
        end = *at == '<' || *at == '[' ? after_brackets(at) : at + 1;
        if (!end || *at == '>' || *at == ']') {
            text_append(bare, at);
            return false;
        }
        if (!begins_arguments(name, at))
            text_append_bytes(bare, at, (size_t)(end - at));
    }
    return true;
}

bool name_has_arguments(const char *name)
{
    CLEANUP(text_deinit) struct text bare = {0};
    name_append_bare(name, &bare);
    return !bare.failed && bare.length < strlen(name);
}

// A method's name can have dots too, as in .ctor and System.IDisposable.Dispose. Gives an empty pattern
// unless the whole ends with this name.
static struct span type_before(const char *pattern, const char *method, size_t method_length)
{
    size_t length = strlen(pattern);
    size_t tail = method_length + 1;
    bool fits = length > tail && pattern[length - tail] == '.' &&
                memcmp(pattern + length - method_length, method, method_length) == 0;
    return pattern_of(pattern, fits ? length - tail : 0);
}

// Its name is <Outer>g__Name|1_2. One that shares variables with a lambda is in a class of the compiler's.
static struct error *match_local_function(struct runtime *runtime, uint64_t module, uint32_t type,
                                          const char *method, const char *pattern, enum pattern_match *match)
{
    static const char mark[] = "g__";
    const char *name = after_brackets(method);
    if (!name || strncmp(name, mark, strlen(mark)) != 0)
        return NULL;
    name += strlen(mark);
    struct span owner = type_before(pattern, name, strcspn(name, "|"));
    if (!owner.size)
        return NULL;
    CLEANUP(text_deinit) struct text type_name = {0};
    TRY(type_def_name_append(runtime, module, type, &type_name));
    const char *start = text_string(&type_name);
    const char *closure = strstr(start, "+<>c");
    *match = type_pattern_compare(start, closure ? (size_t)(closure - start) : type_name.length, owner);
    return text_error(&type_name);
}

struct error *method_pattern_match(struct runtime *runtime, uint64_t module, uint32_t type,
                                   const char *method, const char *pattern, enum method_match *match)
{
    CLEANUP(text_deinit) struct text bare = {0};
    if (strpbrk(method, "<[")) {
        name_append_bare(method, &bare);
        TRY(text_error(&bare));
        method = text_string(&bare);
    }
    enum pattern_match found = MATCH_NONE;
    bool is_exact = false;
    // An explicit implementation begins with its interface's name, of which any outer part may be left out.
    for (const char *tail = method; !found;) {
        struct span owner = type_before(pattern, tail, strlen(tail));
        if (owner.size)
            TRY(type_pattern_match(runtime, module, type, owner, &found));
        is_exact = found && tail == method;
        const char *dot = *method == '<' || *method == '.' ? NULL : strchr(tail, '.');
        if (!dot)
            break;
        tail = dot + 1;
    }
    if (!found && *method == '<')
        TRY(match_local_function(runtime, module, type, method, pattern, &found));
    *match = is_exact ? METHOD_MATCH_EXACT : found ? METHOD_MATCH_IN_SOURCE : METHOD_MATCH_NONE;
    return NULL;
}
