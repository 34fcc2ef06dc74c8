#include "heap/characters.h"

#include "base/chain.h"
#include "contracts/reader.h"

#include <inttypes.h>

enum { HIGH_SURROGATE = 0xd800, LOW_SURROGATE = 0xdc00, SURROGATE_MASK = 0x3ff };

struct chunk {
    uint64_t position;
    uint64_t address;
    uint64_t length;
};

typedef VECTOR(struct chunk) chunk_list;

void characters_deinit(struct characters *characters)
{
    vector_deinit(&characters->units);
}

bool value_has_characters(const struct value *value)
{
    return value->kind == VALUE_STRING ||
           (value->kind == VALUE_CLASS && exact_type_is(value->type, "System.Text.StringBuilder"));
}

static struct error *list_string(struct runtime *runtime, uint64_t object, chunk_list *chunks)
{
    READER(in, runtime);
    struct chunk chunk = {0, field_address(&in, object, String_m_FirstChar),
                          read_field(&in, object, String_m_StringLength)};
    if (chunk.length > INT32_MAX ||
        read_uint(&in, chunk.address + chunk.length * sizeof(uint16_t), sizeof(uint16_t)))
        return error_new(ERROR_BAD_DATA,
                         "the string at 0x%" PRIx64 " is damaged: it does not end where its length says",
                         object);
    TRY(reader_finish(&in));
    return vector_push(chunks, chunk);
}

// A builder is its own last chunk, and links to those before.
static struct error *list_builder(struct runtime *runtime, const struct value *builder, chunk_list *chunks)
{
    struct chain chain = {.name = "a StringBuilder's list of chunks"};
    int64_t position = 0;
    bool is_sound = true;
    for (struct value part = *builder; is_sound && part.kind != VALUE_NULL;) {
        int64_t end = position;
        int64_t length;
        struct value array;
        struct vector_object vector;
        TRY(chain_step(&chain, part.object));
        TRY(value_integer_field(runtime, &part, "m_ChunkOffset", &position));
        TRY(value_integer_field(runtime, &part, "m_ChunkLength", &length));
        TRY(value_field(runtime, &part, "m_ChunkChars", &array));
        TRY(object_vector(runtime, array.object, &vector));
        is_sound = length >= 0 && length <= vector.length && vector.element_size == sizeof(uint16_t) &&
                   (!chunks->count || position + length == end);
        TRY(vector_push(chunks, (struct chunk){(uint64_t)position, vector.elements, (uint64_t)length}));
        TRY(value_field(runtime, &part, "m_ChunkPrevious", &part));
    }
    if (!is_sound || position)
        return error_new(ERROR_BAD_DATA, "the StringBuilder at 0x%" PRIx64 " is damaged, or is being changed",
                         builder->object);
    return NULL;
}

struct error *characters_read(struct runtime *runtime, const struct value *value, uint64_t start,
                              uint64_t count, struct characters *characters)
{
    CLEANUP(vector_deinit) chunk_list chunks = {0};
    TRY(value->kind == VALUE_STRING ? list_string(runtime, value->object, &chunks)
                                    : list_builder(runtime, value, &chunks));
    READER(in, runtime);
    for (size_t i = chunks.count; i--;) {
        const struct chunk *chunk = &chunks.items[i];
        characters->length = chunk->position + chunk->length;
        for (uint64_t next = MAX(start, chunk->position); next < characters->length && next - start < count;
             next++) {
            uint64_t unit = read_uint(&in, chunk->address + (next - chunk->position) * sizeof(uint16_t),
                                      sizeof(uint16_t));
            TRY(reader_finish(&in));
            TRY(vector_push(&characters->units, (uint16_t)unit));
        }
    }
    return NULL;
}

void units_append(const uint16_t *units, size_t count, char quote, struct text *text)
{
    for (size_t i = 0; i < count; i++) {
        uint32_t unit = units[i];
        uint32_t half = unit & ~SURROGATE_MASK;
        if (half == HIGH_SURROGATE && i + 1 < count && (units[i + 1] & ~SURROGATE_MASK) == LOW_SURROGATE)
            text_append_code_point(text,
                                   0x10000 + ((unit & SURROGATE_MASK) << 10) + (units[++i] & SURROGATE_MASK));
        else if (unit == '\n' || unit == '\r' || unit == '\t')
            text_append(text, unit == '\n' ? "\\n" : unit == '\r' ? "\\r" : "\\t");
        else if (unit < ' ' || half == HIGH_SURROGATE || half == LOW_SURROGATE)
            text_printf(text, "\\u%04x", unit);
        else if (quote && (unit == (uint8_t)quote || unit == '\\'))
            text_printf(text, "\\%c", (char)unit);
        else
            text_append_code_point(text, unit);
    }
}
