from libc.stddef cimport ptrdiff_t
from libc.stdint cimport int64_t

from fastact.compiled.jobs cimport Job, Offset, Pointers, Storage

cdef extern from "abi/private.h" nogil:
    ctypedef struct LossOptions:
        bint is_mean, trusts_targets, is_scaled

    ctypedef struct Library:
        bint check_parameters(int kernel, Storage, double* parameters)
        int (*check_layout)(const Job*, unsigned outputs) noexcept nogil
        bint check_values(const Job*)
        int (*run_loss)(const Job*, LossOptions, double* loss) noexcept nogil
        double pairwise_sum(const char* terms, ptrdiff_t count, bint are_doubles)
        void (*run_job)(const Job*) noexcept nogil
        void (*run_contiguous)(
            int kernel, Storage, Pointers data, size_t n, const double* parameters) noexcept nogil
        void (*run_segments)(const Job*, const Offset* offsets, size_t count) noexcept nogil
        bint are_offsets(const Offset* offsets, size_t count, size_t length)
        ptrdiff_t find_changes(const void* ids, size_t size, size_t first, size_t last,
                               int64_t* changes)
        const char* isa()
        const char* environment_error()
        bint is_memory_limited()
        int get_num_threads()
        int set_num_threads(int)
        int cap_threads(int)

    bint check_contiguous(Pointers data, int inputs, size_t bytes)

cdef Library library
