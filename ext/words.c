#include "words.h"

#include <ctype.h>
#include <string.h>

struct error *words_split(const char *line, struct words *words)
{
    char *next = arena_alloc(&words->storage, strlen(line) + 1);
    if (!next)
        return error_no_memory();
    char quote = 0;
    while (*line) {
        if (isspace((unsigned char)*line)) {
            line++;
            continue;
        }
        TRY(vector_push(&words->all, next));
        for (; *line && (quote || !isspace((unsigned char)*line)); line++) {
            if (quote ? *line == quote : *line == '"' || *line == '\'')
                quote = (char)(quote ? 0 : *line);
            else
                *next++ = *line;
        }
        next++;
    }
    return quote ? error_new(ERROR_USAGE, "the command has an unclosed %c. Add the closing one", quote)
                 : NULL;
}

void words_deinit(struct words *words)
{
    vector_deinit(&words->all);
    arena_deinit(&words->storage);
}

const char *skip_byte_order_mark(const char *text)
{
    static const char mark[] = "\xef\xbb\xbf";
    return strncmp(text, mark, strlen(mark)) == 0 ? text + strlen(mark) : text;
}
