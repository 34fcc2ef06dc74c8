#include "python/scalars.h"

// A byte order mark is a character like any other here, and so is half of a surrogate pair.
static PyObject *python_string(const uint16_t *units, size_t count)
{
    int order = __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? -1 : 1;
    return PyUnicode_DecodeUTF16(count ? (const char *)units : "", (Py_ssize_t)(count * sizeof *units),
                                 "surrogatepass", &order);
}

static PyObject *python_integer(const struct value *value)
{
    return value_is_signed(value) ? PyLong_FromLongLong(value_integer(value))
                                  : PyLong_FromUnsignedLongLong(value->bits);
}

static PyObject *python_real(const struct value *value)
{
    float narrow;
    double wide;
    memcpy(&narrow, &(uint32_t){(uint32_t)value->bits}, sizeof narrow);
    memcpy(&wide, &value->bits, sizeof wide);
    return PyFloat_FromDouble(value->storage == ELEMENT_R4 ? narrow : wide);
}

static PyObject *made_by_package(struct script_value *found)
{
    OWNED type_name = string_from_target(found->value.type->name);
    OWNED text = type_name ? string_from_target(text_string(&found->text)) : NULL;
    OWNED number = !text                          ? NULL
                   : found->scalar == SCALAR_ENUM ? python_integer(&found->value)
                                                  : new_reference(Py_None);
    return number ? PyObject_CallFunctionObjArgs(package.make_scalar, type_name, text, number, NULL) : NULL;
}

PyObject *python_value(struct script_value *found)
{
    const struct value *value = &found->value;
    switch (found->scalar) {
    case SCALAR_NONE:
        return found->has_characters
                   ? python_string(found->characters.units.items, found->characters.units.count)
                   : new_reference(Py_None);
    case SCALAR_BOOLEAN:
        return PyBool_FromLong(value->bits != 0);
    case SCALAR_CHAR:
        return python_string(&(uint16_t){(uint16_t)value->bits}, 1);
    case SCALAR_INTEGER:
    case SCALAR_POINTER:
        return python_integer(value);
    case SCALAR_REAL:
        return python_real(value);
    default:
        return made_by_package(found);
    }
}
