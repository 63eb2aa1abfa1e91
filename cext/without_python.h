// Cython writes a Python module. libfastact wants only its C functions, so this comes first and
// makes the module's entry point static: the compiler then drops everything that needs Python.
#pragma once
#include <Python.h>
#undef PyMODINIT_FUNC
#define PyMODINIT_FUNC static PyObject *
// It also writes converters for nested structs. Nothing calls them, but a vec is no double.
#define PyFloat_FromDouble(value) ((PyObject *)NULL)

#ifndef __clang__
#pragma GCC diagnostic ignored "-Wsubobject-linkage"
#endif
