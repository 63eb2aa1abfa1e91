# cext/simd/, as Cython sees it. fastact/formulas/primitives.py says what each primitive does.
from libc.stddef cimport ptrdiff_t

from fastact.compiled.jobs cimport Job, Storage

cdef extern from "simd/vec.h":
    # Cython is told that these are numbers, so that it passes their operators through to C++.
    ctypedef float real
    ctypedef long double vec
    ctypedef bint mask
    ctypedef int Pieces
    enum: LANES, REGISTER_LANES
    const bint DOUBLE "VARIANT_DOUBLE"
    const bint IS_TUNED "reg::FUSED"  # the generic kernels do without some copies
    const bint TABLES "reg::TABLES"
    const bint STEPPED "(OCTAVE_STEPS > 1)"
    const bint FUSED "reg::FUSED"
    const vec INFINITY "vec(__builtin_inf())"
    const vec NAN "vec(__builtin_nan(\"\"))"

    vec fma "lanes::fma"(vec, vec, vec)
    vec exact_fma "lanes::exact_fma"(vec, vec, vec)
    vec fabs "lanes::fabs"(vec)
    vec sqrt "lanes::sqrt"(vec)
    vec with_sign "lanes::with_sign"(vec, vec)
    vec at_least "lanes::at_least"(vec, vec)
    vec at_most "lanes::at_most"(vec, vec)
    vec where "lanes::where"(mask, vec, vec)
    mask not_below "lanes::not_below"(vec, vec)
    bint seldom "unlikely"(bint)
    bint any_lane "lanes::any_lane"(mask)
    bint all_lanes "lanes::all_lanes"(mask)
    vec power_of_two "lanes::power_of_two"(vec)
    vec stepped_power "lanes::stepped_power"(const real*, vec)
    vec stepped_power_if "lanes::stepped_power_if"(mask, const real*, vec)
    vec ldexp "lanes::ldexp"(vec, vec)
    vec exponent "lanes::exponent"(vec)
    vec polynomial "lanes::polynomial"(vec, const real*)
    vec lookup "lanes::lookup"(const real*, vec)
    vec piecewise "lanes::piecewise"(vec, Pieces)

cdef extern from "simd/memory.h":
    const Storage NATIVE "lanes::NATIVE"
    const ptrdiff_t REAL_GAP "REGISTER_BYTES"
    const ptrdiff_t HALF_GAP "sizeof(Halves)"
    mask first_lanes "lanes::first_lanes"(int count, int spread)
    vec load "lanes::load"(char*, ptrdiff_t gap, Storage)
    void store "lanes::store"(char*, ptrdiff_t gap, Storage, vec, bint streaming)
    vec load_in_any_order "lanes::load_in_any_order"(char*, Storage)
    void store_in_any_order "lanes::store_in_any_order"(char*, Storage, vec, bint streaming)
    void end_streaming "reg::end_streaming"()
    vec load_repeated "lanes::load_repeated"(char*, ptrdiff_t gap, Storage)
    mask nonzero_bytes "lanes::nonzero_bytes"(char*, ptrdiff_t gap)
    void prefetch "lanes::prefetch"(char*, ptrdiff_t gap)
    bint masks_memory "lanes::masks_memory"(Storage)
    vec load_some "lanes::load_some"(char*, ptrdiff_t stride, ptrdiff_t gap, Storage, mask)
    void store_some "lanes::store_some"(char*, ptrdiff_t stride, ptrdiff_t gap, Storage, mask, vec)
    mask some_nonzero_bytes "lanes::some_nonzero_bytes"(
        char*, ptrdiff_t stride, ptrdiff_t gap, mask)

cdef extern from "simd/across.h":
    vec sum_of_lanes "lanes::sum_of_lanes"(vec, int width)
    vec max_of_lanes "lanes::max_of_lanes"(vec, int width)
    void set_largest_apart "lanes::set_largest_apart"(vec* most, vec* rest, int width)
    vec two_rows "lanes::two_rows"(real first, real last)
    vec one_per_row "lanes::one_per_row"(vec, int width)
    size_t index_in_lane "lanes::index_in_lane"(vec positions, int lane)
    vec positions "lanes::positions"(size_t index, int width)
    vec label_positions "lanes::label_positions"(const Job*, char*, ptrdiff_t gap, bint repeated)
