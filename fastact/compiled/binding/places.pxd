cimport cython
from cpython.object cimport PyObject
from libc.stdint cimport int8_t, uint64_t

from fastact.compiled.binding.draft cimport AxisSet
from fastact.compiled.jobs cimport MAX_OPERANDS

cdef enum:
    MAX_RANK = 20  # so that a question fits in 64 bits. Larger arrays go the general way
    NO_AXIS = -1
    RECENT_BITS = 5


# All that a call's places depend on.
cdef struct PlaceQuestion:
    int ranks[MAX_OPERANDS]  # of each input, or -1 if it is not given
    AxisSet axes
    bint has_axes, keepdims


# `Place` of fastact.catalogue.placement.
cdef struct Place:
    int rank
    int8_t axes[MAX_RANK]  # NO_AXIS stands for None
    AxisSet whole
    bint is_like_x  # it has the axes of x, and does not hold halves


@cython.final
cdef class Places:
    cdef uint64_t key
    cdef bint are_usable
    cdef Place of_operand[MAX_OPERANDS]  # the inputs, then the outputs


@cython.final
cdef class PlaceCache:
    cdef object function
    cdef int input_count
    cdef dict answers  # Places by key. None is ever removed, so pointers into them stay valid
    cdef PyObject* recent[1 << RECENT_BITS]  # some of those, by a hash of their key

    cdef const Place* find(self, const PlaceQuestion* question) except? NULL
    cdef Places answer(self, const PlaceQuestion* question, uint64_t key)
