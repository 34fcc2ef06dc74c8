// A portable PDB: the source lines of a method's IL, and the names of its locals.
#pragma once

#include "base/arena.h"
#include "base/text.h"
#include "base/vector.h"
#include "image/metadata.h"

struct sequence_point {
    uint64_t il_offset;
    uint32_t line;
    uint32_t document; // a row of the table of documents
};

typedef VECTOR(struct sequence_point) sequence_point_list;

// The result points into `bytes`.
MUST_CHECK struct error *pdb_parse(struct span bytes, struct metadata *pdb);

// Unpacks a PDB that is embedded in its assembly.
MUST_CHECK struct error *pdb_inflate(struct span embedded, struct arena *arena, struct span *bytes);

// Adds the method's points in the order of their offsets, without the hidden ones.
MUST_CHECK struct error *pdb_sequence_points(const struct metadata *pdb, uint32_t method_token,
                                             sequence_point_list *points);

MUST_CHECK struct error *pdb_document_name(const struct metadata *pdb, uint32_t document, struct text *name);

// Whether the async stepping information of a state machine's MoveNext has an await that yields here.
MUST_CHECK struct error *pdb_yields_at(const struct metadata *pdb, uint32_t method_token, uint32_t il_offset,
                                       bool *yields);

struct pdb_local {
    const char *name;
    uint32_t index;
    uint32_t il_start; // where it is in scope
    uint32_t il_end;
};

typedef VECTOR(struct pdb_local) pdb_local_list;

// Adds the locals that the source declares. Several can share an index, in separate scopes.
MUST_CHECK struct error *pdb_locals(const struct metadata *pdb, uint32_t method_token,
                                    pdb_local_list *locals);
