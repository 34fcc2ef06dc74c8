// What tokens and signatures stand for, in the notation of IL assembly:
//   void class [System.Collections]System.Collections.Generic.List`1<!0>::Add(!0)
// After a failure `text` may hold a part of the name.
#pragma once

#include "base/text.h"
#include "image/metadata_rows.h"

// A type, a member, a generic method's instantiation, a call's signature or a string literal.
MUST_CHECK struct error *il_token_append(const struct metadata *metadata, uint32_t token, struct text *text);

// What stands between a nested type and the one around it.
enum nesting_mark { NESTING_IL = '/', NESTING_REFLECTION = '+' };

// For a token that must be a type's.
MUST_CHECK struct error *il_type_token_append(const struct metadata *metadata, uint32_t token,
                                              enum nesting_mark mark, struct text *text);

// The one type at the cursor, which moves past it.
MUST_CHECK struct error *il_type_append(const struct metadata *metadata, struct cursor *in,
                                        struct text *text);

// Leaves `types` at the first of the `count` types of a method's locals.
MUST_CHECK struct error *il_locals_open(const struct metadata *metadata, uint32_t token, struct cursor *types,
                                        uint32_t *count);
