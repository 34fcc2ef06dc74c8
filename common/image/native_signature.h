// The signatures by which a ReadyToRun image names types and methods. Unlike ECMA-335's, they can change
// from one module's tokens to another's. A module is an index into the image's references; zero is its own.
#pragma once

#include "base/arena.h"
#include "base/cursor.h"
#include "base/error.h"
#include "image/element_type.h"

// System.__Canon, which stands for any reference type in shared code.
enum { ELEMENT_CANON = 0x3e };

struct native_types {
    uint32_t count;
    struct native_type *items;
};

struct native_type {
    uint8_t element; // an instantiation has that of its definition
    uint32_t module;
    uint32_t token;
    uint32_t rank;
    struct native_type *inner;
    struct native_types arguments; // for a function pointer, the result and the parameters
};

struct native_method {
    uint32_t module;
    uint32_t token;            // a MethodDef or a MemberRef
    struct native_type *owner; // NULL if the token says all
    struct native_types arguments;
};

// Moves the cursor past the signature. The result's parts are in the arena.
MUST_CHECK struct error *native_method_parse(struct cursor *in, struct arena *arena,
                                             struct native_method *method);

// The signature of an import that is a type handle or a method handle. A type is given as `owner`, with no
// token.
MUST_CHECK struct error *native_import_parse(struct span signature, struct arena *arena,
                                             struct native_method *import);
