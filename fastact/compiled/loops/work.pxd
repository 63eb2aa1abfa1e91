# cext/loops.h and cext/runtime/runtime.h, as Cython sees them.
from libc.stddef cimport ptrdiff_t

from fastact.compiled.jobs cimport MAX_OPERANDS, STORAGE_F64, Job, Pointers, Storage

cdef extern from "loops.h":
    enum: MAX_PASSES, MAX_KEPT, MAX_REDUCTIONS, MAX_RECORD_VECS
    enum: VEC_BYTES, TOTAL_BYTES, VISIBLE_SLOT, ISA_AVX2, ISA_AVX512
    const ptrdiff_t VISIBLE_ORIGIN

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
        ptrdiff_t ahead
        const double* parameters

    void end_streaming()

    ctypedef struct Algorithm
    ctypedef struct Block

    ctypedef struct Layout:
        const Job* job
        const Algorithm* algorithm
        ptrdiff_t along[MAX_OPERANDS]
        ptrdiff_t next[MAX_OPERANDS]
        ptrdiff_t next_group[MAX_OPERANDS]
        Storage storages[MAX_OPERANDS]
        bint across, has_repeats
        unsigned extras
        ptrdiff_t ahead
        size_t row_length
        void (*run_pass)(const Block*, size_t group, int number) noexcept

    ctypedef struct Block:
        const Layout* layout
        char* data[MAX_OPERANDS]
        ptrdiff_t onward[MAX_OPERANDS]
        size_t groups, count, first_position, length
        char* records
        char* kept[MAX_KEPT]

    ctypedef const Block** Blocks "const Block *const *"
    ctypedef void (*RowSweep)(Blocks, size_t first_group, size_t last_group) noexcept
    ctypedef RowSweep (*FindSweep)(const Layout*) noexcept
    ctypedef void (*Stage)(const Block*) noexcept

    ctypedef struct Pass:
        FindSweep sweep
        int first_reduction, reductions
        unsigned maxima, operands

    ctypedef struct Kept:
        int first_pass, last_pass

    ctypedef struct Algorithm:
        unsigned given, absent
        int pass_count, kept_count
        size_t record_bytes
        FindSweep overlapped
        Stage stages[MAX_PASSES + 1]
        Pass passes[MAX_PASSES]
        Kept kept[MAX_KEPT]

    ctypedef void (*SpanLoop)(const Span*) noexcept

    ctypedef struct SpanLoops:
        size_t lanes
        bint masks_reals, masks_halves
        SpanLoop* loops

    ctypedef struct RowLoops:
        size_t lanes
        void (*add_piece)(const Pass*, const Block* piece, char* totals, bint is_first) noexcept
        void (*settle_pieces)(const Pass*, const Block* whole, char* totals, size_t bundles,
                              size_t bundle_bytes, size_t folds) noexcept
        const Algorithm** algorithms

    ctypedef void (*Converter)(char* to, const char* source, size_t count) noexcept

    ctypedef struct Conversions:
        Converter** casts
        Converter* swaps

    const Conversions** conversion_variants
    const SpanLoops*** elementwise_variants
    const RowLoops*** row_variants


cdef inline double nanoseconds_per_element(Storage storage, bint smooth) noexcept:
    """A rough figure, for deciding on threads."""
    cdef double cost = 0.16 if storage == STORAGE_F64 else 0.07
    if not smooth:
        return cost
    return cost * (3 if active_isa == ISA_AVX512 else 5 if active_isa == ISA_AVX2 else 12)
