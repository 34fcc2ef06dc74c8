// Python's iterators over the objects of the heap, and over the items of a collection.
#pragma once

#include "python/values.h"

bool iterators_add_to(PyObject *module);
