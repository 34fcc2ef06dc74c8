// The codes of types in signatures (ECMA-335 II.23.1.16), which the runtime also uses for loaded types.
#pragma once

enum element_type {
    ELEMENT_VOID = 0x01,
    ELEMENT_BOOLEAN,
    ELEMENT_CHAR,
    ELEMENT_I1,
    ELEMENT_U1,
    ELEMENT_I2,
    ELEMENT_U2,
    ELEMENT_I4,
    ELEMENT_U4,
    ELEMENT_I8,
    ELEMENT_U8,
    ELEMENT_R4,
    ELEMENT_R8,
    ELEMENT_STRING,
    ELEMENT_POINTER,
    ELEMENT_BY_REF,
    ELEMENT_VALUE_TYPE,
    ELEMENT_CLASS,
    ELEMENT_TYPE_VARIABLE,
    ELEMENT_ARRAY,
    ELEMENT_GENERIC_INSTANCE,
    ELEMENT_TYPED_BY_REF,
    ELEMENT_NATIVE_INT = 0x18,
    ELEMENT_NATIVE_UINT,
    ELEMENT_FUNCTION_POINTER = 0x1b,
    ELEMENT_OBJECT,
    ELEMENT_VECTOR,
    ELEMENT_METHOD_VARIABLE,
    ELEMENT_REQUIRED_MODIFIER,
    ELEMENT_OPTIONAL_MODIFIER,
    // The runtime's own: a type handle in place of a token.
    ELEMENT_HANDLE,
    ELEMENT_HANDLE_MODIFIER,
    ELEMENT_SENTINEL = 0x41,
    ELEMENT_PINNED = 0x45,
};

// The name in System of a type that signatures give by its code alone, or NULL.
const char *element_type_name(unsigned element);
