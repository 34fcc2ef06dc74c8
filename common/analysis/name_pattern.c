#include "analysis/name_pattern.h"

#include "base/cleanup.h"
#include "base/hash.h"

#include <ctype.h>

enum { LAST_BIT = 63 };

// In a form, x is a hexadecimal digit, and a dash is itself or the underscore that stands for it in a name.
static size_t length_of_form(const char *name, const char *form)
{
    size_t length = 0;
    for (; form[length]; length++) {
        if (form[length] == 'x' ? !isxdigit((unsigned char)name[length])
                                : name[length] != '-' && name[length] != '_')
            return 0;
    }
    return length;
}

// Zero unless a counter begins here.
static size_t counter_length(const char *name)
{
    size_t length = length_of_form(name, "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx");
    if (length)
        return length;
    // The word before a GUID can end in what looks like a part of it, as "Deserialize" does.
    length = length_of_form(name, "xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx");
    return length && !isxdigit((unsigned char)name[length]) ? length : strspn(name, "0123456789");
}

static uint64_t counter_bit(unsigned index)
{
    return UINT64_C(1) << MIN(index, LAST_BIT);
}

uint64_t name_pattern_hash(const char *name)
{
    uint64_t hash = 0;
    while (*name) {
        size_t length = counter_length(name);
        hash = hash_number(hash, length ? 0 : (unsigned char)*name);
        name += length ? length : 1;
    }
    return hash;
}

bool name_pattern_add(struct name_pattern *pattern, const char *name)
{
    uint64_t varying = 0;
    const char *first = pattern->first;
    for (unsigned index = 0; *first || *name;) {
        size_t first_length = counter_length(first);
        size_t length = counter_length(name);
        if (first_length && length) {
            if (first_length != length || memcmp(first, name, length) != 0)
                varying |= counter_bit(index);
            index++;
            first += first_length;
            name += length;
        } else if (first_length || length || *first++ != *name++) {
            return false;
        }
    }
    pattern->varying |= varying;
    return true;
}

void name_pattern_append(const struct name_pattern *pattern, struct text *text)
{
    unsigned index = 0;
    for (const char *next = pattern->first; *next;) {
        size_t length = counter_length(next);
        if (!length)
            text_append_char(text, *next++);
        else if (pattern->varying & counter_bit(index++))
            text_append_char(text, '#');
        else
            text_append_bytes(text, next, length);
        next += length;
    }
}
