"""The quick way from a Python call to a job, driven by the function's entry in the catalogue.

It takes plainly valid calls, and raises nothing itself. Whatever it declines, by returning None
before anything is written, goes to fastact.api, so each error is written once.
"""

cimport cython
cimport numpy as cnp
from cpython.object cimport PyObject
from libc.math cimport fabs
from libc.stddef cimport ptrdiff_t
from libc.stdint cimport int64_t

from fastact.compiled.binding.backend cimport check_contiguous, library, pairwise_sum
from fastact.compiled.binding.conversion cimport *
from fastact.compiled.binding.plan cimport *
from fastact.compiled.binding.results cimport *
from fastact.compiled.jobs cimport *

from fastact.catalogue import LOOP_INDEX, PROBABILITY_TOLERANCE, Axis, Extent, Kind, Role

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

cnp.import_array()

cdef cnp.dtype FLOAT32 = cnp.PyArray_DescrFromType(cnp.NPY_FLOAT)
cdef cnp.dtype FLOAT64 = cnp.PyArray_DescrFromType(cnp.NPY_DOUBLE)
cdef double TOLERANCE = PROBABILITY_TOLERANCE

cdef object backend_override = None
cdef object default_backend = None
cdef dict wrappers = {}


def follow(override, default):
    """Say how the backend is chosen: by a context variable, else by a default name."""
    global backend_override, default_backend
    backend_override, default_backend = override, default


def register(kind, unwrap, wrap, note_written=None):
    """Let calls whose x has exactly this type come the quick way too.

    `unwrap(value, x, is_output)` gives an ndarray that lines up with x, or None. `wrap(result, x)`
    undoes that. A type without `note_written(out)` has labels: it cannot be an output, and serves
    only functions whose operands all have x's axes.
    """
    wrappers[kind] = unwrap, wrap, note_written


def quick_way(function, general):
    """A built-in function of `function.arguments`, which hands what it declines to `general`."""
    return PyCFunction_New(&CALL, Binder(function, general))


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


cdef struct Slot:
    int first, second  # the job's slots; `second` is -1 unless the array holds two halves
    bint optional, per_row, is_mask, is_index, is_target


@cython.final
cdef class Binder:
    cdef object general
    cdef Binder soft
    cdef Slot operands[MAX_OPERANDS]
    cdef int kernel, target_check, input_count, output_count, parameter_count
    cdef int principal, axis, causal, keepdims, reduction, ignore_index, out  # among the arguments
    cdef bint rowwise, several_axes, halves, channels, keeps_axes, may_be_contiguous

    def __init__(self, function, general):
        kernel, places = function.kernel, {name: i for i, name in enumerate(function.arguments)}
        self.general = general
        self.soft = function.soft and Binder(function.soft, None)
        self.kernel = LOOP_INDEX[kernel]
        self.target_check = LOOP_INDEX.get(function.target_check, -1)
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
                first, second, operand.optional, operand.extent is Extent.ROW,
                operand.kind is Kind.MASK, operand.kind is Kind.INDEX, operand.role is Role.TARGET,
            )
            self.keeps_axes &= operand.extent is Extent.ENTRY

    cdef object attempt(self, PyObject** arguments):
        cdef int storage = storage_of(<object>arguments[self.principal])
        if self.soft is not None and self.has_soft_targets(arguments):
            return self.soft.attempt(arguments)
        if storage == NO_STORAGE:
            wrapper = wrappers.get(type(<object>arguments[self.principal]))
            if wrapper is None:
                return self.converted(arguments)
            return self.unwrapped(arguments, <tuple>wrapper)
        for index in range(self.input_count):
            if not is_ready(&self.operands[index], <object>arguments[index], storage):
                return self.converted(arguments)
        return self.bind(arguments, storage)

    cdef bint has_soft_targets(self, PyObject** arguments) noexcept:
        x, targets = <object>arguments[self.principal], <object>arguments[self.principal + 1]
        return (cnp.PyArray_CheckExact(x) and cnp.PyArray_CheckExact(targets)
                and (<cnp.ndarray>x).ndim == (<cnp.ndarray>targets).ndim)

    cdef object unwrapped(self, PyObject** arguments, tuple wrapper):
        unwrap, wrap, note_written = wrapper
        x, out = <object>arguments[self.principal], <object>arguments[self.out]
        if note_written is None and (out is not None or not self.keeps_axes):
            return None
        cdef list values = as_list(arguments, self.out + 1)
        for index in range(self.out + 1):
            if type(values[index]) is type(x) and (index < self.input_count or index == self.out):
                values[index] = unwrap(values[index], x, index == self.out)
                if values[index] is None:
                    return None
        if out is not None and (self.output_count > 1 or type(out) is not type(x)):
            return None
        result = self.attempt(PySequence_Fast_ITEMS(values))
        if result is None:
            return None
        if out is not None:
            note_written(out)
            return out
        if self.output_count > 1:
            return tuple([wrap(each, x) for each in result])
        return wrap(result, x)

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
                if not operand.is_mask and not operand.is_target:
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
                value = as_floats(value, dtype, value is not <object>arguments[index])
            if value is None:
                return None
            values[index] = value
        return self.bind(PySequence_Fast_ITEMS(values), storage_of(values[self.principal]))

    cdef inline object bind(self, PyObject** arguments, int storage):
        """Every input has its type by now."""
        cdef double parameters[MAX_PARAMETERS]
        for index in range(<int>MAX_PARAMETERS):
            parameters[index] = 1  # those that are no arguments come later
        for index in range(self.parameter_count):
            if not read_number(<object>arguments[self.input_count + index], &parameters[index]):
                return None
        if self.parameter_count and not library.check_parameters(
                self.kernel, <Storage>storage, parameters):
            return None
        x = <cnp.ndarray>arguments[self.principal]
        if self.may_be_contiguous:
            result = self.contiguous(arguments, x, storage, parameters)
            if result is not None:
                return result
        return self.strided(arguments, x, storage, parameters)

    cdef inline object contiguous(self, PyObject** arguments, cnp.ndarray x, int storage,
                                  const double* parameters):
        """The commonest call, and the one whose overhead shows most: it needs no plan."""
        cdef char* data[MAX_OPERANDS]
        for index in range(<int>MAX_OPERANDS):
            data[index] = NULL
        for index in range(self.input_count):
            array = <cnp.ndarray>arguments[index]
            if array is not None:
                if not cnp.PyArray_IS_C_CONTIGUOUS(array):
                    return None
                if array is not x and not has_shape(array, x.ndim, shape_of(x)):
                    return None
                data[index] = array.data

        cdef ptrdiff_t size = 1
        for axis in range(x.ndim):
            size *= x.shape[axis]
        out = <object>arguments[self.out]
        if out is None:
            result = empty(x.descr, x.ndim, shape_of(x))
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
            if not add(&plan, operand, array, per_row if operand.per_row else ALL_AXES, halved):
                return None
            if operand.is_target and not has_shape(array, x.ndim - operand.per_row, plan.shape):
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
            if self.rowwise and ndim:
                plan.job.row_axes = axis_bit(ndim - 1)
                per_row[0] = ~plan.job.row_axes
            return ndim or not self.rowwise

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
            ndim, shape = 0, reduced
            for axis in range(x.ndim):
                if per_row & axis_bit(axis):
                    reduced[ndim] = 1 if plan.job.row_axes & axis_bit(axis) else plan.shape[axis]
                    ndim += 1

        if out is not None:
            if not fits(out, plan.job.storage, ndim, shape):
                return None
            plan.given_outputs |= 1 << operand.first | 1 << max(operand.first, operand.second)
        elif runs_in_c_order(x) or (operand.per_row and (ndim < 2 or like is not None)):
            out = empty(x.descr, ndim, shape)
        elif has_shape(x, ndim, shape) and inputs_agree_on_order(plan, x):
            is_small = plan.size * x.descr.itemsize < SMALLEST_SPARE
            out = (PyArray_NewLikeArray(x, cnp.NPY_KEEPORDER, NULL, False) if is_small
                   else recycled(x.descr, ndim, shape, x))
        else:
            return None
        add(plan, operand, <cnp.ndarray>out, per_row if operand.per_row else ALL_AXES, halved)
        return out

    cdef object loss(self, Plan* plan, PyObject** arguments, cnp.ndarray x, Axes per_row):
        reduction = <object>arguments[self.reduction]
        ignore_index = <object>arguments[self.ignore_index]
        out = <object>arguments[self.out]
        cdef int slot = self.operands[self.input_count].first
        if type(reduction) is not str or reduction not in ("mean", "sum", "none"):
            return None
        if ignore_index is not None and (
                self.target_check >= 0 or not read_integer(ignore_index, &plan.job.ignore_index)):
            return None
        for index in range(self.input_count):
            if self.operands[index].is_mask and <object>arguments[index] is not None:
                return None  # it decides which rows count

        cdef bint are_doubles = plan.job.storage == STORAGE_F64
        cdef cnp.dtype dtype = FLOAT64 if are_doubles else FLOAT32
        cdef cnp.ndarray losses = empty(dtype, x.ndim - 1, plan.shape)
        plan.job.result_storage = STORAGE_F64 if are_doubles else STORAGE_F32
        place(plan, slot, losses, per_row)
        cdef ptrdiff_t counted = library.count_labelled_rows(&plan.job, ignore_index is not None)
        if counted < 0 or (self.target_check >= 0 and not self.are_probabilities(plan, losses)):
            return None
        cdef ptrdiff_t divisor = max(counted, 1) if reduction == "mean" else 1
        plan.job.parameters[self.parameter_count] = 1.0 / divisor
        gradient = self.add_output(plan, 1, out, x, None, per_row, -1)
        if gradient is None or not run_if_safe(plan):
            return None
        if reduction == "none":
            return delivered(losses, None), gradient
        cdef double total = pairwise_sum(losses.data, cnp.PyArray_SIZE(losses), are_doubles)
        total /= divisor
        cdef float narrow = <float>total
        cdef void* value = <void*>&total if are_doubles else <void*>&narrow
        return PyArray_Scalar(value, dtype, NULL), gradient

    cdef bint are_probabilities(self, Plan* plan, cnp.ndarray sums) noexcept:
        """The check takes the targets, a mask and `sums`, which are among the loss's operands."""
        cdef Job loss = plan.job
        cdef double total
        plan.job.kernel = self.target_check
        plan.job.operands[0] = loss.operands[self.principal + 1]
        plan.job.operands[1].data = NULL
        plan.job.operands[2] = loss.operands[self.operands[self.input_count].first]
        for slot in range(3, <int>MAX_OPERANDS):
            plan.job.operands[slot].data = NULL
        run_plan(plan, &library)
        plan.job = loss
        for row in range(cnp.PyArray_SIZE(sums)):
            total = ((<double*>sums.data)[row] if loss.storage == STORAGE_F64
                     else (<float*>sums.data)[row])
            if not fabs(total - 1) <= TOLERANCE:
                return False
        return True


cdef inline list as_list(PyObject** arguments, Py_ssize_t count):
    return [<object>arguments[index] for index in range(count)]


cdef inline bint is_ready(const Slot* operand, object value, int storage) noexcept:
    if value is None:
        return operand.optional
    if not operand.is_mask and not operand.is_index:
        return storage_of(value) == storage
    if not cnp.PyArray_CheckExact(value):
        return False
    if operand.is_mask:
        return cnp.PyArray_ISBOOL(<cnp.ndarray>value)
    return (cnp.PyArray_TYPE(<cnp.ndarray>value) == cnp.NPY_INT64
            and cnp.PyArray_ISCARRAY_RO(<cnp.ndarray>value))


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


cdef inline bint add(Plan* plan, const Slot* operand, cnp.ndarray array, Axes along,
                     int halved) noexcept:
    if operand.second < 0:
        return place(plan, operand.first, array, along)
    plan.shape[halved] *= 2
    cdef bint placed = (array.shape[halved] == plan.shape[halved]
                        and place(plan, operand.first, array, along)
                        and place(plan, operand.second, array, along))
    plan.shape[halved] //= 2
    plan.job.operands[operand.second].data = array.data + plan.shape[halved] * array.strides[halved]
    return placed


cdef inline bint fits(object out, int storage, int ndim, const ptrdiff_t* shape) noexcept:
    return (storage_of(out) == storage and cnp.PyArray_ISWRITEABLE(<cnp.ndarray>out)
            and has_shape(<cnp.ndarray>out, ndim, shape))


cdef inline cnp.ndarray empty(cnp.dtype dtype, int ndim, const ptrdiff_t* shape):
    cdef size_t size = dtype.itemsize
    for axis in range(ndim):
        size *= shape[axis]
    if size < SMALLEST_SPARE:
        return new_array(dtype, ndim, shape, NULL, NULL)
    return <cnp.ndarray>recycled(dtype, ndim, shape, None)


cdef inline bint run_if_safe(const Plan* plan) noexcept:
    if library.check_layout(&plan.job, plan.given_outputs):
        return False
    run_plan(plan, &library)
    return True


cdef inline object delivered(object result, object out):
    """A new 0-d array goes back as a NumPy scalar."""
    if out is None and (<cnp.ndarray>result).ndim == 0:
        return PyArray_Scalar((<cnp.ndarray>result).data, (<cnp.ndarray>result).descr, NULL)
    return result
