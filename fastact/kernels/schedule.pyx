# Turns a job of any shape and strides into calls of the loops, on as many threads as pay.
from libc.math cimport NAN
from libc.stddef cimport ptrdiff_t
from libc.stdint cimport uint8_t, uint16_t, uint32_t, uint64_t
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy, memset

from fastact.kernels.loops cimport *

include "axes.pxi"
include "copying.pxi"
include "schedule_elementwise.pxi"
include "replay.pxi"
include "schedule_rows.pxi"


cdef double nanoseconds_per_element(Storage storage, bint smooth) noexcept:
    """A rough figure, for deciding on threads."""
    cdef double cost = 0.16 if storage == STORAGE_F64 else 0.07
    if not smooth:
        return cost
    return cost * (3 if active_isa == ISA_AVX512 else 5 if active_isa == ISA_AVX2 else 12)
