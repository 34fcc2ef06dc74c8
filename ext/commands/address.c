#include "commands/address.h"

#include "base/cleanup.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>

enum { MAX_WORD_SIZE = 40, MAX_REGISTER_NAME = 16 };

enum hex_result { HEX_PARSED, HEX_NOT, HEX_TOO_LONG };

static enum hex_result parse_hex(const char *word, uint64_t *value)
{
    if (word[0] == '0' && (word[1] == 'x' || word[1] == 'X'))
        word += 2;
    enum hex_result result = *word ? HEX_PARSED : HEX_NOT;
    for (*value = 0; *word; word++) {
        unsigned digit = (unsigned)(*word - '0');
        unsigned letter = (unsigned)((*word | ' ') - 'a');
        if (digit > 9 && letter > 5)
            return HEX_NOT;
        if (*value >> 60)
            result = HEX_TOO_LONG;
        *value = *value << 4 | (digit <= 9 ? digit : 10 + letter);
    }
    return result;
}

static struct error *evaluate_register(struct session *session, const char *word, uint64_t *address)
{
    size_t length = strcspn(word, "+-");
    char *end = (char *)word + length;
    uint64_t offset = *end && isdigit((unsigned char)end[1]) ? strtoull(end, &end, 0) : 0;
    if (word[0] != '$' || *end || length < 2 || length > MAX_REGISTER_NAME)
        return error_new(ERROR_USAGE, "it is neither hexadecimal nor a register");
    char name[MAX_REGISTER_NAME] = {0};
    memcpy(name, word + 1, length - 1);

    struct target *target;
    CLEANUP(vector_deinit) thread_list threads = {0};
    TRY(session_target(session, &target));
    TRY(target_threads(target, &threads));
    if (!threads.count)
        return error_new(ERROR_NOT_FOUND, "the dump records no threads, so it has no registers");
    TRY(target_register(target, threads.items[0], name, address));
    *address += offset;
    return NULL;
}

struct error *address_parse(struct session *session, const char *word, uint64_t *address)
{
    enum hex_result result = parse_hex(word, address);
    if (result == HEX_PARSED)
        return NULL;
    const struct host *host = &session->host;
    CLEANUP(error_cleanup) struct error *error = NULL;
    if (result == HEX_TOO_LONG)
        error = error_new(ERROR_USAGE, "it is wider than 64 bits");
    else if (host->evaluate)
        error = session_open_target(session);
    if (!error)
        error = host->evaluate ? host->evaluate(host->context, word, address)
                               : evaluate_register(session, word, address);
    if (!error || error->code != ERROR_USAGE)
        return TAKE(error);
    return error_new(ERROR_USAGE,
                     "'%s' is not an address: %s. Write one as 7f12a4c01040, 0x7f12a4c01040 or $pc+8", word,
                     error->message);
}

static struct error *malformed(size_t line, const char *text)
{
    return error_new(
        ERROR_USAGE,
        "line %zu of the input has '%s', which is not a 64-bit hexadecimal address. Give only addresses",
        line, text);
}

static struct error *add_word(struct text *word, size_t line, address_list *addresses)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    const char *text = text_string(word);
    if (line == 1 && strncmp(text, byte_order_mark, strlen(byte_order_mark)) == 0)
        text += strlen(byte_order_mark);
    word->length = 0;
    uint64_t address;
    if (!*text)
        return text_error(word);
    if (parse_hex(text, &address) == HEX_PARSED)
        return vector_push(addresses, address);
    return malformed(line, text);
}

static struct error *read_words(struct session *session, address_list *addresses)
{
    CLEANUP(text_deinit) struct text word = {0};
    size_t line = 1;
    for (;;) {
        int next = getc_unlocked(stdin);
        if (next == EOF && ferror(stdin)) {
            if (errno != EINTR)
                return error_new(ERROR_SYSTEM, "cannot read standard input: %s", strerror(errno));
            if (session->host.interrupted(session->host.context))
                return error_interrupted();
            clearerr(stdin);
        } else if (next == '\0') {
            return error_new(
                ERROR_USAGE,
                "line %zu of the input has a zero byte, as UTF-16 has. Save it as ASCII or UTF-8", line);
        } else if (next == EOF || next == ',' || isspace(next)) {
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
    // The writer of the input may take its time.
    session_resume(session);
    flockfile(stdin);
    struct error *error = read_words(session, addresses);
    clearerr(stdin);
    funlockfile(stdin);
    return error;
}
