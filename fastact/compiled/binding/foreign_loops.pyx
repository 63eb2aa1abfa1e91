"""fastact's kernels as the float32 and float64 loops of NumPy's and SciPy's ufuncs.

NumPy up to 2.5 looks a loop up at each call. From 2.6 it caches it, and its function for replacing
a loop renews that cache. Either way the change is one store of a pointer, and the ufunc's `data`
pointer stays. So a call on another thread meets the old loop or the new one, and both can serve it.
"""

cimport numpy as cnp
from cython cimport floating
from libc.math cimport isinf, isnan
from libc.stddef cimport ptrdiff_t
from libc.string cimport memcpy

from fastact.compiled.binding.ufunc_loop cimport *
from fastact.compiled.jobs cimport *

from fastact.catalogue import LOOP_INDEX

cdef extern from "runtime/float_mode.h" nogil:
    ctypedef struct FloatMode:
        pass
    void get_float_mode(FloatMode *mode)
    void set_float_mode(const FloatMode *mode)

ctypedef const cnp.npy_intp *Sizes
ctypedef void (*InnerLoop)(char **data, Sizes length, Sizes steps, void *own_data) noexcept nogil

cdef extern from "numpy/ufuncobject.h":
    int PyUFunc_ReplaceLoopBySignature(
        cnp.ufunc ufunc, InnerLoop new, const int *types, InnerLoop *old) except -1

cdef extern from *:
    """
    #define publish_stores() __atomic_thread_fence(__ATOMIC_SEQ_CST)
    """
    void publish_stores()

cnp.import_array()
cnp.import_umath()

cdef enum:
    REPLACEMENT_COUNT = 8
    MOST_OPERANDS = 3


cdef struct Replacement:
    Loop loop
    # The original loop reports nothing for an input, or for logaddexp's a - b, between these.
    double low, high
    InnerLoop original  # never cleared: a call may still be on its way here after `restore_loops`


# The kinds of input for which an original loop may raise a floating-point flag.
cdef enum Oddity:
    HAS_NAN
    HAS_INFINITY
    GAP_OVERFLOWS
    ON_A_LIMIT
    LOWEST
    HIGHEST
    ODDITY_COUNT


# One input of each such kind, out of those in a call.
cdef struct Witnesses:
    unsigned found  # a bit for each Oddity
    double lowest, highest
    double operands[MOST_OPERANDS][<int>ODDITY_COUNT]  # a float32 fills the start of its place


# The ufunc's `data` pointer is not ours to use, so each replacement needs a function of its own.
KERNEL_NAMES = "sigmoid", "log_sigmoid", "logit", "logaddexp"
cdef Replacement replacements[REPLACEMENT_COUNT]
cdef InnerLoop entries[REPLACEMENT_COUNT]
entries[:] = [
    sigmoid_f32, sigmoid_f64, log_sigmoid_f32, log_sigmoid_f64,
    logit_f32, logit_f64, logaddexp_f32, logaddexp_f64,
]


def replace_loops(cnp.ufunc ufunc, kernel):
    """Whether the ufunc has loops for float32 and float64, which now run the kernel."""
    cdef int index = 2 * KERNEL_NAMES.index(kernel.name), inputs = len(kernel.inputs)
    cdef Replacement *replacement
    signatures = [f"{letter * inputs}->{letter}" for letter in "fd"]
    known = (<object>ufunc).types
    if not set(signatures) <= set(known):
        return False
    # Beyond the limit, exp(x) or exp(-x) is close to leaving the type's normal numbers.
    for signature, storage, limit in zip(signatures, (STORAGE_F32, STORAGE_F64), (80, 700)):
        replacement = &replacements[index]
        replacement.loop = Loop(LOOP_INDEX[kernel], LOOP_INDEX[kernel], kernel.first_output,
                                storage, inputs, 0, 1)
        replacement.low, replacement.high = (0, 1) if kernel.name == "logit" else (-limit, limit)
        replacement.original = <InnerLoop>ufunc.functions[known.index(signature)]
        publish_stores()  # a running call may enter the new loop at once, without the GIL
        swap(ufunc, storage, entries[index])
        index += 1
    return True


def restore_loops(cnp.ufunc ufunc, kernel):
    cdef int first = 2 * KERNEL_NAMES.index(kernel.name)
    for index in range(first, first + 2):
        swap(ufunc, replacements[index].loop.storage, replacements[index].original)


cdef int swap(cnp.ufunc ufunc, Storage storage, InnerLoop new) except -1:
    cdef int types[MOST_OPERANDS]
    for index in range(MOST_OPERANDS):
        types[index] = cnp.NPY_FLOAT if storage == STORAGE_F32 else cnp.NPY_DOUBLE
    return PyUFunc_ReplaceLoopBySignature(ufunc, new, types, NULL)


cdef void serve(
    const Replacement *replacement, char **data, Sizes length, Sizes steps, void *own_data
) noexcept nogil:
    """Compute with the kernel, and let the original loop report errors as it would have.

    The kernels raise flags that mean nothing, so those are discarded. `np.errstate` and SciPy's
    `errstate` then hear from the original loop, which is run on a few witnesses alone.
    """
    cdef int output = replacement.loop.input_count
    cdef LoopCall call
    call.way = IN_ORDER
    if length[0] and not (data[output] == data[0] and steps[output] == 0):  # not `at` or `reduce`
        describe_call(&call, data, length[0], steps, &replacement.loop)
    if call.way == IN_ORDER:  # one entry at a time, a kernel is no faster
        replacement.original(data, length, steps, own_data)
        return

    cdef FloatMode earlier  # with the flags from a cast, or from this loop's last block
    get_float_mode(&earlier)
    cdef Witnesses witnesses  # gathered first, because the output may be an input
    if replacement.loop.storage == STORAGE_F32:
        gather(&witnesses, replacement, <float *>data[0], data[output - 1], length[0], steps)
    else:
        gather(&witnesses, replacement, <double *>data[0], data[output - 1], length[0], steps)
    run_call(&call)
    set_float_mode(&earlier)
    if witnesses.found:
        replay(&witnesses, replacement, own_data)


cdef inline void gather(
    Witnesses *witnesses, const Replacement *replacement, const floating *a, const char *second,
    ptrdiff_t count, Sizes steps,
) noexcept nogil:
    cdef floating low = replacement.low, high = replacement.high, zero = 0, gap
    cdef bint is_binary = replacement.loop.input_count == 2
    cdef const floating *b = <const floating *>second if is_binary else &zero
    cdef ptrdiff_t step_a = steps[0], step_b = steps[1] if is_binary else 0
    cdef Oddity kind
    witnesses.found, witnesses.lowest, witnesses.highest = 0, low, high
    for _ in range(count):
        gap = a[0] - b[0]
        if not low < gap < high:
            kind = oddity(witnesses, replacement, a[0], b[0], gap)
            if kind != ODDITY_COUNT:
                witnesses.found |= 1 << <int>kind
                memcpy(&witnesses.operands[0][<int>kind], a, sizeof(floating))
                memcpy(&witnesses.operands[1][<int>kind], b, sizeof(floating))
        a = <const floating *>(<const char *>a + step_a)
        b = <const floating *>(<const char *>b + step_b)


cdef inline Oddity oddity(
    Witnesses *witnesses, const Replacement *replacement, double a, double b, double gap
) noexcept nogil:
    """ODDITY_COUNT, if there is a better witness already."""
    if isnan(a) or isnan(b):
        return HAS_NAN
    if isinf(a) or isinf(b):
        return HAS_INFINITY
    if isinf(gap):
        return GAP_OVERFLOWS
    if gap < witnesses.lowest:
        witnesses.lowest = gap
        return LOWEST
    if gap > witnesses.highest:
        witnesses.highest = gap
        return HIGHEST
    return ON_A_LIMIT if gap == replacement.low or gap == replacement.high else ODDITY_COUNT


cdef void replay(
    Witnesses *witnesses, const Replacement *replacement, void *own_data
) noexcept nogil:
    """In one call, since SciPy warns once for each."""
    cdef char *data[MOST_OPERANDS]
    cdef cnp.npy_intp steps[MOST_OPERANDS]
    cdef cnp.npy_intp count = 0
    cdef int kind, operand
    for kind in range(<int>ODDITY_COUNT):
        if witnesses.found >> kind & 1:
            for operand in range(replacement.loop.input_count):
                witnesses.operands[operand][count] = witnesses.operands[operand][kind]
            count += 1
    for operand in range(MOST_OPERANDS):
        data[operand], steps[operand] = <char *>witnesses.operands[operand], sizeof(double)
    replacement.original(data, &count, steps, own_data)


cdef void sigmoid_f32(char **data, Sizes length, Sizes steps, void *own_data) noexcept nogil:
    serve(&replacements[0], data, length, steps, own_data)


cdef void sigmoid_f64(char **data, Sizes length, Sizes steps, void *own_data) noexcept nogil:
    serve(&replacements[1], data, length, steps, own_data)


cdef void log_sigmoid_f32(char **data, Sizes length, Sizes steps, void *own_data) noexcept nogil:
    serve(&replacements[2], data, length, steps, own_data)


cdef void log_sigmoid_f64(char **data, Sizes length, Sizes steps, void *own_data) noexcept nogil:
    serve(&replacements[3], data, length, steps, own_data)


cdef void logit_f32(char **data, Sizes length, Sizes steps, void *own_data) noexcept nogil:
    serve(&replacements[4], data, length, steps, own_data)


cdef void logit_f64(char **data, Sizes length, Sizes steps, void *own_data) noexcept nogil:
    serve(&replacements[5], data, length, steps, own_data)


cdef void logaddexp_f32(char **data, Sizes length, Sizes steps, void *own_data) noexcept nogil:
    serve(&replacements[6], data, length, steps, own_data)


cdef void logaddexp_f64(char **data, Sizes length, Sizes steps, void *own_data) noexcept nogil:
    serve(&replacements[7], data, length, steps, own_data)
