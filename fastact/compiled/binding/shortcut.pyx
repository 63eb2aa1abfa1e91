"""Calls of fastact.special's elementwise functions that need no Python frame.

A Python function's own call takes as long as SciPy's ufunc does on a float.
"""

cimport cython
cimport numpy as cnp
from cpython.float cimport PyFloat_AS_DOUBLE
from cpython.object cimport Py_TYPE, PyObject, PyTypeObject
from libc.stdint cimport uint64_t

from fastact.compiled.binding.arrays cimport has_shape, shape_of, storage_of
from fastact.compiled.binding.backend cimport library
from fastact.compiled.binding.binder cimport is_chosen
from fastact.compiled.jobs cimport *

from fastact.catalogue import LOOP_INDEX

cdef extern from "Python.h":
    """
    static void call_through(PyTypeObject *type, Py_ssize_t offset) {
        type->tp_vectorcall_offset = offset;
        type->tp_flags |= Py_TPFLAGS_HAVE_VECTORCALL;
    }
    """
    # Cython's own `__call__` would first pack the arguments into a tuple.
    void call_through(PyTypeObject* type, Py_ssize_t offset)
    Py_ssize_t PyVectorcall_NARGS(size_t count_and_flag)
    object PyObject_Vectorcall(object function, PyObject** arguments, size_t count, PyObject* names)

cdef extern from "numpy/arrayscalars.h":
    """
    #define new_float32() PyArrayScalar_New(Float)
    #define new_float64() PyArrayScalar_New(Double)
    #define float32_at(scalar) ((char *)&PyArrayScalar_VAL(scalar, Float))
    #define float64_at(scalar) ((char *)&PyArrayScalar_VAL(scalar, Double))
    """
    PyTypeObject PyFloatArrType_Type, PyDoubleArrType_Type
    object new_float32()
    object new_float64()
    char* float32_at(object scalar)
    char* float64_at(object scalar)

cnp.import_array()

cdef enum:
    MOST_ARGUMENTS = 3 + MAX_PARAMETERS  # x, bias, the parameters and `out`
    SMALL = 1024  # elements. The ufunc converts a larger array a block at a time

cdef str OUT = "out"


@cython.final
cdef class Shortcut:
    """Stands for `general`, the Python function, which gets whatever nothing quicker takes.

    A float goes to `kernel` itself, and a float array to `way_in(x, *between, out)`. So does
    a small array whose type's letter is in `widened`, as float64. Any other call goes to `ufunc`,
    if x is an array or its type is in the set `kinds`.
    """

    cdef void* entry
    cdef object general, way_in, ufunc, __weakref__
    cdef tuple between
    cdef set kinds
    cdef uint64_t widened_types  # a bit for the number of each type that gives float64
    cdef int kernel, output_slot
    cdef double parameters[MAX_PARAMETERS]
    cdef bint takes_out_by_position
    cdef dict __dict__

    def __init__(self, general, kernel, way_in, tuple between, str widened, ufunc, set kinds):
        self.general, self.way_in, self.between = general, way_in, between
        self.ufunc, self.kinds = ufunc, kinds
        self.kernel, self.output_slot = LOOP_INDEX[kernel], kernel.first_output
        for index, parameter in enumerate(kernel.parameters):
            self.parameters[index] = parameter.default
        for letter in widened:
            self.widened_types |= <uint64_t>1 << cnp.dtype(letter).num
        self.takes_out_by_position = general.__code__.co_argcount == 2
        self.entry = <void*>call
        call_through(<PyTypeObject*>Shortcut, <char*>&self.entry - <char*><PyObject*>self)

    def __call__(self, *arguments, **keywords):
        return self.general(*arguments, **keywords)

    def __reduce__(self):
        return self.__name__

    def __repr__(self):
        return f"<function fastact.special.{self.__name__}>"


cdef object call(Shortcut self, PyObject** arguments, size_t count_and_flag, PyObject* names):
    cdef Py_ssize_t count = PyVectorcall_NARGS(count_and_flag)
    cdef double number
    if not 1 <= count <= 1 + self.takes_out_by_position or not is_chosen():
        return PyObject_Vectorcall(self.general, arguments, count, names)

    x = <object>arguments[0]
    if count == 1 and not names:
        if type(x) is float or Py_TYPE(x) == &PyDoubleArrType_Type:
            number, result = PyFloat_AS_DOUBLE(x), new_float64()
            run_on_number(self, STORAGE_F64, <char*>&number, float64_at(result))
            return result
        if Py_TYPE(x) == &PyFloatArrType_Type:
            result = new_float32()
            run_on_number(self, STORAGE_F32, float32_at(x), float32_at(result))
            return result
        if not cnp.PyArray_CheckExact(x):
            if type(x) in (int, bool, list, tuple) or isinstance(x, cnp.generic):
                x = cnp.PyArray_FROM_O(x)
        if keeps_its_type(x):
            return run_on_array(self, x, None)
        if is_quick_to_widen(self, x):
            return run_on_array(self, cnp.PyArray_Cast(<cnp.ndarray>x, cnp.NPY_DOUBLE), None)
    elif (count == 2 and not names) or (count == 1 and is_only_out(<tuple>names)):
        if keeps_its_type(x) and is_like(<object>arguments[1], <cnp.ndarray>x):
            return run_on_array(self, x, <object>arguments[1])

    # The ufuncs have no loop for bfloat16, and would widen it.
    cdef bint is_known = cnp.PyArray_CheckExact(x) or type(x) in self.kinds
    if is_known and storage_of(x) != STORAGE_BF16:
        try:
            return PyObject_Vectorcall(self.ufunc, arguments, count, names)
        except (TypeError, ValueError):  # no loop suits these types. Dask raises the second
            pass
    return PyObject_Vectorcall(self.general, arguments, count, names)


cdef inline void run_on_number(Shortcut self, Storage storage, char* x, char* y) noexcept:
    cdef char* data[MAX_OPERANDS]
    for slot in range(<int>MAX_OPERANDS):
        data[slot] = NULL
    data[0], data[self.output_slot] = x, y
    library.run_contiguous(self.kernel, storage, data, 1, self.parameters)


cdef inline object run_on_array(Shortcut self, x, out):
    cdef PyObject* arguments[MOST_ARGUMENTS]
    cdef Py_ssize_t index, count = len(self.between)
    arguments[0], arguments[count + 1] = <PyObject*>x, <PyObject*>out
    for index in range(count):
        arguments[index + 1] = <PyObject*>self.between[index]
    return PyObject_Vectorcall(self.way_in, arguments, count + 2, NULL)


cdef inline bint is_only_out(tuple names) noexcept:
    """A name that is not interned misses this, and takes a slower way to the same result."""
    return len(names) == 1 and names[0] is OUT


cdef inline bint keeps_its_type(x) noexcept:
    return storage_of(x) in (<int>STORAGE_F32, <int>STORAGE_F64)


cdef inline bint is_quick_to_widen(Shortcut self, x) noexcept:
    if not cnp.PyArray_CheckExact(x) or not cnp.PyArray_IS_C_CONTIGUOUS(<cnp.ndarray>x):
        return False
    cdef int number = cnp.PyArray_TYPE(<cnp.ndarray>x)
    return (number < 64 and self.widened_types >> number & 1
            and cnp.PyArray_SIZE(<cnp.ndarray>x) <= SMALL)


cdef inline bint is_like(out, cnp.ndarray x) noexcept:
    return storage_of(out) == storage_of(x) and has_shape(<cnp.ndarray>out, x.ndim, shape_of(x))
