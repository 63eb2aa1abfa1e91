# One call of a ufunc's inner loop, as a job. fastact's own ufuncs and patched ones share it.
cimport numpy as cnp
from libc.stddef cimport ptrdiff_t
from libc.stdint cimport uint16_t, uint32_t
from libc.string cimport memcpy

from fastact.compiled.binding.backend cimport check_contiguous, library
from fastact.compiled.jobs cimport *

cdef extern from "Python.h" nogil:
    double PyFloat_Unpack2(const char *data, int little_endian) noexcept
    enum: PY_LITTLE_ENDIAN


cdef struct Loop:
    int kernel, by_entry  # the second takes its parameters as arrays
    int first_output_slot  # of the first
    Storage storage
    int input_count, parameter_count, output_count


cdef enum Way:
    CONTIGUOUS
    STRIDED
    IN_ORDER  # `reduce` and `accumulate` read each result as the next input


cdef struct LoopCall:
    Job job
    char *pointers[MAX_OPERANDS]
    ptrdiff_t count
    Way way


cdef inline void describe_call(
    LoopCall *call, char **data, ptrdiff_t count, const cnp.npy_intp *steps, const Loop *loop
) noexcept nogil:
    cdef int first_output = loop.input_count + loop.parameter_count, inputs = loop.input_count
    cdef ptrdiff_t size = item_bytes(loop.storage)
    cdef Job *job = &call.job
    job.kernel, job.storage, job.ndim, job.shape = loop.kernel, loop.storage, 1, &call.count
    job.row_axes, call.count = 0, count
    for index in range(loop.input_count, first_output):
        job.parameters[index - loop.input_count] = load(data[index], loop.storage)
        if steps[index]:
            job.kernel, inputs = loop.by_entry, first_output

    cdef int slot, outputs = loop.first_output_slot if job.kernel == loop.kernel else first_output
    cdef bint contiguous = loop.output_count == 1
    for slot in range(<int>MAX_OPERANDS):
        call.pointers[slot], job.operands[slot] = NULL, Operand(NULL, NULL, loop.storage)
    for index in range(first_output + loop.output_count):
        if not inputs <= index < first_output:
            slot = index if index < inputs else outputs + index - first_output
            job.operands[slot] = Operand(data[index], <ptrdiff_t *>&steps[index], loop.storage)
            call.pointers[slot] = data[index]
            contiguous &= steps[index] == size or count == 1

    if contiguous and check_contiguous(call.pointers, outputs, count * size):
        call.way = CONTIGUOUS
    elif not library.check_layout(job, (1 << loop.output_count) - 1 << outputs):
        call.way = STRIDED
    else:
        call.way = IN_ORDER


cdef inline void run_call(LoopCall *call) noexcept nogil:
    cdef const Job *job = &call.job
    if call.way == CONTIGUOUS:
        library.run_contiguous(job.kernel, job.storage, call.pointers, call.count, job.parameters)
    elif call.way == STRIDED:
        library.run_job(job)
    else:
        for _ in range(call.count):
            library.run_contiguous(job.kernel, job.storage, call.pointers, 1, job.parameters)
            for slot in range(<int>MAX_OPERANDS):
                if call.pointers[slot]:
                    call.pointers[slot] += job.operands[slot].strides[0]


cdef inline double load(const char *data, Storage storage) noexcept nogil:
    cdef uint32_t bits
    cdef float value
    if storage == STORAGE_F64:
        return (<const double *>data)[0]
    if storage == STORAGE_F32:
        return (<const float *>data)[0]
    if storage == STORAGE_F16:
        return PyFloat_Unpack2(data, PY_LITTLE_ENDIAN)
    bits = <uint32_t>(<const uint16_t *>data)[0] << 16
    memcpy(&value, &bits, sizeof(value))
    return value
