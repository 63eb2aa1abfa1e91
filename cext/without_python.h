// Cython writes a Python module. libfastact wants only its C functions, so this comes first and
// makes the module's entry point static: the compiler then drops everything that needs Python.
#pragma once
#include <Python.h>
#undef PyMODINIT_FUNC
#define PyMODINIT_FUNC static PyObject *

#ifndef __clang__
#pragma GCC diagnostic ignored "-Wsubobject-linkage"
#endif
