// ECMA-335 metadata: tables and heaps (partition II, 24). metadata_rows.h gives them meaning.
#pragma once

#include "base/cursor.h"
#include "base/error.h"

enum metadata_table {
    TABLE_MODULE,
    TABLE_TYPE_REF,
    TABLE_TYPE_DEF,
    TABLE_FIELD_PTR,
    TABLE_FIELD,
    TABLE_METHOD_PTR,
    TABLE_METHOD_DEF,
    TABLE_PARAM_PTR,
    TABLE_PARAM,
    TABLE_INTERFACE_IMPL,
    TABLE_MEMBER_REF,
    TABLE_CONSTANT,
    TABLE_CUSTOM_ATTRIBUTE,
    TABLE_FIELD_MARSHAL,
    TABLE_DECL_SECURITY,
    TABLE_CLASS_LAYOUT,
    TABLE_FIELD_LAYOUT,
    TABLE_STANDALONE_SIG,
    TABLE_EVENT_MAP,
    TABLE_EVENT_PTR,
    TABLE_EVENT,
    TABLE_PROPERTY_MAP,
    TABLE_PROPERTY_PTR,
    TABLE_PROPERTY,
    TABLE_METHOD_SEMANTICS,
    TABLE_METHOD_IMPL,
    TABLE_MODULE_REF,
    TABLE_TYPE_SPEC,
    TABLE_IMPL_MAP,
    TABLE_FIELD_RVA,
    TABLE_ENC_LOG,
    TABLE_ENC_MAP,
    TABLE_ASSEMBLY,
    TABLE_ASSEMBLY_PROCESSOR,
    TABLE_ASSEMBLY_OS,
    TABLE_ASSEMBLY_REF,
    TABLE_ASSEMBLY_REF_PROCESSOR,
    TABLE_ASSEMBLY_REF_OS,
    TABLE_FILE,
    TABLE_EXPORTED_TYPE,
    TABLE_MANIFEST_RESOURCE,
    TABLE_NESTED_CLASS,
    TABLE_GENERIC_PARAM,
    TABLE_METHOD_SPEC,
    TABLE_GENERIC_PARAM_CONSTRAINT,
    // Those of a portable PDB
    TABLE_DOCUMENT = 0x30,
    TABLE_METHOD_DEBUG_INFO,
    TABLE_LOCAL_SCOPE,
    TABLE_LOCAL_VARIABLE,
    TABLE_LOCAL_CONSTANT,
    TABLE_IMPORT_SCOPE,
    TABLE_STATE_MACHINE_METHOD,
    TABLE_CUSTOM_DEBUG_INFO,
    TABLE_COUNT,
};

enum { MAX_COLUMNS = 9, ROW_BITS = 24 };

static inline uint32_t make_token(enum metadata_table table, uint32_t row)
{
    return (uint32_t)table << ROW_BITS | row;
}

static inline uint32_t token_row(uint32_t token)
{
    return token & ((1U << ROW_BITS) - 1);
}

static inline uint32_t token_table(uint32_t token)
{
    return token >> ROW_BITS;
}

struct metadata {
    struct span strings;
    struct span blobs;
    struct span guids;
    struct span user_strings;
    uint64_t sorted;    // a bit per table
    struct span pdb_id; // empty unless this is a portable PDB
    struct table {
        struct span rows;
        uint32_t count;
        uint8_t row_size;
        uint8_t column_offsets[MAX_COLUMNS + 1];
    } tables[TABLE_COUNT];
};

// The result points into `bytes`.
MUST_CHECK struct error *metadata_parse(struct span bytes, struct metadata *metadata);

// Works out the rows' layout once their counts are set, for metadata that is assembled from parts.
void metadata_lay_out(struct metadata *metadata, uint8_t heap_flags, bool all_columns_wide);

// These fail on a row or index that is out of range. Rows count from 1.
MUST_CHECK struct error *metadata_cell(const struct metadata *metadata, uint32_t token, unsigned column,
                                       uint32_t *value);
MUST_CHECK struct error *metadata_string(const struct metadata *metadata, uint32_t token, unsigned column,
                                         const char **string);
MUST_CHECK struct error *metadata_blob(const struct metadata *metadata, uint32_t token, unsigned column,
                                       struct span *blob);
