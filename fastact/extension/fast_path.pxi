# A fast path takes the common calls of one operation straight to the library: exact ndarrays of one
# type, with plainly valid arguments. Everything else, errors included, goes to the operation.

from libc.math cimport INFINITY, fabs

cdef enum DomainCode:  # in the order of the catalogue's Domain
    FINITE, POSITIVE, NONNEGATIVE, NONZERO, ANY, NOT_BELOW_PREVIOUS

cdef object backend_override = None
cdef object default_backend = None


def follow(override, default):
    """Tell the fast paths how the backend is chosen: a context variable, else a default name."""
    global backend_override, default_backend
    backend_override, default_backend = override, default


def fast_path(operation):
    """A built-in function that takes the operation's arguments."""
    kinds = {kind.__name__: kind for kind in FastPath.__subclasses__()}
    return PyCFunction_New(&CALL, kinds[type(operation).__name__](operation))


cdef class FastPath:
    """Each subclass has the name of the class in fastact.operations that it serves."""

    cdef object operation
    cdef int kernel
    cdef Py_ssize_t argument_count

    def __cinit__(self, operation):
        self.operation = operation
        self.kernel = KERNEL_INDEX[operation.kernel.name]
        self.argument_count = len(operation.arrays) + len(operation.options) + 1

    cdef object attempt(self, PyObject **arguments):
        """The call's result, or None if nothing was written and the operation must take it."""
        raise NotImplementedError


cdef object call(FastPath path, PyObject **arguments, Py_ssize_t count):
    cdef PyObject *backend
    PyContextVar_Get(backend_override, <PyObject *>default_backend, &backend)
    cdef bint compiled = <object>backend == "cython"
    Py_DECREF(backend)
    if compiled and count == path.argument_count:
        result = path.attempt(arguments)
        if result is not None:
            return result
    return path.operation(*[<object>arguments[index] for index in range(count)])


cdef PyMethodDef CALL = PyMethodDef("fast_path", <void *>call, METH_FASTCALL, NULL)


cdef inline bint read_integer(object value, int64_t *result) noexcept:
    cdef int overflow
    if type(value) is not int:
        return False
    result[0] = PyLong_AsLongLongAndOverflow(value, &overflow)
    return not overflow


cdef inline bint read_number(object value, double *result) noexcept:
    cdef int64_t whole
    if PyFloat_Check(value):
        result[0] = PyFloat_AS_DOUBLE(value)
    elif read_integer(value, &whole):
        result[0] = whole
    elif isinstance(value, cnp.floating):
        result[0] = value
    else:
        return False
    return True


cdef inline bint is_flag(object value) noexcept:
    return value is True or value is False


cdef inline bint allows(DomainCode domain, int storage, double value, double previous) noexcept:
    if storage != STORAGE_F64:
        value, previous = <float>value, <float>previous
    if domain == FINITE:
        return fabs(value) < INFINITY
    if domain == POSITIVE:
        return 0 < value < INFINITY
    if domain == NONNEGATIVE:
        return 0 <= value < INFINITY
    if domain == NONZERO:
        return 0 < fabs(value) < INFINITY
    return value >= (previous if domain == NOT_BELOW_PREVIOUS else -INFINITY)


cdef inline int read_axis(object value, int ndim) noexcept:
    """The axis, counted from the front; -1 if it is not one."""
    cdef int64_t axis
    if not read_integer(value, &axis) or not -ndim <= axis < ndim:
        return -1
    return axis + ndim if axis < 0 else axis


cdef inline object delivered(object result, object out):
    """A new 0-d array goes back as a NumPy scalar."""
    if out is None and (<cnp.ndarray>result).ndim == 0:
        return PyArray_Scalar((<cnp.ndarray>result).data, (<cnp.ndarray>result).descr, NULL)
    return result


cdef inline tuple out_pair(object out):
    if out is None:
        return None, None
    return <tuple>out if type(out) is tuple and len(<tuple>out) == 2 else None


cdef inline bint run_if_safe(const Plan *plan, Entry entry) noexcept:
    if plan.size == 0 or not outputs_are_safe(plan):
        return False
    run(plan, entry)
    return True
