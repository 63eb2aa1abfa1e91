# What the extension uses of libfastact, and of NumPy and Python beyond Cython's own declarations.

cdef extern from "jobs.h" nogil:
    enum:
        MAX_DIMS, MAX_OPERANDS, MAX_PARAMETERS, MAX_POSITIONS
    enum:
        INPUT_0, INPUT_1, INPUT_2, BIAS, OUTPUT_0, OUTPUT_1, ELEMENTWISE_OPERANDS
    enum:
        ROW_X, ROW_GRAD, ROW_BIAS, ROW_MASK, ROW_OUT, ROW_FACTOR, ROW_LABELS, ROW_RESULT

    ctypedef enum Storage:
        STORAGE_F32, STORAGE_F64, STORAGE_F16, STORAGE_BF16

    ptrdiff_t item_bytes "(ptrdiff_t)item_bytes"(int storage)

    ctypedef struct Operand:
        char *data
        const ptrdiff_t *strides

    ctypedef struct Job:
        int kernel
        Storage storage
        int ndim
        const ptrdiff_t *shape
        Operand operands[MAX_OPERANDS]
        double parameters[MAX_PARAMETERS]
        uint64_t row_axes
        Storage result_storage
        int causal
        int64_t ignore_index

    void fastact_private_elementwise(const Job *job)
    void fastact_private_rows(const Job *job)
    void fastact_private_contiguous(
        int kernel, Storage storage, char **data, size_t n, const double *parameters
    )

cdef extern from "fastact.h" nogil:
    const char *fastact_isa()
    const char *fastact_environment_error()
    int fastact_get_num_threads()
    int fastact_set_num_threads(int n)

cdef extern from "numpy/arrayobject.h":
    PyObject PyArray_Type
    object new_array "PyArray_NewFromDescr"(
        void *subtype, void *stolen_dtype, int ndim, const void *shape,
        void *strides, void *data, int flags, void *base
    )
    object PyArray_NewLikeArray(cnp.ndarray like, cnp.NPY_ORDER order, void *dtype, int subclass)
    object PyArray_Scalar(void *data, cnp.dtype dtype, void *base)

    ctypedef struct PyDataMemAllocator:
        void *(*malloc)(void *context, size_t size) noexcept
        void (*free)(void *context, void *data, size_t size) noexcept
    ctypedef struct PyDataMem_Handler:
        char name[127]
        PyDataMemAllocator allocator
    PyObject *PyDataMem_DefaultHandler
    object PyDataMem_GetHandler()
    object PyDataMem_SetHandler(object handler)

cdef extern from "Python.h":
    ctypedef struct PyMethodDef:
        const char *ml_name
        void *ml_meth
        int ml_flags
        const char *ml_doc
    enum:
        METH_FASTCALL
    object PyCFunction_New(PyMethodDef *definition, object self)
    int PyContextVar_Get(object variable, PyObject *default, PyObject **value) except -1
    void Py_DECREF(PyObject *value)
    bint PyFloat_Check(object value)
    double PyFloat_AS_DOUBLE(object value)
    double PyFloat_Unpack2(const char *data, int little_endian) noexcept nogil
    long long PyLong_AsLongLongAndOverflow(object value, int *overflow) noexcept
    enum:
        PY_LITTLE_ENDIAN
