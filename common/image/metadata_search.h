// What ECMA-335 metadata says in tables that must be searched: by a name, or by the row that they describe.
#pragma once

#include "image/metadata_rows.h"

// The TypeDef with this name, inside `enclosing` unless that is zero. Gives zero for none.
MUST_CHECK struct error *metadata_find_type(const struct metadata *metadata, struct type_row name,
                                            uint32_t enclosing, uint32_t *token);

// The AssemblyRef that a type has been forwarded to, or zero.
MUST_CHECK struct error *metadata_find_forwarder(const struct metadata *metadata, struct type_row name,
                                                 uint32_t *assembly);

// The arguments of a TypeDef's attribute, after their prologue. Their data is NULL if it has no such
// attribute.
MUST_CHECK struct error *metadata_type_attribute(const struct metadata *metadata, uint32_t token,
                                                 struct type_row name, struct span *arguments);

// The size that a TypeDef declares, or zero.
MUST_CHECK struct error *metadata_type_size(const struct metadata *metadata, uint32_t token, uint32_t *size);

// The value of a literal field. Its data is NULL for any other field.
MUST_CHECK struct error *metadata_field_constant(const struct metadata *metadata, uint32_t token,
                                                 struct span *value);

// Where a field's data is in the image, or zero.
MUST_CHECK struct error *metadata_field_rva(const struct metadata *metadata, uint32_t token, uint32_t *rva);
