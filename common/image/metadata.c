#include "image/metadata.h"

#include "image/pe.h"

enum {
    METADATA_MAGIC = 0x424a5342,
    WIDE_STRINGS = 0x01,
    WIDE_GUIDS = 0x02,
    WIDE_BLOBS = 0x04,
    HAS_EXTRA_DATA = 0x40,
};

// A column is a constant, an index into a heap, an index into one table, or a coded index into several.
enum column_kind {
    END,
    U16,
    U32,
    STRING,
    GUID,
    BLOB,
    TYPE_DEF_OR_REF,
    HAS_CONSTANT,
    HAS_ATTRIBUTE,
    HAS_MARSHAL,
    HAS_SECURITY,
    MEMBER_PARENT,
    HAS_SEMANTICS,
    METHOD_DEF_OR_REF,
    FORWARDED,
    IMPLEMENTATION,
    ATTRIBUTE_TYPE,
    RESOLUTION_SCOPE,
    TYPE_OR_METHOD,
    HAS_DEBUG_INFO,
    FIRST_INDEX,
};

#define INDEX(table) (FIRST_INDEX + TABLE_##table)
#define BIT(table) ((uint64_t)1 << TABLE_##table)
#define ATTRIBUTE_OWNERS                                                                                     \
    (BIT(METHOD_DEF) | BIT(FIELD) | BIT(TYPE_REF) | BIT(TYPE_DEF) | BIT(PARAM) | BIT(INTERFACE_IMPL) |       \
     BIT(MEMBER_REF) | BIT(MODULE) | BIT(DECL_SECURITY) | BIT(PROPERTY) | BIT(EVENT) | BIT(STANDALONE_SIG) | \
     BIT(MODULE_REF) | BIT(TYPE_SPEC) | BIT(ASSEMBLY) | BIT(ASSEMBLY_REF) | BIT(FILE) | BIT(EXPORTED_TYPE) | \
     BIT(MANIFEST_RESOURCE) | BIT(GENERIC_PARAM) | BIT(GENERIC_PARAM_CONSTRAINT) | BIT(METHOD_SPEC))

static const struct coded_index {
    unsigned tag_bits;
    uint64_t tables;
} coded_indexes[FIRST_INDEX] = {
    [TYPE_DEF_OR_REF] = {2, BIT(TYPE_DEF) | BIT(TYPE_REF) | BIT(TYPE_SPEC)},
    [HAS_CONSTANT] = {2, BIT(FIELD) | BIT(PARAM) | BIT(PROPERTY)},
    [HAS_ATTRIBUTE] = {5, ATTRIBUTE_OWNERS},
    [HAS_MARSHAL] = {1, BIT(FIELD) | BIT(PARAM)},
    [HAS_SECURITY] = {2, BIT(TYPE_DEF) | BIT(METHOD_DEF) | BIT(ASSEMBLY)},
    [MEMBER_PARENT] = {3, BIT(TYPE_DEF) | BIT(TYPE_REF) | BIT(MODULE_REF) | BIT(METHOD_DEF) | BIT(TYPE_SPEC)},
    [HAS_SEMANTICS] = {1, BIT(EVENT) | BIT(PROPERTY)},
    [METHOD_DEF_OR_REF] = {1, BIT(METHOD_DEF) | BIT(MEMBER_REF)},
    [FORWARDED] = {1, BIT(FIELD) | BIT(METHOD_DEF)},
    [IMPLEMENTATION] = {2, BIT(FILE) | BIT(ASSEMBLY_REF) | BIT(EXPORTED_TYPE)},
    [ATTRIBUTE_TYPE] = {3, BIT(METHOD_DEF) | BIT(MEMBER_REF)},
    [RESOLUTION_SCOPE] = {2, BIT(MODULE) | BIT(MODULE_REF) | BIT(ASSEMBLY_REF) | BIT(TYPE_REF)},
    [TYPE_OR_METHOD] = {1, BIT(TYPE_DEF) | BIT(METHOD_DEF)},
    [HAS_DEBUG_INFO] = {5, ATTRIBUTE_OWNERS | BIT(DOCUMENT) | BIT(LOCAL_SCOPE) | BIT(LOCAL_VARIABLE) |
                               BIT(LOCAL_CONSTANT) | BIT(IMPORT_SCOPE)},
};

static const uint8_t schema[TABLE_COUNT][MAX_COLUMNS] = {
    [TABLE_MODULE] = {U16, STRING, GUID, GUID, GUID},
    [TABLE_TYPE_REF] = {RESOLUTION_SCOPE, STRING, STRING},
    [TABLE_TYPE_DEF] = {U32, STRING, STRING, TYPE_DEF_OR_REF, INDEX(FIELD), INDEX(METHOD_DEF)},
    [TABLE_FIELD_PTR] = {INDEX(FIELD)},
    [TABLE_FIELD] = {U16, STRING, BLOB},
    [TABLE_METHOD_PTR] = {INDEX(METHOD_DEF)},
    [TABLE_METHOD_DEF] = {U32, U16, U16, STRING, BLOB, INDEX(PARAM)},
    [TABLE_PARAM_PTR] = {INDEX(PARAM)},
    [TABLE_PARAM] = {U16, U16, STRING},
    [TABLE_INTERFACE_IMPL] = {INDEX(TYPE_DEF), TYPE_DEF_OR_REF},
    [TABLE_MEMBER_REF] = {MEMBER_PARENT, STRING, BLOB},
    [TABLE_CONSTANT] = {U16, HAS_CONSTANT, BLOB},
    [TABLE_CUSTOM_ATTRIBUTE] = {HAS_ATTRIBUTE, ATTRIBUTE_TYPE, BLOB},
    [TABLE_FIELD_MARSHAL] = {HAS_MARSHAL, BLOB},
    [TABLE_DECL_SECURITY] = {U16, HAS_SECURITY, BLOB},
    [TABLE_CLASS_LAYOUT] = {U16, U32, INDEX(TYPE_DEF)},
    [TABLE_FIELD_LAYOUT] = {U32, INDEX(FIELD)},
    [TABLE_STANDALONE_SIG] = {BLOB},
    [TABLE_EVENT_MAP] = {INDEX(TYPE_DEF), INDEX(EVENT)},
    [TABLE_EVENT_PTR] = {INDEX(EVENT)},
    [TABLE_EVENT] = {U16, STRING, TYPE_DEF_OR_REF},
    [TABLE_PROPERTY_MAP] = {INDEX(TYPE_DEF), INDEX(PROPERTY)},
    [TABLE_PROPERTY_PTR] = {INDEX(PROPERTY)},
    [TABLE_PROPERTY] = {U16, STRING, BLOB},
    [TABLE_METHOD_SEMANTICS] = {U16, INDEX(METHOD_DEF), HAS_SEMANTICS},
    [TABLE_METHOD_IMPL] = {INDEX(TYPE_DEF), METHOD_DEF_OR_REF, METHOD_DEF_OR_REF},
    [TABLE_MODULE_REF] = {STRING},
    [TABLE_TYPE_SPEC] = {BLOB},
    [TABLE_IMPL_MAP] = {U16, FORWARDED, STRING, INDEX(MODULE_REF)},
    [TABLE_FIELD_RVA] = {U32, INDEX(FIELD)},
    [TABLE_ENC_LOG] = {U32, U32},
    [TABLE_ENC_MAP] = {U32},
    [TABLE_ASSEMBLY] = {U32, U16, U16, U16, U16, U32, BLOB, STRING, STRING},
    [TABLE_ASSEMBLY_PROCESSOR] = {U32},
    [TABLE_ASSEMBLY_OS] = {U32, U32, U32},
    [TABLE_ASSEMBLY_REF] = {U16, U16, U16, U16, U32, BLOB, STRING, STRING, BLOB},
    [TABLE_ASSEMBLY_REF_PROCESSOR] = {U32, INDEX(ASSEMBLY_REF)},
    [TABLE_ASSEMBLY_REF_OS] = {U32, U32, U32, INDEX(ASSEMBLY_REF)},
    [TABLE_FILE] = {U32, STRING, BLOB},
    [TABLE_EXPORTED_TYPE] = {U32, U32, STRING, STRING, IMPLEMENTATION},
    [TABLE_MANIFEST_RESOURCE] = {U32, U32, STRING, IMPLEMENTATION},
    [TABLE_NESTED_CLASS] = {INDEX(TYPE_DEF), INDEX(TYPE_DEF)},
    [TABLE_GENERIC_PARAM] = {U16, U16, TYPE_OR_METHOD, STRING},
    [TABLE_METHOD_SPEC] = {METHOD_DEF_OR_REF, BLOB},
    [TABLE_GENERIC_PARAM_CONSTRAINT] = {INDEX(GENERIC_PARAM), TYPE_DEF_OR_REF},
    [TABLE_DOCUMENT] = {BLOB, GUID, BLOB, GUID},
    [TABLE_METHOD_DEBUG_INFO] = {INDEX(DOCUMENT), BLOB},
    [TABLE_LOCAL_SCOPE] = {INDEX(METHOD_DEF), INDEX(IMPORT_SCOPE), INDEX(LOCAL_VARIABLE),
                           INDEX(LOCAL_CONSTANT), U32, U32},
    [TABLE_LOCAL_VARIABLE] = {U16, U16, STRING},
    [TABLE_LOCAL_CONSTANT] = {STRING, BLOB},
    [TABLE_IMPORT_SCOPE] = {INDEX(IMPORT_SCOPE), BLOB},
    [TABLE_STATE_MACHINE_METHOD] = {INDEX(METHOD_DEF), INDEX(METHOD_DEF)},
    [TABLE_CUSTOM_DEBUG_INFO] = {HAS_DEBUG_INFO, GUID, BLOB},
};

static bool index_is_wide(const struct metadata *metadata, unsigned kind, uint8_t heap_flags)
{
    if (kind == STRING || kind == GUID || kind == BLOB)
        return heap_flags & (kind == STRING ? WIDE_STRINGS : kind == GUID ? WIDE_GUIDS : WIDE_BLOBS);
    struct coded_index index = kind < FIRST_INDEX
                                   ? coded_indexes[kind]
                                   : (struct coded_index){0, (uint64_t)1 << (kind - FIRST_INDEX)};
    for (unsigned table = 0; table < TABLE_COUNT; table++) {
        if ((index.tables >> table & 1) && metadata->tables[table].count >> (16 - index.tag_bits))
            return true;
    }
    return false;
}

void metadata_lay_out(struct metadata *metadata, uint8_t heap_flags, bool all_columns_wide)
{
    for (unsigned id = 0; id < TABLE_COUNT; id++) {
        struct table *table = &metadata->tables[id];
        table->row_size = 0;
        for (unsigned column = 0; column < MAX_COLUMNS && schema[id][column] != END; column++) {
            unsigned kind = schema[id][column];
            bool wide = kind == U32 ||
                        (kind != U16 && (all_columns_wide || index_is_wide(metadata, kind, heap_flags)));
            table->row_size += wide ? 4 : 2;
            table->column_offsets[column + 1] = table->row_size;
        }
    }
}

static bool read_counts(struct cursor *in, uint64_t present, struct metadata *metadata)
{
    for (unsigned id = 0; id < 64; id++) {
        uint32_t count = present >> id & 1 ? cursor_u32(in) : 0;
        if (count >> ROW_BITS)
            return false;
        if (count && id < TABLE_COUNT)
            metadata->tables[id].count = count;
    }
    return !in->overrun;
}

// A PDB has the sizes of its assembly's tables, which decide how wide its own indexes into them are.
static bool parse_pdb_stream(struct span stream, struct metadata *metadata)
{
    struct cursor in = {.bytes = stream};
    metadata->pdb_id = cursor_bytes(&in, PDB_ID_SIZE);
    cursor_u32(&in); // the entry point
    return read_counts(&in, cursor_uint(&in, sizeof(uint64_t)), metadata);
}

static bool parse_tables(struct span stream, bool all_columns_wide, struct metadata *metadata)
{
    struct cursor in = {.bytes = stream};
    cursor_skip(&in, 6); // reserved, and the version
    uint8_t heap_flags = cursor_u8(&in);
    cursor_u8(&in);
    uint64_t present = cursor_uint(&in, sizeof present);
    metadata->sorted = cursor_uint(&in, sizeof metadata->sorted);
    if (!read_counts(&in, present, metadata))
        return false;
    if (heap_flags & HAS_EXTRA_DATA)
        cursor_u32(&in);
    metadata_lay_out(metadata, heap_flags, all_columns_wide);
    for (unsigned id = 0; id < TABLE_COUNT; id++) {
        struct table *table = &metadata->tables[id];
        if (present >> id & 1)
            table->rows = cursor_bytes(&in, (uint64_t)table->count * table->row_size);
    }
    return !in.overrun;
}

struct error *metadata_parse(struct span bytes, struct metadata *metadata)
{
    *metadata = (struct metadata){0};
    struct cursor in = {.bytes = bytes};
    bool sound = cursor_u32(&in) == METADATA_MAGIC;
    cursor_skip(&in, 8); // the version, and reserved
    cursor_skip(&in, cursor_u32(&in));
    cursor_u16(&in);
    struct span tables = {0};
    bool all_columns_wide = false;
    for (unsigned streams = cursor_u16(&in); streams && sound; streams--) {
        struct cursor contents = {.bytes = bytes};
        cursor_seek(&contents, cursor_u32(&in));
        struct span stream = cursor_bytes(&contents, cursor_u32(&in));
        const char *name = cursor_string(&in);
        cursor_skip(&in, -in.position % 4);
        sound = !in.overrun && !contents.overrun;
        if (strcmp(name, "#~") == 0 || strcmp(name, "#-") == 0)
            tables = stream;
        else if (strcmp(name, "#Strings") == 0)
            metadata->strings = stream;
        else if (strcmp(name, "#Blob") == 0)
            metadata->blobs = stream;
        else if (strcmp(name, "#GUID") == 0)
            metadata->guids = stream;
        else if (strcmp(name, "#US") == 0)
            metadata->user_strings = stream;
        else if (strcmp(name, "#JTD") == 0)
            all_columns_wide = true;
        else if (strcmp(name, "#Pdb") == 0)
            sound = sound && parse_pdb_stream(stream, metadata);
    }
    if (!sound || !parse_tables(tables, all_columns_wide, metadata))
        return error_new(ERROR_BAD_DATA, "its headers are damaged");
    return NULL;
}

static struct error *damaged_row(uint32_t token)
{
    return error_new(ERROR_BAD_DATA, "the metadata has no sound row for token 0x%08x", token);
}

struct error *metadata_cell(const struct metadata *metadata, uint32_t token, unsigned column, uint32_t *value)
{
    if (token_table(token) >= TABLE_COUNT)
        return damaged_row(token);
    const struct table *table = &metadata->tables[token_table(token)];
    size_t row = token_row(token);
    if (!row || row > table->count || row * table->row_size > table->rows.size)
        return damaged_row(token);
    const uint8_t *offsets = &table->column_offsets[column];
    *value = (uint32_t)decode_uint(table->rows.data + (row - 1) * table->row_size + offsets[0],
                                   offsets[1] - offsets[0], false);
    return NULL;
}

struct error *metadata_string(const struct metadata *metadata, uint32_t token, unsigned column,
                              const char **string)
{
    uint32_t index = 0;
    TRY(metadata_cell(metadata, token, column, &index));
    struct cursor in = {.bytes = metadata->strings};
    cursor_seek(&in, index);
    *string = cursor_string(&in);
    return in.overrun ? damaged_row(token) : NULL;
}

struct error *metadata_blob(const struct metadata *metadata, uint32_t token, unsigned column,
                            struct span *blob)
{
    uint32_t index = 0;
    TRY(metadata_cell(metadata, token, column, &index));
    struct cursor in = {.bytes = metadata->blobs};
    cursor_seek(&in, index);
    *blob = cursor_bytes(&in, cursor_compressed(&in));
    return in.overrun ? damaged_row(token) : NULL;
}
