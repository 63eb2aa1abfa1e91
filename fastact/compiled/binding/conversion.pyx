"""Turning arguments into what a job takes. None leaves one to fastact.api."""

cimport numpy as cnp
from libc.stddef cimport ptrdiff_t
from libc.stdint cimport uint64_t

from fastact.compiled.binding.arrays cimport NO_STORAGE, storage_of
from fastact.compiled.binding.results cimport FLOAT32, FLOAT64, new_array
from fastact.compiled.binding.signature cimport *
from fastact.compiled.jobs cimport *

from numpy import errstate

cnp.import_array()

cdef enum:
    SMALL = 1 << 14  # elements. A copy of so few costs nothing


cdef list as_arrays(Signature signature, Arguments arguments):
    """The arguments, with each input an array of its own type, or else still a Python float."""
    cdef list values = as_list(arguments, signature.argument_count)
    cdef const OperandRule* rule
    for index in range(signature.input_count):
        rule, value = &signature.operands[index], values[index]
        if value is None and rule.is_optional:
            continue
        if type(value) is not float or rule.is_mask or rule.is_target:
            array = values[index] = as_array(value)
            if array is None or (rule.floats_only and looks_like_mask(value, array)):
                return None
    return values


cdef bint cast_few(Signature signature, list values, Arguments arguments,
                   cnp.dtype dtype) except -1:
    """`as_arrays` has made `values` of `arguments`. A job converts them as it goes, but for masks,
    indices and Python's numbers. Weights are cast here too, unless each entry has its own: a job
    would convert them again and again, or a few at a time.
    """
    cdef const OperandRule* rule
    cdef ptrdiff_t few = SMALL
    if signature.is_loss and type(values[signature.at.x]) is not float:
        few = max(few, cnp.PyArray_SIZE(values[signature.at.x]) // 2)
    for index in range(signature.input_count):
        rule, value = &signature.operands[index], values[index]
        if value is None:
            continue
        if rule.is_mask:
            value = as_mask(value)
        elif rule.is_index:
            value = as_indices(value)
        elif rule.is_wide:
            if type(value) is float or cnp.PyArray_SIZE(value) <= few:
                value = as_floats(value, FLOAT32 if dtype.itemsize == 2 else dtype)
        elif type(<object>arguments[index]) in (float, int, bool) and not rule.is_target:
            value = as_floats(value, dtype)
        if value is None:
            return False
        values[index] = value
    return True


cdef cnp.dtype result_type(Signature signature, list values):
    cdef int storage = NO_STORAGE
    cdef cnp.dtype dtype = FLOAT64
    cdef const OperandRule* rule
    for index in range(signature.input_count):
        rule, value = &signature.operands[index], values[index]
        if cnp.PyArray_CheckExact(value) and not (rule.is_mask or rule.is_target or rule.is_wide):
            storage = promoted(storage, <cnp.ndarray>value)
            if storage == STORAGE_F32:
                dtype = FLOAT32
            elif storage == storage_of(value) != NO_STORAGE:
                dtype = (<cnp.ndarray>value).descr
    return dtype


cdef inline bint looks_like_mask(object value, cnp.ndarray array) noexcept:
    """Booleans do, and so do integers that came as an array."""
    return cnp.PyArray_ISBOOL(array) or (value is array and cnp.PyArray_ISINTEGER(array))


cdef inline bint has_type(cnp.ndarray array, cnp.dtype dtype) noexcept:
    """By number, since an unpickled array's type is an object of its own."""
    return cnp.PyArray_TYPE(array) == dtype.type_num


cdef inline bint is_whole(cnp.ndarray array) noexcept:
    return cnp.PyArray_ISINTEGER(array) or cnp.PyArray_ISBOOL(array)


cdef object as_array(object value):
    if type(value) in (list, tuple, int, bool) or isinstance(value, cnp.generic):
        try:
            value = cnp.PyArray_FROM_O(value)
        except Exception:
            return None
    if cnp.PyArray_CheckExact(value) and (storage_of(value) != NO_STORAGE or is_whole(value)):
        return value
    return None


cdef int promoted(int storage, cnp.ndarray array) noexcept:
    """Integers and booleans have no say."""
    cdef int own = storage_of(array)
    if own == NO_STORAGE or storage == NO_STORAGE or own == storage:
        return max(own, storage)
    return STORAGE_F64 if <int>STORAGE_F64 in (own, storage) else STORAGE_F32


cdef object as_floats(object value, cnp.dtype dtype):
    """`value` is a Python float, or from `as_array`."""
    cdef cnp.ndarray array
    if type(value) is float and dtype.itemsize > 2:
        array = new_array(dtype, 0, NULL, NULL, NULL)
        if dtype.itemsize == 8:
            (<double*>array.data)[0] = value
        else:
            (<float*>array.data)[0] = <double>value
        return array
    array = cnp.PyArray_FROM_O(value)
    if has_type(array, dtype):
        return array
    # No integer overflows float32, and widening is exact. The rest might warn.
    if dtype.itemsize > (2 if is_whole(array) else array.descr.itemsize):
        return array.astype(dtype)
    with errstate(all="ignore"):
        return array.astype(dtype)


cdef object as_mask(cnp.ndarray array):
    if cnp.PyArray_ISBOOL(array):
        return array
    if not is_whole(array) or cnp.PyArray_SIZE(array) > SMALL:
        return None
    cdef cnp.ndarray words = cnp.PyArray_FROM_OTF(
        array, cnp.NPY_UINT64, cnp.NPY_ARRAY_IN_ARRAY | cnp.NPY_ARRAY_FORCECAST)
    cdef uint64_t bits = 0
    cdef ptrdiff_t index
    for index in range(cnp.PyArray_SIZE(words)):
        bits |= (<const uint64_t*>words.data)[index]
    return array.astype(bool) if bits <= 1 else None


cdef object as_indices(cnp.ndarray array):
    if not cnp.PyArray_CanCastSafely(cnp.PyArray_TYPE(array), cnp.NPY_INT64):
        return None
    return cnp.PyArray_FROM_OTF(array, cnp.NPY_INT64, cnp.NPY_ARRAY_IN_ARRAY)
