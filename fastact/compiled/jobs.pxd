# cext/jobs.h, as Cython sees it.
from libc.stddef cimport ptrdiff_t
from libc.stdint cimport int64_t, uint64_t

cdef extern from "jobs.h" nogil:
    enum: MAX_DIMS, MAX_OPERANDS, MAX_PARAMETERS, FIRST_ROW_KERNEL

    ctypedef enum Storage:
        STORAGE_F32, STORAGE_F64, STORAGE_F16, STORAGE_BF16
        STORAGE_BOOL, STORAGE_I8, STORAGE_U8, STORAGE_I16, STORAGE_U16
        STORAGE_I32, STORAGE_U32, STORAGE_I64, STORAGE_U64
        STORAGE_SWAPPED

    ctypedef struct Kernel:
        int operand_count, first_output, leader
        unsigned per_row, columns, masks, wide, unused, extras, may_repeat
        bint smooth, counts_positions, gives_logarithms, takes_probabilities

    ctypedef struct Operand:
        char* data
        const ptrdiff_t* strides
        Storage storage

    ctypedef struct Job:
        int kernel
        Storage storage
        int ndim
        const ptrdiff_t* shape
        Operand operands[MAX_OPERANDS]
        double parameters[MAX_PARAMETERS]
        uint64_t row_axes
        bint causal, ignores
        int64_t ignore_index

    ctypedef struct Grid:
        char* data
        ptrdiff_t along, next

    ctypedef int64_t Offset
    ctypedef char** Pointers "char *const *"

    const Kernel* kernels
    const uint64_t* MINUS_INFINITY
    Storage compute_storage(Storage)
    Storage unswapped(Storage)
    size_t item_bytes(Storage)
    size_t stored_bytes(Storage)
    Storage loop_storage(const Job*, int slot)
    size_t operand_bytes(const Job*, int slot)

cdef extern from *:
    bint likely(bint)
    bint unlikely(bint)

cdef extern from *:
    int lowest_bit "__builtin_ctzll"(uint64_t)  # the first of a set of axes
    int bit_count "__builtin_popcountll"(uint64_t)
