# cext/ragged.h, as Cython sees it.
from libc.stddef cimport ptrdiff_t
from libc.stdint cimport int64_t

from fastact.compiled.jobs cimport Pointers, Storage

cdef extern from "ragged.h":
    ctypedef struct Ragged:
        Pointers starts
        const size_t* lengths
        size_t count, shortest, padded

    ctypedef struct RaggedLoops:
        void (*pad)(const Ragged*, char* buffer, Storage, char* filler) noexcept
        void (*unpad)(const Ragged*, char* buffer, Storage) noexcept
        ptrdiff_t (*find_changes)(const void* ids, size_t size, size_t first, size_t last,
                                  int64_t* changes) noexcept

    const RaggedLoops** ragged_variants
