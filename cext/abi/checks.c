#include "checks.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

bool check_parameters(int kernel, Storage storage, double *parameters) {
    double previous = 0;
    for (int i = 0; i < kernels[kernel].parameter_count; i++) {
        const Domain *domain = &kernels[kernel].domains[i];
        if (domain->is_quotient) {
            double dividend = domain->dividend < 0 ? 1 : parameters[domain->dividend];
            parameters[i] = previous == 0 ? INFINITY : dividend / parameters[i - 1];
            if (previous == 0) continue;
        }
        double value = storage == STORAGE_F64 ? parameters[i] : (float)parameters[i];
        double lowest = domain->above_previous ? previous : domain->lowest;
        if (!(value >= lowest && value <= domain->highest && (domain->has_zero || value != 0)))
            return false;
        previous = value;
    }
    return true;
}

static inline bool is_within(const char *data, bool is_double, Range range) {
    float narrow;
    double wide;
    is_double ? memcpy(&wide, data, sizeof wide) : memcpy(&narrow, data, sizeof narrow);
    double value = is_double ? wide : narrow;
    if (range.lacks_minus_zero && signbit(value)) return false;
    return value < range.limit && (range.is_signed ? value > -range.limit : value >= 0);
}

/* The 32 bits that hold a number's sign and exponent. */
static inline uint32_t upper_bits(double value, bool as_double) {
    union { double value; uint64_t bits; } wide = {value};
    union { float value; uint32_t bits; } narrow = {(float)value};
    return as_double ? (uint32_t)(wide.bits >> 32) : narrow.bits;
}

/* How many of these contiguous numbers are surely in the range, judged by their upper bits. */
static ptrdiff_t leading_within(const char *data, ptrdiff_t count, bool are_doubles, Range range) {
    typedef uint32_t Words __attribute__((vector_size(16), aligned(1)));
    enum { BLOCK = 128 }; /* bytes */
    const uint32_t sign = 1u << 31;
    ptrdiff_t size = are_doubles ? 8 : 4, done = 0;
    /* Adding `headroom` carries the limit, and all that lies above it, into the sign. */
    uint32_t headroom = sign - upper_bits(range.limit, are_doubles);
    uint32_t kept = range.is_signed ? ~sign : ~0u, even_words = are_doubles ? 0 : sign;
    for (; done + BLOCK <= count * size; done += BLOCK) {
        const Words *words = (const Words *)(data + done);
        Words signs = {0};
        _Pragma("GCC unroll 8") for (int i = 0; i < BLOCK / 16; i++)
            signs |= (words[i] & kept) | ((words[i] & kept) + headroom);
        if ((signs[1] | signs[3]) >> 31 | ((signs[0] | signs[2]) & even_words)) break;
    }
    return done / size;
}

static bool line_within(const char *data, ptrdiff_t stride, ptrdiff_t count, Storage storage,
                        Range range) {
    bool are_doubles = storage == STORAGE_F64, is_contiguous = stride == (are_doubles ? 8 : 4);
    ptrdiff_t i = is_contiguous ? leading_within(data, count, are_doubles, range) : 0;
    while (i < count && is_within(data + i * stride, are_doubles, range)) i++;
    return i == count;
}

/* The same for numbers of another type, as the loops will get them. Its caller recurses, and so
 * must not take on its buffer. */
static __attribute__((noinline)) bool converted_within(Grid line, Storage own, ptrdiff_t count,
                                                       Storage storage, Range range) {
    enum { AT_ONCE = 512 };
    double room[AT_ONCE];
    Grid buffer = {(char *)room, (ptrdiff_t)item_bytes(storage), 0};
    for (; count > 0; count -= AT_ONCE, line.data += AT_ONCE * line.along) {
        ptrdiff_t some = count < AT_ONCE ? count : AT_ONCE;
        convert_grid(buffer, storage, line, own, 1, (size_t)some);
        if (!line_within(buffer.data, buffer.along, some, storage, range)) return false;
    }
    return true;
}

/* Over the axes from `axis` on. `last` is the last one that the operand moves along. */
static bool part_within(const Job *job, Operand part, int axis, int last, Range range) {
    ptrdiff_t stride = last < 0 ? 0 : part.strides[axis], count = stride ? job->shape[axis] : 1;
    if (axis < last) {
        for (ptrdiff_t i = 0; i < count; i++, part.data += stride)
            if (!part_within(job, part, axis + 1, last, range)) return false;
        return true;
    }
    Storage storage = compute_storage(job->storage);
    if (part.storage == storage) return line_within(part.data, stride, count, storage, range);
    return converted_within((Grid){part.data, stride, 0}, part.storage, count, storage, range);
}

bool all_within(const Job *job, int slot, Range range) {
    Operand operand = job->operands[slot];
    int last = job->ndim - 1;
    while (last >= 0 && (job->shape[last] == 1 || !operand.strides[last])) last--;
    return part_within(job, operand, 0, last, range);
}

bool check_values(const Job *job) {
    for (unsigned slots = kernels[job->kernel].nonnegative; slots; slots &= slots - 1) {
        int slot = __builtin_ctz(slots);
        if (job->operands[slot].data && !all_within(job, slot, (Range){.limit = INFINITY}))
            return false;
    }
    return true;
}

/* ---- Overlap ---- */

/* How many steps an operand takes along an axis. A value per row takes none along the row, and
 * a value per column none across. */
static inline ptrdiff_t steps_along(const Job *job, int slot, int axis) {
    const Kernel *kernel = &kernels[job->kernel];
    bool stays = (job->row_axes >> axis & 1 ? kernel->per_row : kernel->columns) >> slot & 1;
    return stays ? 0 : job->shape[axis] - 1;
}

typedef struct {
    uintptr_t start, end; /* both 0 if it has no elements */
} Bounds;

static inline Bounds bounds_of(const Job *job, int slot) {
    const Operand *operand = &job->operands[slot];
    if (!operand->data) return (Bounds){0, 0};
    Bounds bounds = {(uintptr_t)operand->data, (uintptr_t)operand->data + operand_bytes(job, slot)};
    for (int axis = 0; axis < job->ndim; axis++) {
        ptrdiff_t steps = steps_along(job, slot, axis), reach = steps * operand->strides[axis];
        if (steps < 0) return (Bounds){0, 0};
        bounds.start += reach < 0 ? reach : 0;
        bounds.end += reach < 0 ? 0 : reach;
    }
    return bounds;
}

/* Whether each axis steps over all that have smaller strides. If so, no two elements meet. */
static bool is_nested(const Job *job, int slot) {
    const ptrdiff_t *strides = job->operands[slot].strides;
    for (int axis = 0; axis < job->ndim; axis++) {
        if (steps_along(job, slot, axis) == 0) continue;
        ptrdiff_t stride = llabs(strides[axis]), inner = (ptrdiff_t)operand_bytes(job, slot);
        for (int other = 0; other < job->ndim; other++)
            if (other != axis && llabs(strides[other]) <= stride)
                inner += llabs(strides[other]) * steps_along(job, slot, other);
        if (stride < inner) return false;
    }
    return true;
}

static bool coincide(const Job *job, int a, int b) {
    for (int axis = 0; axis < job->ndim; axis++)
        if (job->shape[axis] > 1 && job->operands[a].strides[axis] != job->operands[b].strides[axis])
            return false;
    return job->operands[a].data == job->operands[b].data &&
           operand_bytes(job, a) == operand_bytes(job, b);
}

/* The offsets 0, stride, ..., steps * stride. */
typedef struct {
    size_t stride, steps;
} Term;

/* Whether one offset of each term adds up to `target`. They ascend by stride, and reach `most`.
 * Once the effort is spent, the answer is yes. */
static bool adds_up(const Term *terms, int count, size_t most, size_t target, ptrdiff_t *effort) {
    if (count == 0 || --*effort < 0) return true;
    Term top = terms[count - 1];
    size_t rest = most - top.stride * top.steps;
    size_t step = target > rest ? (target - rest - 1) / top.stride + 1 : 0;
    for (; step <= top.steps && step * top.stride <= target; step++)
        if (adds_up(terms, count - 1, rest, target - step * top.stride, effort)) return true;
    return false;
}

/* A byte that both hold is so far past a's first and so far before b's last that the two distances
 * add up to `gap`. Rows may well interleave without that, as the halves of a matrix do. */
static bool share_bytes(const Job *job, int a, int b, size_t gap) {
    Term terms[2 * MAX_DIMS + 1] = {{1, operand_bytes(job, a) + operand_bytes(job, b) - 2}};
    int count = 1;
    size_t most = terms[0].steps;
    ptrdiff_t effort = 64;
    for (int axis = 0; axis < job->ndim; axis++) {
        if (job->shape[axis] > 1 && effort < PTRDIFF_MAX / job->shape[axis]) effort *= job->shape[axis];
        for (int side = 0; side < 2; side++) {
            int slot = side ? a : b, place = 0;
            Term term = {llabs(job->operands[slot].strides[axis]), steps_along(job, slot, axis)};
            if (!term.stride || !term.steps) continue;
            most += term.stride * term.steps;
            while (place < count && terms[place].stride < term.stride) place++;
            if (place < count && terms[place].stride == term.stride) {
                terms[place].steps += term.steps;
            } else {
                memmove(terms + place + 1, terms + place, (count++ - place) * sizeof term);
                terms[place] = term;
            }
        }
    }
    return adds_up(terms, count, most, gap, &effort);
}

static bool is_too_long(const Job *job) {
    if (!kernels[job->kernel].counts_positions || job->storage == STORAGE_F64) return false;
    return job->row_axes && job->shape[__builtin_ctzll(job->row_axes)] > MAX_POSITIONS;
}

fastact_status check_layout(const Job *job, unsigned outputs) {
    const Kernel *kernel = &kernels[job->kernel];
    if (is_too_long(job)) return FASTACT_BAD_SIZE;
    for (; outputs; outputs &= outputs - 1) {
        int out = __builtin_ctz(outputs);
        Bounds written = bounds_of(job, out);
        if (!written.end) continue;
        if (!is_nested(job, out)) return FASTACT_OVERLAP;
        for (int other = 0; other < out; other++) {
            Bounds bounds = bounds_of(job, other);
            if (bounds.end <= written.start || written.end <= bounds.start) continue;
            if (other < kernel->first_output && coincide(job, out, other)) continue;
            if (share_bytes(job, out, other, bounds.end - 1 - written.start)) return FASTACT_OVERLAP;
        }
    }
    return FASTACT_OK;
}
