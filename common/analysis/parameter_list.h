// A method's parameters as SOS prints them: (Int32 ByRef, System.Collections.Generic.List`1<Zoo.Cat>)
#pragma once

#include "base/text.h"
#include "contracts/type_handle.h"

// What the tokens and generic variables of a signature refer to.
struct signature_scope {
    uint64_t module;
    struct type_list type_arguments;
    struct type_list method_arguments;
    uint64_t element_type; // an array's methods take it as their type's first argument
};

MUST_CHECK struct error *parameter_list_append(struct runtime *runtime, const struct signature_scope *scope,
                                               struct span signature, struct text *text);

// Appends the one type at the cursor, without its modifiers, and moves past it. After a failure the
// cursor has not moved, and `text` may hold a part of the name.
MUST_CHECK struct error *signature_type_append(struct runtime *runtime, const struct signature_scope *scope,
                                               struct cursor *in, struct text *text);

// These read what follows an ELEMENT_ARRAY's inner type, and what follows an ELEMENT_CLASS.
uint32_t signature_array_rank(struct cursor *in);
uint32_t signature_type_token(struct cursor *in);
