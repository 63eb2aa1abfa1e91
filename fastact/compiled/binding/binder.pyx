"""The quick way from a Python call to a job, driven by the function's entry in the catalogue.

It takes plainly valid calls, and raises nothing itself. Whatever it declines, by returning None
before anything is written, goes to fastact.api, so each error is written once.
"""

cimport cython
cimport numpy as cnp
from cpython.object cimport PyObject
from cpython.pystate cimport PyThreadState
from libc.stddef cimport ptrdiff_t
from libc.stdint cimport int64_t

from fastact.compiled.binding.backend cimport check_contiguous, library
from fastact.compiled.binding.conversion cimport *
from fastact.compiled.binding.plan cimport *
from fastact.compiled.binding.results cimport *
from fastact.compiled.binding.slots cimport *
from fastact.compiled.jobs cimport *

from fastact.catalogue import LOOP_INDEX, Axis, Extent, Fit, Kind, Role

cdef extern from "numpy/arrayobject.h":
    object PyArray_Scalar(void* data, cnp.dtype dtype, void* base)

cdef extern from "Python.h":
    ctypedef struct PyMethodDef:
        const char* ml_name
        void* ml_meth
        int ml_flags
        const char* ml_doc
    enum: METH_FASTCALL
    object PyCFunction_New(PyMethodDef* definition, object self)
    int PyContextVar_Get(object variable, PyObject* default, PyObject** value) except -1
    void Py_DECREF(PyObject* value)
    bint PyFloat_Check(object value)
    double PyFloat_AS_DOUBLE(object value)
    long long PyLong_AsLongLongAndOverflow(object value, int* overflow) noexcept
    PyObject** PySequence_Fast_ITEMS(object values)
    PyThreadState* PyEval_SaveThread()
    void PyEval_RestoreThread(PyThreadState*)

cdef extern from *:
    """
    #if defined(Py_GIL_DISABLED) && PY_VERSION_HEX >= 0x030E0000
    #define share_among_threads PyUnstable_Object_EnableDeferredRefcount
    #else
    #define share_among_threads (void)
    #endif
    """
    void share_among_threads(object value)  # or they would contend for its reference count

cnp.import_array()

cdef cnp.dtype FLOAT32 = cnp.PyArray_DescrFromType(cnp.NPY_FLOAT)
cdef cnp.dtype FLOAT64 = cnp.PyArray_DescrFromType(cnp.NPY_DOUBLE)
cdef object FLOAT64_SCALAR = FLOAT64.type

cdef object backend_override = None
cdef object default_backend = None
cdef dict wrappers = {}


def follow(override, default):
    """Say how the backend is chosen: by a context variable, else by a default name."""
    global backend_override, default_backend
    backend_override, default_backend = override, default


cdef class Wrapper:
    """Making one lets calls whose x has exactly one of these types come the quick way too.

    `unwrap(value, x)` gives an ndarray that lines up with x, or None, or else what takes the whole
    call as `(function, arguments)`. `wrap(result, x)` undoes the first. A type without
    `note_written(out)` has labels: it cannot be an output, and serves only functions whose operands
    all have x's axes.
    """

    def __init__(self, kinds, unwrap, wrap, note_written=None):
        self.unwrapper, self.wrapper, self.note_written = unwrap, wrap, note_written
        wrappers.update(dict.fromkeys(kinds, self))

    cdef object unwrap(self, value, x, bint is_output):
        return self.unwrapper(value, x)

    cdef object wrap(self, result, x):
        return self.wrapper(result, x)


def quick_way(function, general):
    """A built-in function of `function.arguments`, which hands what it declines to `general`."""
    builtin = PyCFunction_New(&CALL, Binder(function, general))
    share_among_threads(builtin)
    return builtin


cdef object call(Binder binder, PyObject** arguments, Py_ssize_t count):
    cdef PyObject* backend
    PyContextVar_Get(backend_override, <PyObject*>default_backend, &backend)
    cdef bint compiled = <object>backend == "cython"
    Py_DECREF(backend)
    if compiled and count == binder.out + 1:
        result = binder.attempt(arguments)
        if result is not None:
            return result
    return binder.general(*as_list(arguments, count))


cdef PyMethodDef CALL = PyMethodDef("quick_way", <void*>call, METH_FASTCALL, NULL)


@cython.final
cdef class Binder:
    cdef object function, general
    cdef Binder soft
    cdef Slot operands[MAX_OPERANDS]
    cdef int kernel, input_count, output_count, parameter_count
    cdef int principal, axis, causal, keepdims, reduction, ignore_index, out  # among the arguments
    cdef int sums  # of a loss: the job's slot for each row's
    cdef int varying  # the operand that a parameter may be instead, or -1
    cdef bint rowwise, several_axes, halves, channels, keeps_axes, may_be_contiguous

    def __init__(self, function, general):
        kernel, places = function.kernel, {name: i for i, name in enumerate(function.arguments)}
        self.function, self.general = function, general
        self.soft = function.soft and Binder(function.soft, None)
        self.kernel = LOOP_INDEX[kernel]
        self.sums, self.varying = max(kernel.per_row, default=-1), -1
        self.input_count, self.output_count = len(function.inputs), len(function.outputs)
        self.parameter_count = len(function.parameters)
        self.principal, self.out = places[function.principal], places["out"]
        self.axis, self.causal, self.keepdims, self.reduction, self.ignore_index = [
            places.get(name, -1)
            for name in ("axis", "causal", "keepdims", "reduction", "ignore_index")
        ]
        self.rowwise, self.several_axes = kernel.rowwise, function.axis is Axis.SEVERAL
        self.halves, self.channels = function.axis is Axis.HALVES, function.axis is Axis.CHANNELS
        self.keeps_axes = not self.halves
        self.may_be_contiguous = not kernel.rowwise and self.axis < 0 and self.output_count == 1
        for index, operand in enumerate(function.operands):
            names = operand.halves or [operand.name]
            first, second, *_ = [kernel.slots[name] for name in names] + [-1]
            self.operands[index] = Slot(
                first, second, places[operand.name] if operand.or_scalar else -1, operand.optional,
                operand.extent is Extent.ROW, operand.extent is Extent.COLUMN,
                operand.kind is Kind.MASK, operand.kind is Kind.INDEX, operand.kind is Kind.WIDE,
                operand.role is Role.TARGET, operand.fit is Fit.LEADING, operand.fit is Fit.KEPT,
            )
            self.varying = index if operand.or_scalar else self.varying
            self.keeps_axes &= operand.extent is Extent.ENTRY or operand.or_scalar
        self.keeps_axes &= not function.is_loss

    cdef object attempt(self, PyObject** arguments):
        cdef int storage = storage_of(<object>arguments[self.principal])
        if self.soft is not None and self.has_soft_targets(arguments):
            return self.soft.attempt(arguments)
        if storage == NO_STORAGE:
            if self.may_be_contiguous and (result := self.on_floats(arguments)) is not None:
                return result
            wrapper = wrappers.get(type(<object>arguments[self.principal]))
            if wrapper is None:
                return self.converted(arguments)
            return self.unwrapped(arguments, <Wrapper>wrapper)
        for index in range(self.input_count):
            if not is_ready(&self.operands[index], <object>arguments[index], storage):
                return self.converted(arguments)
        return self.bind(arguments, storage)

    cdef inline object on_floats(self, PyObject** arguments):
        """Python's floats, and NumPy's float64 scalars, need no arrays."""
        cdef double numbers[MAX_OPERANDS]
        cdef double parameters[MAX_PARAMETERS]
        cdef char* data[MAX_OPERANDS]
        for index in range(<int>MAX_OPERANDS):
            data[index] = NULL
        for index in range(self.input_count):
            value = <object>arguments[index]
            if type(value) is float or type(value) is FLOAT64_SCALAR:
                numbers[index], data[index] = PyFloat_AS_DOUBLE(value), <char*>&numbers[index]
            elif value is not None or not self.operands[index].optional:
                return None
        if <object>arguments[self.out] is not None:
            return None
        if not self.read_parameters(arguments, STORAGE_F64, parameters):
            return None
        data[self.input_count] = <char*>&numbers[self.input_count]
        library.run_contiguous(self.kernel, STORAGE_F64, data, 1, parameters)
        return PyArray_Scalar(data[self.input_count], FLOAT64, NULL)

    cdef inline bint read_parameters(self, PyObject** arguments, int storage,
                                     double* parameters) noexcept:
        for index in range(self.parameter_count):
            if not read_number(<object>arguments[self.input_count + index], &parameters[index]):
                return False
        return not self.parameter_count or library.check_parameters(
            self.kernel, <Storage>storage, parameters)

    cdef bint has_soft_targets(self, PyObject** arguments) noexcept:
        x, targets = <cnp.ndarray>arguments[0], <cnp.ndarray>arguments[1]
        return (cnp.PyArray_CheckExact(x) and cnp.PyArray_CheckExact(targets)
                and has_shape(targets, x.ndim, shape_of(x)))

    cdef object unwrapped(self, PyObject** arguments, Wrapper wrapper):
        x, out = <object>arguments[self.principal], <object>arguments[self.out]
        if wrapper.note_written is None and (out is not None or not self.keeps_axes):
            return None
        cdef list values = as_list(arguments, self.out + 1)
        for index in range(self.input_count + 1):
            index = self.out if index == self.input_count else index
            value = <object>arguments[index]
            if type(value) is type(x) or value is not None and wrappers.get(type(value)) is wrapper:
                value = values[index] = wrapper.unwrap(value, x, index == self.out)
                if not cnp.PyArray_Check(value):
                    return value and value(self.function, as_list(arguments, self.out + 1))
        if out is not None and (self.output_count > 1 or values[self.out] is out):
            return None
        result = self.attempt(PySequence_Fast_ITEMS(values))
        if result is None:
            return None
        if out is not None:
            wrapper.note_written(out)
            return out
        if self.output_count > 1:
            return tuple([wrapper.wrap(each, x) for each in result])
        return wrapper.wrap(result, x)

    cdef object converted(self, PyObject** arguments):
        cdef list values = as_list(arguments, self.out + 1)
        cdef int storage = NO_STORAGE
        cdef cnp.dtype dtype = FLOAT64
        cdef const Slot* operand
        for index in range(self.input_count):
            operand, value = &self.operands[index], values[index]
            if value is None and operand.optional:
                continue
            if type(value) is not float or operand.is_mask or operand.is_target:
                value = values[index] = as_array(value)
                if value is None:
                    return None
                if not (operand.is_mask or operand.is_target or operand.is_wide):
                    storage = promoted(storage, value)
                    if storage == STORAGE_F32:
                        dtype = FLOAT32
                    elif storage == storage_of(value) != NO_STORAGE:
                        dtype = (<cnp.ndarray>value).descr
        if self.soft is not None and self.has_soft_targets(PySequence_Fast_ITEMS(values)):
            return self.soft.converted(PySequence_Fast_ITEMS(values))

        for index in range(self.input_count):
            operand, value = &self.operands[index], values[index]
            if value is None:
                continue
            if operand.is_mask or operand.is_index:
                value = as_mask(value) if operand.is_mask else as_indices(value)
            elif operand.is_target and dtype.itemsize == 2 and promoted(storage, value) != storage:
                return None  # rounding them would cost the float32 loss its digits
            else:
                # A copy may be as large as the gradient beside it.
                any_size = (value is not <object>arguments[index]
                            or (self.reduction >= 0 and (self.output_count > 1 or operand.per_row)
                                and <object>arguments[self.out] is None))
                is_widened = operand.is_wide and dtype.itemsize == 2
                value = as_floats(value, FLOAT32 if is_widened else dtype, any_size)
            if value is None:
                return None
            values[index] = value
        return self.bind(PySequence_Fast_ITEMS(values), storage_of(values[self.principal]))

    cdef inline object bind(self, PyObject** arguments, int storage):
        """Every input has its type by now."""
        cdef double parameters[MAX_PARAMETERS]
        if not self.read_parameters(arguments, storage, parameters):
            return self.with_array_parameter(arguments)
        x = <cnp.ndarray>arguments[self.principal]
        if self.may_be_contiguous:
            result = self.contiguous(arguments, x, storage, parameters)
            if result is not None:
                return result
        return self.strided(arguments, x, storage, parameters)

    cdef object with_array_parameter(self, PyObject** arguments):
        if self.varying < 0:
            return None
        cdef int argument = self.operands[self.varying].as_scalar
        value = <object>arguments[argument]
        if not cnp.PyArray_CheckExact(value) or not (<cnp.ndarray>value).ndim:
            return None
        cdef list values = as_list(arguments, self.out + 1)
        values[self.varying], values[argument] = value, 1.0
        return self.attempt(PySequence_Fast_ITEMS(values))

    cdef inline object contiguous(self, PyObject** arguments, cnp.ndarray x, int storage,
                                  const double* parameters):
        """The commonest call, and the one whose overhead shows most: it needs no plan."""
        cdef char* data[MAX_OPERANDS]
        for index in range(<int>MAX_OPERANDS):
            data[index] = NULL
        for index in range(self.input_count):
            if <object>arguments[index] is not None:
                if not is_contiguous_like(<cnp.ndarray>arguments[index], x):
                    return None
                data[index] = (<cnp.ndarray>arguments[index]).data

        cdef ptrdiff_t size = 1
        for axis in range(x.ndim):
            size *= x.shape[axis]
        out = <object>arguments[self.out]
        if out is None:
            result = empty(x.descr, x.ndim, shape_of(x), x)
        elif (fits(out, storage, x.ndim, shape_of(x))
              and cnp.PyArray_IS_C_CONTIGUOUS(<cnp.ndarray>out)):
            result = <cnp.ndarray>out
        else:
            return None
        data[self.input_count] = result.data
        if not check_contiguous(data, self.input_count, size * item_bytes(<Storage>storage)):
            return None

        if size < KEEP_GIL_BELOW:
            library.run_contiguous(self.kernel, <Storage>storage, data, size, parameters)
        else:
            with nogil:
                library.run_contiguous(self.kernel, <Storage>storage, data, size, parameters)
        return delivered(result, out)

    cdef object strided(self, PyObject** arguments, cnp.ndarray x, int storage,
                        const double* parameters):
        cdef Plan plan
        cdef Axes per_row  # those that an operand with one value for each row may have
        cdef int halved = -1
        begin(&plan, self.kernel, x, storage)
        for index in range(<int>MAX_PARAMETERS):
            plan.job.parameters[index] = parameters[index]
        if plan.size == 0 or not self.read_axes(&plan, arguments, &per_row, &halved):
            return None

        cdef const Slot* operand
        cdef cnp.ndarray like = None  # gives an output with one value for each row its shape
        for index in range(self.input_count):
            operand, array = &self.operands[index], <cnp.ndarray>arguments[index]
            if array is None:
                continue
            if not add_input(&plan, operand, array, per_row, halved):
                return None
            if operand.per_row and self.channels:
                if (array.ndim == 1 < x.ndim - 1 and plan.spans[operand.first]
                        and per_row == <Axes>ALL_AXES):
                    return None  # libraries disagree on its axis
                like, plan.job.row_axes = array, first_axes(x.ndim) & ~plan.spans[operand.first]
            elif operand.per_row and plan.spans[operand.first] & plan.job.row_axes:
                return None

        out = <object>arguments[self.out]
        if self.reduction >= 0:
            return self.loss(&plan, arguments, x, per_row)
        if self.output_count == 1:
            first = self.add_output(&plan, 0, out, x, like, per_row, halved)
            return delivered(first, out) if first is not None and run_if_safe(&plan) else None
        if out is None:
            out = None, None
        if type(out) is not tuple or len(<tuple>out) != 2:
            return None
        first = self.add_output(&plan, 0, out[0], x, like, per_row, halved)
        second = self.add_output(&plan, 1, out[1], x, like, per_row, halved)
        if first is None or second is None or not run_if_safe(&plan):
            return None
        return delivered(first, out[0]), delivered(second, out[1])

    cdef inline bint read_axes(self, Plan* plan, PyObject** arguments, Axes* per_row,
                               int* halved) noexcept:
        cdef int ndim = plan.job.ndim
        cdef Axes named = 0
        per_row[0] = ALL_AXES
        if self.axis < 0:
            return True

        axis = <object>arguments[self.axis]
        if axis is None:
            plan.job.row_axes = named = first_axes(ndim)
            if not self.several_axes:
                return self.channels
        elif type(axis) is tuple and self.several_axes:
            for each in <tuple>axis:
                if not add_axis(&named, each, ndim):
                    return False
        elif not add_axis(&named, axis, ndim):
            return False

        if self.channels:
            per_row[0] = named
            return True
        if self.halves:
            halved[0] = lowest_bit(named)
            plan.shape[halved[0]] //= 2
            return True
        plan.job.row_axes = named
        keepdims = <object>arguments[self.keepdims] if self.keepdims >= 0 else False
        causal = <object>arguments[self.causal] if self.causal >= 0 else False
        per_row[0] = <Axes>ALL_AXES if keepdims is True else ~named
        plan.job.causal = causal is True and ndim >= 2 and named == axis_bit(ndim - 1)
        return (keepdims is True or keepdims is False) and (causal is False or plan.job.causal)

    cdef object add_output(self, Plan* plan, int index, object out, cnp.ndarray x, cnp.ndarray like,
                           Axes per_row, int halved):
        """`out`, or a new array in the memory order of x."""
        cdef const Slot* operand = &self.operands[self.input_count + index]
        cdef ptrdiff_t reduced[MAX_DIMS]
        cdef const ptrdiff_t* shape = shape_of(x) if operand.second >= 0 else plan.shape
        cdef int ndim = x.ndim
        if operand.per_row and like is not None:
            ndim, shape = like.ndim, shape_of(like)
        elif operand.per_row:
            ndim, shape = reduced_shape(plan, per_row, reduced), reduced
        cdef cnp.dtype dtype = FLOAT32 if operand.is_wide and x.descr.itemsize == 2 else x.descr

        if out is not None:
            if not fits(out, plan.job.storage, ndim, shape):
                return None
            plan.given_outputs |= 1 << operand.first | 1 << max(operand.first, operand.second)
        elif runs_in_c_order(x) or (operand.per_row and (ndim < 2 or like is not None)):
            out = empty(dtype, ndim, shape, x)
        elif dtype is x.descr and has_shape(x, ndim, shape) and inputs_agree_on_order(plan, x):
            is_small = plan.size * x.descr.itemsize < SMALLEST_SPARE
            out = (PyArray_NewLikeArray(x, cnp.NPY_KEEPORDER, NULL, False) if is_small
                   else recycled(x.descr, ndim, shape, x, True))
        else:
            return None
        add(plan, operand, <cnp.ndarray>out, per_row if operand.per_row else ALL_AXES, halved)
        return out

    cdef object loss(self, Plan* plan, PyObject** arguments, cnp.ndarray x, Axes per_row):
        reduction = <object>arguments[self.reduction]
        out = <object>arguments[self.out]
        if type(reduction) is not str or reduction not in ("mean", "sum", "none"):
            return None
        cdef bint reduces = reduction != "none", is_mean = reduction == "mean"
        if self.ignore_index >= 0 and <object>arguments[self.ignore_index] is not None:
            plan.job.ignores = True
            if not (self.operands[self.principal + 1].is_index
                    and read_integer(<object>arguments[self.ignore_index], &plan.job.ignore_index)):
                return None
        if reduces and <object>arguments[self.varying] is not None:
            return None
        if self.axis < 0:
            library.choose_rows(&plan.job)
            per_row = ~plan.job.row_axes

        cdef bint are_doubles = plan.job.storage == STORAGE_F64
        cdef cnp.dtype dtype = FLOAT64 if are_doubles else FLOAT32
        cdef ptrdiff_t reduced[MAX_DIMS]
        losses = sums = empty(dtype, reduced_shape(plan, per_row, reduced), reduced, x)
        plan.job.result_storage = compute_storage(plan.job.storage)
        place(plan, self.sums, sums, per_row)
        if not reduces and not self.operands[self.input_count].per_row:
            losses = self.add_output(plan, 0, None, x, None, per_row, -1)
        cdef bint alone = self.output_count == 1
        gradient = out if alone else self.add_output(plan, 1, out, x, None, per_row, -1)
        if losses is None or (gradient is None) != alone or not is_safe(plan):
            return None

        cdef PyThreadState* state = PyEval_SaveThread() if plan.size >= KEEP_GIL_BELOW else NULL
        cdef double total = 0, divisor = library.tally_loss(&plan.job)
        cdef bint is_usual = 1e-15 < divisor < 1e15  # fastact.api rescales extreme weights
        if is_usual:
            divisor = divisor if is_mean else 1
            library.run_loss(&plan.job, divisor)
            total = library.total_of_rows(&plan.job) / divisor if reduces else 0
        if state:
            PyEval_RestoreThread(state)
        if not is_usual:
            return None
        cdef float narrow = <float>total
        cdef void* value = <void*>&total if are_doubles else <void*>&narrow
        loss = PyArray_Scalar(value, dtype, NULL) if reduces else delivered(losses, None)
        return loss if alone else (loss, gradient)


cdef inline list as_list(PyObject** arguments, Py_ssize_t count):
    cdef list values = [None] * count
    for index in range(count):
        values[index] = <object>arguments[index]
    return values


cdef inline bint is_contiguous_like(cnp.ndarray array, cnp.ndarray x) noexcept:
    return (cnp.PyArray_IS_C_CONTIGUOUS(array)
            and (array is x or has_shape(array, x.ndim, shape_of(x))))


cdef inline bint read_integer(object value, int64_t* result) noexcept:
    cdef int overflow
    if type(value) is not int:
        return False
    result[0] = PyLong_AsLongLongAndOverflow(value, &overflow)
    return not overflow


cdef inline bint read_number(object value, double* result) noexcept:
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


cdef inline bint add_axis(Axes* axes, object value, int ndim) noexcept:
    cdef int64_t axis
    if not read_integer(value, &axis) or not -ndim <= axis < ndim:
        return False
    cdef Axes before = axes[0]
    axes[0] |= axis_bit(axis + ndim if axis < 0 else axis)
    return axes[0] != before


cdef inline cnp.ndarray empty(cnp.dtype dtype, int ndim, const ptrdiff_t* shape, cnp.ndarray x):
    cdef size_t size = dtype.itemsize
    for axis in range(ndim):
        size *= shape[axis]
    if size < SMALLEST_SPARE:
        return new_array(dtype, ndim, shape, NULL, NULL)
    return <cnp.ndarray>recycled(dtype, ndim, shape, x, False)


cdef inline bint is_safe(const Plan* plan) noexcept:
    return (not library.check_layout(&plan.job, plan.given_outputs)
            and library.check_values(&plan.job))


cdef inline bint run_if_safe(const Plan* plan) noexcept:
    if not is_safe(plan):
        return False
    run_plan(plan, &library)
    return True


cdef inline object delivered(object result, object out):
    """A new 0-d array goes back as a NumPy scalar."""
    if out is None and (<cnp.ndarray>result).ndim == 0:
        return PyArray_Scalar((<cnp.ndarray>result).data, (<cnp.ndarray>result).descr, NULL)
    return result
