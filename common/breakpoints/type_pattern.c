#include "breakpoints/type_pattern.h"

#include "analysis/type_name.h"
#include "base/chain.h"
#include "base/cleanup.h"
#include "image/metadata.h"

#include <ctype.h>

// The length of `name` without a last `N.
static size_t without_arity(const char *name, size_t length)
{
    size_t end = length;
    while (end && isdigit((unsigned char)name[end - 1]))
        end--;
    return end && end < length && name[end - 1] == '`' ? end - 1 : length;
}

static bool is_separator(char character)
{
    return character == '.' || character == '+';
}

// From the ends, which is where the two are aligned.
enum pattern_match type_pattern_compare(const char *name, size_t length, struct span written)
{
    const char *pattern = (const char *)written.data;
    for (size_t left = written.size; left; left--, length--) {
        if (without_arity(pattern, left) == left)
            length = without_arity(name, length);
        if (!length)
            return MATCH_NONE;
        char wanted = pattern[left - 1];
        if (name[length - 1] != wanted && !(name[length - 1] == '+' && (wanted == '.' || wanted == '/')))
            return MATCH_NONE;
    }
    return !length ? MATCH_WHOLE : is_separator(name[length - 1]) ? MATCH_END : MATCH_NONE;
}

struct error *type_pattern_match(struct runtime *runtime, uint64_t module, uint32_t token,
                                 struct span pattern, enum pattern_match *match)
{
    CLEANUP(text_deinit) struct text name = {0};
    TRY(type_def_name_append(runtime, module, token, &name));
    *match = type_pattern_compare(text_string(&name), name.length, pattern);
    return text_error(&name);
}

struct error *type_pattern_covers(struct runtime *runtime, uint64_t method_table, const char *pattern,
                                  bool *covers)
{
    struct chain chain = {.name = "a type's base classes"};
    enum pattern_match match = MATCH_NONE;
    for (struct method_table table = {.parent = method_table}; table.parent && !match;) {
        TRY(chain_step(&chain, table.parent));
        TRY(method_table_read(runtime, table.parent, &table));
        if (token_row(table.token))
            TRY(type_pattern_match(runtime, table.module, table.token, pattern_of(pattern, strlen(pattern)),
                                   &match));
    }
    *covers = match != MATCH_NONE;
    return NULL;
}
