#include "image/portable_pdb.h"

#include "base/cleanup.h"
#include "image/deflate.h"

enum { DOCUMENT_NAME = 0, METHOD_DOCUMENT = 0, METHOD_POINTS = 1 };
enum { SCOPE_METHOD = 0, SCOPE_VARIABLES = 2, SCOPE_START = 4, SCOPE_LENGTH = 5 };
enum { VARIABLE_ATTRIBUTES = 0, VARIABLE_INDEX = 1, VARIABLE_NAME = 2, VARIABLE_IS_HIDDEN = 0x1 };
enum { CUSTOM_PARENT = 0, CUSTOM_KIND = 1, CUSTOM_VALUE = 2, CUSTOM_TAG_BITS = 5, GUID_SIZE = 16 };
enum { EMBEDDED_MAGIC = 0x4244504d, MAX_DEFLATE_RATIO = 1032, MAX_LINE = 0x1fffffff, MAX_NAME = 1 << 16 };
enum { MAX_EMBEDDED_MEBIBYTES = 256 };

struct error *pdb_parse(struct span bytes, struct metadata *pdb)
{
    TRY(metadata_parse(bytes, pdb));
    return pdb->pdb_id.size ? NULL : error_new(ERROR_BAD_DATA, "it is not a portable PDB");
}

struct error *pdb_inflate(struct span embedded, struct arena *arena, struct span *bytes)
{
    struct cursor in = {.bytes = embedded};
    uint32_t magic = cursor_u32(&in);
    uint32_t size = cursor_u32(&in);
    struct span packed = cursor_bytes(&in, embedded.size - in.position);
    if (in.overrun || magic != EMBEDDED_MAGIC || size / MAX_DEFLATE_RATIO > packed.size)
        return error_new(ERROR_BAD_DATA, "its header is damaged");
    if (size > MAX_EMBEDDED_MEBIBYTES << 20)
        return error_new(ERROR_BAD_DATA, "it unpacks to over %d MiB", MAX_EMBEDDED_MEBIBYTES);
    uint8_t *unpacked = arena_alloc(arena, size);
    if (!unpacked)
        return error_no_memory();
    enum inflated result;
    TRY(deflate_unpack(packed, unpacked, size, &result));
    *bytes = (struct span){unpacked, size};
    return result == INFLATED_ALL ? NULL : error_new(ERROR_BAD_DATA, "it cannot be unpacked");
}

// Each record is a difference from the one before. No difference in offset announces another document.
struct error *pdb_sequence_points(const struct metadata *pdb, uint32_t method_token,
                                  sequence_point_list *points)
{
    uint32_t token = make_token(TABLE_METHOD_DEBUG_INFO, token_row(method_token));
    if (token_row(token) > pdb->tables[TABLE_METHOD_DEBUG_INFO].count)
        return NULL;
    struct sequence_point point = {0};
    struct cursor in = {0};
    TRY(metadata_cell(pdb, token, METHOD_DOCUMENT, &point.document));
    TRY(metadata_blob(pdb, token, METHOD_POINTS, &in.bytes));
    if (!in.bytes.size)
        return NULL;
    cursor_compressed(&in); // the signature of the locals
    if (!point.document)
        point.document = cursor_compressed(&in);
    bool is_sound = true;
    bool has_line = false;
    for (bool is_first = true; in.position < in.bytes.size && !in.overrun && is_sound; is_first = false) {
        uint32_t step = cursor_compressed(&in);
        if (!step && !is_first) {
            point.document = cursor_compressed(&in);
            continue;
        }
        point.il_offset += step;
        uint32_t lines = cursor_compressed(&in);
        bool has_columns = lines ? cursor_compressed_signed(&in) != 0 : cursor_compressed(&in) != 0;
        if (!lines && !has_columns)
            continue;
        point.line += has_line ? (uint32_t)cursor_compressed_signed(&in) : cursor_compressed(&in);
        cursor_compressed(&in); // the column
        has_line = true;
        is_sound = point.line <= MAX_LINE;
        TRY(vector_push(points, point));
    }
    if (is_sound && !in.overrun)
        return NULL;
    return error_new(ERROR_BAD_DATA, "the lines of method 0x%08x are damaged", method_token);
}

// A name is a separator, then the blobs that it goes between.
struct error *pdb_document_name(const struct metadata *pdb, uint32_t document, struct text *name)
{
    struct cursor in = {0};
    TRY(metadata_blob(pdb, make_token(TABLE_DOCUMENT, token_row(document)), DOCUMENT_NAME, &in.bytes));
    char separator = (char)cursor_u8(&in);
    for (bool is_first = true; in.position < in.bytes.size && !in.overrun; is_first = false) {
        struct cursor blobs = {.bytes = pdb->blobs};
        cursor_seek(&blobs, cursor_compressed(&in));
        struct span part = cursor_bytes(&blobs, cursor_compressed(&blobs));
        in.overrun |= blobs.overrun || name->length + part.size > MAX_NAME;
        if (separator && !is_first)
            text_append_char(name, separator);
        if (part.size && !in.overrun)
            text_append_bytes(name, (const char *)part.data, part.size);
    }
    bool is_sound = !in.overrun && document == token_row(document);
    return is_sound ? text_error(name) : error_new(ERROR_BAD_DATA, "the name of a source file is damaged");
}

static struct error *add_scope(const struct metadata *pdb, uint32_t scope, pdb_local_list *locals)
{
    struct pdb_local local;
    uint32_t first;
    uint32_t end = pdb->tables[TABLE_LOCAL_VARIABLE].count + 1;
    TRY(metadata_cell(pdb, scope, SCOPE_START, &local.il_start));
    TRY(metadata_cell(pdb, scope, SCOPE_LENGTH, &local.il_end));
    local.il_end += local.il_start;
    TRY(metadata_cell(pdb, scope, SCOPE_VARIABLES, &first));
    if (token_row(scope) < pdb->tables[TABLE_LOCAL_SCOPE].count)
        TRY(metadata_cell(pdb, scope + 1, SCOPE_VARIABLES, &end));
    for (uint32_t row = first; row < end; row++) {
        uint32_t variable = make_token(TABLE_LOCAL_VARIABLE, token_row(row));
        uint32_t attributes;
        TRY(metadata_cell(pdb, variable, VARIABLE_ATTRIBUTES, &attributes));
        TRY(metadata_cell(pdb, variable, VARIABLE_INDEX, &local.index));
        TRY(metadata_string(pdb, variable, VARIABLE_NAME, &local.name));
        if (!(attributes & VARIABLE_IS_HIDDEN))
            TRY(vector_push(locals, local));
    }
    return NULL;
}

// The first row whose cell is at least `key`, in a table that is sorted by that column.
static struct error *find_first(const struct metadata *pdb, enum metadata_table table, unsigned column,
                                uint32_t key, uint32_t *low)
{
    *low = 1;
    for (uint32_t high = pdb->tables[table].count + 1; *low < high;) {
        uint32_t middle = *low + (high - *low) / 2;
        uint32_t cell;
        TRY(metadata_cell(pdb, make_token(table, middle), column, &cell));
        if (cell < key)
            *low = middle + 1;
        else
            high = middle;
    }
    return NULL;
}

// Leaves `value` as it is if the method has none of this kind.
static struct error *find_custom_info(const struct metadata *pdb, uint32_t method_token,
                                      const uint8_t kind[GUID_SIZE], struct span *value)
{
    uint32_t key = token_row(method_token) << CUSTOM_TAG_BITS;
    uint32_t row;
    TRY(find_first(pdb, TABLE_CUSTOM_DEBUG_INFO, CUSTOM_PARENT, key, &row));
    for (; row <= pdb->tables[TABLE_CUSTOM_DEBUG_INFO].count; row++) {
        uint32_t token = make_token(TABLE_CUSTOM_DEBUG_INFO, row);
        uint32_t parent;
        uint32_t guid;
        TRY(metadata_cell(pdb, token, CUSTOM_PARENT, &parent));
        TRY(metadata_cell(pdb, token, CUSTOM_KIND, &guid));
        if (parent != key)
            break;
        if (guid && guid <= pdb->guids.size / GUID_SIZE &&
            memcmp(pdb->guids.data + (size_t)(guid - 1) * GUID_SIZE, kind, GUID_SIZE) == 0)
            return metadata_blob(pdb, token, CUSTOM_VALUE, value);
    }
    return NULL;
}

struct error *pdb_yields_at(const struct metadata *pdb, uint32_t method_token, uint32_t il_offset,
                            bool *yields)
{
    static const uint8_t stepping[GUID_SIZE] = {0xc5, 0x2a, 0xfd, 0x54, 0x25, 0xe9, 0x1a, 0x40,
                                                0x9c, 0x2a, 0xf9, 0x4f, 0x17, 0x10, 0x72, 0xf8};
    struct cursor in = {0};
    *yields = false;
    TRY(find_custom_info(pdb, method_token, stepping, &in.bytes));
    if (!in.bytes.size)
        return NULL;
    cursor_u32(&in); // the catch handler
    while (in.position < in.bytes.size && !in.overrun && !*yields) {
        *yields = cursor_u32(&in) == il_offset;
        cursor_u32(&in); // where it resumes, and in which method
        cursor_compressed(&in);
    }
    return in.overrun ? error_new(ERROR_BAD_DATA, "the awaits of method 0x%08x are damaged", method_token)
                      : NULL;
}

struct error *pdb_locals(const struct metadata *pdb, uint32_t method_token, pdb_local_list *locals)
{
    uint32_t count = pdb->tables[TABLE_LOCAL_SCOPE].count;
    uint32_t low;
    uint32_t method;
    TRY(find_first(pdb, TABLE_LOCAL_SCOPE, SCOPE_METHOD, token_row(method_token), &low));
    for (uint32_t row = low; row <= count; row++) {
        TRY(metadata_cell(pdb, make_token(TABLE_LOCAL_SCOPE, row), SCOPE_METHOD, &method));
        if (method != token_row(method_token))
            break;
        TRY(add_scope(pdb, make_token(TABLE_LOCAL_SCOPE, row), locals));
        if (locals->count > pdb->tables[TABLE_LOCAL_VARIABLE].count)
            return error_new(ERROR_BAD_DATA, "the scopes of method 0x%08x overlap", method_token);
    }
    return NULL;
}
