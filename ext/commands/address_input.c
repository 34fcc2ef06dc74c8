// Reads addresses from standard input.
#include "commands/address.h"

#include "base/cleanup.h"
#include "words.h"

#include <ctype.h>
#include <errno.h>
#include <poll.h>
#include <stdio.h>

enum { POLL_MILLISECONDS = 100 };

static struct error *malformed(size_t line, const char *text)
{
    return error_new(
        ERROR_USAGE,
        "line %zu of the input has '%s', which is not a 64-bit hexadecimal address. Give only addresses",
        line, text);
}

static struct error *add_word(struct text *word, size_t line, address_list *addresses)
{
    const char *text = text_string(word);
    if (line == 1)
        text = skip_byte_order_mark(text);
    word->length = 0;
    uint64_t address;
    if (!*text)
        return text_error(word);
    if (parse_hex(text, &address) == HEX_PARSED)
        return vector_push(addresses, address);
    return malformed(line, text);
}

// Waits in short steps, because the debuggers restart a read that Ctrl-C interrupts.
static struct error *read_from_terminal(const struct host *host, int *next)
{
    struct pollfd terminal = {.fd = STDIN_FILENO, .events = POLLIN};
    while (poll(&terminal, 1, POLL_MILLISECONDS) <= 0) {
        if (host->interrupted(host->context))
            return error_interrupted();
    }
    unsigned char byte;
    *next = read(STDIN_FILENO, &byte, 1) == 1 ? byte : EOF;
    return NULL;
}

static struct error *read_from_stream(const struct host *host, int *next)
{
    while ((*next = getc_unlocked(stdin)) == EOF && ferror(stdin)) {
        if (errno != EINTR)
            return error_new(ERROR_SYSTEM, "cannot read standard input: %s", strerror(errno));
        if (host->interrupted(host->context))
            return error_interrupted();
        clearerr(stdin);
    }
    return NULL;
}

static struct error *read_words(struct session *session, address_list *addresses)
{
    CLEANUP(text_deinit) struct text word = {0};
    size_t line = 1;
    bool is_terminal = isatty(STDIN_FILENO);
    for (;;) {
        int next = EOF;
        TRY(is_terminal ? read_from_terminal(&session->host, &next)
                        : read_from_stream(&session->host, &next));
        if (next == '\0') {
            return error_new(
                ERROR_USAGE,
                "line %zu of the input has a zero byte, as UTF-16 has. Save it as ASCII or UTF-8", line);
        }
        if (next == EOF || next == ',' || isspace(next)) {
            TRY(add_word(&word, line, addresses));
            if (next == EOF)
                return NULL;
            line += next == '\n';
        } else if (word.length == MAX_WORD_SIZE) {
            return malformed(line, text_string(&word));
        } else {
            text_append_char(&word, (char)next);
        }
    }
}

struct error *addresses_read_input(struct session *session, address_list *addresses)
{
    flockfile(stdin);
    struct error *error = read_words(session, addresses);
    clearerr(stdin);
    funlockfile(stdin);
    return error;
}
