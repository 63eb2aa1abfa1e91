# cext/ragged.h, as Cython sees it.
from libc.stddef cimport ptrdiff_t
from libc.stdint cimport int64_t

cdef extern from "ragged.h":
    ctypedef int64_t Strip
    Strip strip_at(ptrdiff_t start, size_t length)
    ptrdiff_t strip_start(Strip)
    size_t strip_length(Strip)

    ctypedef struct Ragged:
        char* origin
        char* buffer
        const Strip* strips
        size_t count, shortest, padded, entry_bytes
        ptrdiff_t along
        char* spare

    ctypedef void (*MoveRagged)(const Ragged*) noexcept

    ctypedef struct RaggedLoops:
        MoveRagged across[2]
        MoveRagged along[2]

    const RaggedLoops** ragged_variants
