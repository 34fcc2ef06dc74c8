#include "commands/address.h"

#include "base/cleanup.h"
#include "thread_numbers.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>

enum hex_result parse_hex(const char *word, uint64_t *value)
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

// Splits BASE, BASE+N or BASE-N, where N is decimal or has 0x. Returns false for any other form.
static bool split_offset(const char *word, char base[MAX_WORD_SIZE], uint64_t *offset)
{
    size_t length = strcspn(word, "+-");
    char *end = (char *)word + length;
    *offset = *end && isdigit((unsigned char)end[1]) ? strtoull(end, &end, strpbrk(end, "xX") ? 16 : 10) : 0;
    snprintf(base, MAX_WORD_SIZE, "%.*s", (int)length, word);
    return !*end && length < MAX_WORD_SIZE;
}

static struct error *read_register(struct session *session, const char *name, uint64_t *value)
{
    uint64_t thread;
    TRY(session_current_thread(session, &thread));
    return target_register(session->target, thread, name, value);
}

static struct error *evaluate(struct session *session, const char *word, uint64_t *address)
{
    // A debugger would take SOS's 00007712345670+8 for octal.
    char base[MAX_WORD_SIZE];
    uint64_t offset;
    bool is_simple = split_offset(word, base, &offset);
    enum hex_result result = parse_hex(is_simple ? base : word, address);
    const struct host *host = &session->host;
    if (result == HEX_TOO_LONG)
        return error_new(ERROR_USAGE, "it is wider than 64 bits");
    if (result == HEX_NOT && host->evaluate) {
        TRY(session_open_target(session));
        return host->evaluate(host->context, word, address);
    }
    if (result == HEX_NOT && (!is_simple || base[0] != '$'))
        return error_new(ERROR_USAGE, "it is neither hexadecimal nor a register");
    if (result == HEX_NOT)
        TRY(read_register(session, base + 1, address));
    *address += offset;
    return NULL;
}

struct error *address_parse(struct session *session, const char *word, uint64_t *address)
{
    CLEANUP(error_cleanup) struct error *error = evaluate(session, word, address);
    if (!error || error->code != ERROR_USAGE)
        return TAKE(error);
    return error_new(ERROR_USAGE,
                     "'%s' is not an address: %s. Write one as 7f12a4c01040, 0x7f12a4c01040 or $pc+8", word,
                     error->message);
}

struct error *number_parse(const char *word, const char *what, uint64_t *number)
{
    char *end;
    errno = 0;
    *number = strtoull(word, &end, strpbrk(word, "xX") ? 16 : 10);
    if (isdigit((unsigned char)word[0]) && !*end && !errno)
        return NULL;
    return error_new(ERROR_USAGE, "'%s' is not %s. Write it in decimal, or in hexadecimal with 0x", word,
                     what);
}
