#include "profile/kernel_symbols.h"

#include "base/cleanup.h"

#include <stdio.h>
#include <string.h>

// Code that is not listed, such as a packet filter's, must not take the name of whatever is before it.
enum { MAX_FUNCTION_SIZE = 1 << 16, MAX_LINE_SIZE = 1024 };

// A line is "ADDRESS TYPE NAME", and perhaps a module.
static struct error *add_line(struct kernel_symbols *symbols, char *line)
{
    char *rest;
    uint64_t start = strtoull(line, &rest, 16);
    if (!start || strlen(rest) < strlen(" t ") || !strchr("tTwW", rest[1]))
        return NULL;
    rest += strlen(" t ");
    rest[strcspn(rest, "\t\n")] = '\0';
    // The padding before each function has a symbol too.
    if (strncmp(rest, "__pfx_", strlen("__pfx_")) == 0)
        return NULL;
    const char *name = arena_string(&symbols->names, rest);
    return name ? vector_push(&symbols->all, (struct kernel_symbol){start, name}) : error_no_memory();
}

static struct error *read_symbols(struct kernel_symbols *symbols)
{
    FILE *file = fopen("/proc/kallsyms", "re");
    struct error *error = NULL;
    for (char line[MAX_LINE_SIZE]; file && !error && fgets(line, sizeof line, file);)
        error = add_line(symbols, line);
    if (file)
        fclose(file);
    vector_sort(&symbols->all);
    symbols->is_read = true;
    return error;
}

struct error *kernel_symbol_find(struct kernel_symbols *symbols, uint64_t address, const char **name)
{
    if (!symbols->is_read)
        TRY(read_symbols(symbols));
    const struct kernel_symbol *symbol = vector_floor(&symbols->all, address);
    *name = symbol && address - symbol->start < MAX_FUNCTION_SIZE ? symbol->name : NULL;
    return NULL;
}

void kernel_symbols_deinit(struct kernel_symbols *symbols)
{
    vector_deinit(&symbols->all);
    arena_deinit(&symbols->names);
}
