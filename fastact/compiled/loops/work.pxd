# cext/loops.h and cext/runtime/runtime.h, as Cython sees them.
from libc.stddef cimport ptrdiff_t

from fastact.compiled.jobs cimport MAX_OPERANDS, STORAGE_F64, Job, Pointers, Storage

cdef extern from "loops.h":
    enum: ROW_MAX, ROW_SUM, LARGEST_APART, MAX_PER_PASS
    enum: VEC_BYTES, ISA_AVX2, ISA_AVX512

    int active_isa
    size_t cache_bytes
    ctypedef void (*Task)(void* context, size_t begin, size_t end) noexcept
    void pool_run(Task task, void* context, size_t count, double nanoseconds)

    ctypedef struct Span:
        Pointers data
        const ptrdiff_t* next
        size_t rows, columns
        Storage storage
        bint streaming, backwards
        const double* parameters

    ctypedef struct Grid:
        char* data
        ptrdiff_t along, next

    ctypedef struct Partial:
        double high, low

    ctypedef struct Replay:
        int round, passes, reductions, known, recorded
        unsigned char kinds[MAX_PER_PASS]
        size_t lanes
        char* totals
        Partial* partials

    ctypedef struct Rows:
        Grid grids[MAX_OPERANDS]
        ptrdiff_t onward[MAX_OPERANDS]
        char* scratch
        int spare_output, extras
        bint plain, keeps, causal
        size_t count, length
        double whole_length
        size_t tile_rows
        size_t first_position
        ptrdiff_t visible
        const Job* job
        Replay* replay

    ctypedef void (*SpanLoop)(const Span*) noexcept
    ctypedef void (*RowLoop)(const Rows*) noexcept

    ctypedef struct SpanLoops "Loops<Span>":
        size_t lanes
        bint masks_reals, masks_halves
        SpanLoop* loops

    ctypedef struct RowLoops "Loops<Rows>":
        size_t lanes
        bint (*transpose)(char* to, ptrdiff_t to_along, char* source, ptrdiff_t source_next,
                          size_t rows, size_t columns) noexcept
        RowLoop* loops

    const SpanLoops*** elementwise_variants
    const RowLoops*** row_variants


cdef inline double nanoseconds_per_element(Storage storage, bint smooth) noexcept:
    """A rough figure, for deciding on threads."""
    cdef double cost = 0.16 if storage == STORAGE_F64 else 0.07
    if not smooth:
        return cost
    return cost * (3 if active_isa == ISA_AVX512 else 5 if active_isa == ISA_AVX2 else 12)
