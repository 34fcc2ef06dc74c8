#include "image/element_type.h"

#include "base/cleanup.h"

const char *element_type_name(unsigned element)
{
    static const char *const names[] = {
        [ELEMENT_VOID] = "Void",
        [ELEMENT_BOOLEAN] = "Boolean",
        [ELEMENT_CHAR] = "Char",
        [ELEMENT_I1] = "SByte",
        [ELEMENT_U1] = "Byte",
        [ELEMENT_I2] = "Int16",
        [ELEMENT_U2] = "UInt16",
        [ELEMENT_I4] = "Int32",
        [ELEMENT_U4] = "UInt32",
        [ELEMENT_I8] = "Int64",
        [ELEMENT_U8] = "UInt64",
        [ELEMENT_R4] = "Single",
        [ELEMENT_R8] = "Double",
        [ELEMENT_STRING] = "String",
        [ELEMENT_TYPED_BY_REF] = "TypedReference",
        [ELEMENT_NATIVE_INT] = "IntPtr",
        [ELEMENT_NATIVE_UINT] = "UIntPtr",
        [ELEMENT_OBJECT] = "Object",
    };
    return element < COUNT_OF(names) ? names[element] : NULL;
}
