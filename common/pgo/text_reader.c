#include "pgo/text_format.h"

#include "base/cleanup.h"
#include "base/hash.h"

#include <ctype.h>

static const char trailer[] = "*** END PGO Data ***";

struct parser {
    struct span rest;
    size_t line_number;
    struct text line; // without spaces around it; empty at the end of the file
    struct pgo_profile *profile;
};

static void parser_deinit(struct parser *parser)
{
    text_deinit(&parser->line);
}

static struct error *expected(struct parser *parser, const char *what)
{
    if (!parser->line.length)
        return error_new(ERROR_BAD_DATA, "line %zu: the file ends where %s should follow",
                         MAX(parser->line_number, 1), what);
    return error_new(ERROR_BAD_DATA, "line %zu: expected %s, not '%.60s'", parser->line_number, what,
                     text_string(&parser->line));
}

static struct error *next_line(struct parser *parser)
{
    struct span *rest = &parser->rest;
    for (parser->line.length = 0; rest->size && !parser->line.length;) {
        const uint8_t *start = rest->data;
        const uint8_t *newline = memchr(start, '\n', rest->size);
        const uint8_t *end = newline ? newline + 1 : start + rest->size;
        *rest = (struct span){end, rest->size - (size_t)(end - start)};
        parser->line_number++;
        if (memchr(start, 0, (size_t)(end - start)))
            return error_new(ERROR_BAD_DATA,
                             "line %zu: it has a NUL byte, so it is UTF-16 or not text at all",
                             parser->line_number);
        while (start < end && *start <= ' ')
            start++;
        while (start < end && end[-1] <= ' ')
            end--;
        text_append_bytes(&parser->line, (const char *)start, (size_t)(end - start));
        TRY(text_error(&parser->line));
    }
    return NULL;
}

static bool scan_number(const char **line, int base, uint32_t *number)
{
    size_t length = strspn(*line, base == 10 ? "0123456789" : "0123456789abcdefABCDEF");
    char *end;
    unsigned long long value = strtoull(*line, &end, base);
    *number = (uint32_t)value;
    *line += length;
    return length && end == *line && value <= UINT32_MAX;
}

// In the pattern, # is a decimal number, % a hexadecimal one, and a space is any blanks.
static bool scan(struct parser *parser, const char *pattern, uint32_t *numbers)
{
    const char *line = text_string(&parser->line);
    for (; *pattern; pattern++) {
        if (*pattern == '#' || *pattern == '%') {
            if (!scan_number(&line, *pattern == '#' ? 10 : 16, numbers++))
                return false;
        } else if (*pattern == ' ' && isblank((unsigned char)*line)) {
            line += strspn(line, " \t");
        } else if (*pattern != *line++) {
            return false;
        }
    }
    return !*line;
}

// The rest of a line that begins with the label, or NULL.
static const char *after_label(struct parser *parser, const char *label)
{
    const char *line = text_string(&parser->line);
    size_t length = strlen(label);
    return strncmp(line, label, length) == 0 ? line + length + strspn(line + length, " \t") : NULL;
}

// Gives the form of type_name_append: only generic arguments name their assemblies, and only by name.
static void append_short_type(const char *name, struct text *text)
{
    for (size_t depth = 0; *name && (depth || strncmp(name, ", ", 2) != 0);) {
        if (strncmp(name, ", Version=", strlen(", Version=")) == 0) {
            name += strcspn(name, "]");
            continue;
        }
        depth += *name == '[';
        depth -= *name == ']' && depth;
        if (*name == '\\' && name[1])
            text_append_char(text, *name++);
        text_append_char(text, *name++);
    }
}

// A method is written as Name|@|Type.
static struct error *add_handle(struct pgo_profile *profile, const char *name, uint64_t key, uint64_t *number)
{
    CLEANUP(text_deinit) struct text shown = {0};
    const char *separator = strstr(name, "|@|");
    append_short_type(separator ? separator + strlen("|@|") : name, &shown);
    if (separator) {
        text_append_char(&shown, '.');
        text_append_bytes(&shown, name, (size_t)(separator - name));
    }
    struct pgo_handle handle = {.file_name = arena_string(&profile->arena, name)};
    TRY(pgo_profile_keep_text(profile, &shown, &handle.name));
    return handle.file_name ? pgo_profile_add_handle(profile, key, handle, number) : error_no_memory();
}

static struct error *parse_handle(struct parser *parser, bool is_type, uint64_t *number)
{
    const char *name = after_label(parser, is_type ? "TypeHandle:" : "MethodHandle:");
    if (!name || !name[0])
        return expected(parser, is_type ? "'TypeHandle: TYPE'" : "'MethodHandle: METHOD'");
    if (strcmp(name, "NULL") == 0 || strcmp(name, "UNKNOWN") == 0) {
        *number = strcmp(name, "NULL") == 0 ? HANDLE_NULL : HANDLE_UNKNOWN;
        return NULL;
    }
    for (uint64_t key = hash_bytes(0, name, strlen(name));; key++) {
        *number = pgo_profile_find_handle(parser->profile, key);
        const struct pgo_handle *known = pgo_profile_handle(parser->profile, *number);
        if (!known)
            return add_handle(parser->profile, name, key, number);
        if (strcmp(known->file_name, name) == 0)
            return NULL;
    }
}

static struct error *parse_value(struct parser *parser, enum pgo_storage storage, uint64_t *value)
{
    uint32_t halves[2] = {0};
    TRY(next_line(parser));
    if (storage == STORAGE_TYPE || storage == STORAGE_METHOD)
        return parse_handle(parser, storage == STORAGE_TYPE, value);
    if (storage == STORAGE_NONE && !scan(parser, "None", halves))
        return expected(parser, "'None'");
    if (storage == STORAGE_U32 && !scan(parser, "#", halves))
        return expected(parser, "a number of 32 bits");
    if (storage == STORAGE_U64 && !scan(parser, "# #", halves))
        return expected(parser, "two numbers of 32 bits");
    *value = (uint64_t)halves[1] << 32 | halves[0];
    return NULL;
}

static struct error *parse_record(struct parser *parser, struct pgo_record *record)
{
    uint32_t parts[4];
    TRY(next_line(parser));
    if (!scan(parser, "Schema InstrumentationKind # ILOffset # Count # Other #", parts))
        return expected(parser, "'Schema InstrumentationKind N ILOffset N Count N Other N'");
    *record = (struct pgo_record){parts[0], parts[1], parts[2], parts[3]};
    if (!record->kind || pgo_storage(record) >= STORAGE_COUNT)
        return error_new(ERROR_BAD_DATA, "line %zu: no runtime has the InstrumentationKind %u",
                         parser->line_number, record->kind);
    if (record->count > MAX_PGO_RECORD_VALUES)
        return error_new(ERROR_BAD_DATA, "line %zu: the Count %u is over %d", parser->line_number,
                         record->count, MAX_PGO_RECORD_VALUES);
    record->values = arena_alloc(&parser->profile->arena, MAX(record->count, 1) * sizeof *record->values);
    if (!record->values)
        return error_no_memory();
    for (uint32_t i = 0; i < record->count; i++)
        TRY(parse_value(parser, pgo_storage(record), &record->values[i]));
    return NULL;
}

static struct error *parse_name(struct parser *parser, const char *label, const char *what, const char **kept)
{
    TRY(next_line(parser));
    const char *name = after_label(parser, label);
    if (!name)
        return expected(parser, what);
    *kept = arena_string(&parser->profile->arena, name);
    return *kept ? NULL : error_no_memory();
}

static struct error *parse_method(struct parser *parser, const char *origin)
{
    uint32_t parts[4];
    if (!scan(parser, "@@@ codehash 0x% methodhash 0x% ilSize 0x% records 0x%", parts))
        return expected(parser, "'@@@ codehash 0xN methodhash 0xN ilSize 0xN records 0xN' or "
                                "'*** END PGO Data ***'");
    struct pgo_method method = {.source = SOURCE_FILE,
                                .origin = origin,
                                .file_count = 1,
                                .code_hash = parts[0],
                                .method_hash = parts[1],
                                .il_size = parts[2]};
    TRY(parse_name(parser, "MethodName:", "'MethodName: NAME'", &method.file_name));
    TRY(parse_name(parser, "Signature:", "'Signature: TYPES'", &method.file_signature));
    method.name = method.file_name;
    CLEANUP(vector_deinit) pgo_record_list records = {0};
    for (uint32_t left = parts[3]; left; left--) {
        struct pgo_record record;
        TRY(parse_record(parser, &record));
        TRY(vector_push(&records, record));
    }
    TRY(pgo_profile_keep_records(parser->profile, &records, &method.records));
    return vector_push(&parser->profile->methods, method);
}

struct error *pgo_text_parse(struct span file, const char *origin, struct pgo_profile *profile)
{
    static const uint8_t byte_order_mark[] = {0xef, 0xbb, 0xbf};
    if (file.size >= sizeof byte_order_mark &&
        memcmp(file.data, byte_order_mark, sizeof byte_order_mark) == 0)
        file = (struct span){file.data + sizeof byte_order_mark, file.size - sizeof byte_order_mark};
    CLEANUP(parser_deinit) struct parser parser = {.rest = file, .profile = profile};
    // The runtime counts before it writes, while the JIT may go on, and ignores this number when it reads.
    uint32_t method_count;
    TRY(next_line(&parser));
    if (!scan(&parser, "*** START PGO Data, max index = # ***", &method_count))
        return expected(&parser, "'*** START PGO Data, max index = N ***'");
    for (;;) {
        TRY(next_line(&parser));
        if (scan(&parser, trailer, &method_count))
            break;
        TRY(parse_method(&parser, origin));
    }
    TRY(next_line(&parser));
    return parser.line.length ? expected(&parser, "the end of the file") : NULL;
}
