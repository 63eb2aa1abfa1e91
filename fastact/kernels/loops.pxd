# cext/jobs.h, cext/runtime.h and cext/loops.h, as Cython sees them.
from libc.stddef cimport ptrdiff_t
from libc.stdint cimport int64_t, uint64_t

cdef extern from "loops.h":
    enum: MAX_DIMS, MAX_OPERANDS, MAX_ROW_LANES, KEEP_BYTES
    enum: INPUT_0, INPUT_1, INPUT_2, BIAS, OUTPUT_0, OUTPUT_1, ELEMENTWISE_OPERANDS
    enum: ROW_X, ROW_GRAD, ROW_BIAS, ROW_MASK, ROW_OUT
    enum: ROW_FACTOR, ROW_LABELS, ROW_RESULT, ROW_OPERANDS
    enum: ISA_AVX2, ISA_AVX512

    ctypedef enum Storage:
        STORAGE_F32, STORAGE_F64, STORAGE_F16, STORAGE_BF16

    ctypedef struct Operand:
        char* data
        const ptrdiff_t* strides

    ctypedef struct Job:
        int kernel
        Storage storage
        int ndim
        const ptrdiff_t* shape
        Operand* operands
        double* parameters
        uint64_t row_axes
        Storage result_storage
        bint causal
        int64_t ignore_index

    int active_isa
    size_t cache_bytes
    ctypedef void (*Task)(void* context, size_t begin, size_t end) noexcept
    void pool_run(Task task, void* context, size_t count, double nanoseconds)

    ctypedef char** Pointers "char *const *"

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
        unsigned sums
        size_t lanes
        const double* totals
        Partial* partials

    ctypedef struct Rows:
        Grid grids[ROW_OPERANDS]
        size_t count, length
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
        SpanLoop* kernels

    ctypedef struct RowLoops "Loops<Rows>":
        size_t lanes
        RowLoop* kernels

    const SpanLoops*** elementwise_variants
    const RowLoops*** row_variants
    const bint* kernel_is_smooth

    size_t item_bytes(Storage)

cdef extern from *:
    bint likely(bint)
    bint unlikely(bint)
