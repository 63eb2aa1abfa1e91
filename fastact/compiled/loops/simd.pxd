# cext/simd/, as Cython sees it. fastact/formulas/primitives.py says what each primitive does.
from libc.stddef cimport ptrdiff_t

from fastact.compiled.jobs cimport Job, Storage

cdef extern from "simd/vec.h":
    # Cython is told that these are numbers, so that it passes their operators through to C++.
    ctypedef float real
    ctypedef long double vec
    ctypedef bint mask
    ctypedef int Pieces
    enum: LANES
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
    mask first_lanes "lanes::first_lanes"(int count)
    vec load "lanes::load"(char*, Storage)
    void store "lanes::store"(char*, Storage, vec, bint streaming)
    vec load_in_any_order "lanes::load_in_any_order"(char*, Storage)
    void store_in_any_order "lanes::store_in_any_order"(char*, Storage, vec, bint streaming)
    vec load_repeated "lanes::load_repeated"(char*, Storage)
    mask nonzero_bytes "lanes::nonzero_bytes"(char*)
    void prefetch "lanes::prefetch"(char*)
    bint masks_memory "lanes::masks_memory"(Storage)
    vec load_some "lanes::load_some"(char*, ptrdiff_t stride, Storage, mask)
    void store_some "lanes::store_some"(char*, ptrdiff_t stride, Storage, mask, vec)
    mask some_nonzero_bytes "lanes::some_nonzero_bytes"(char*, ptrdiff_t stride, mask)

cdef extern from "simd/across.h":
    vec sums_of_rows "lanes::sums_of_rows"(const vec* rows, size_t count)
    vec plain_sums_of_rows "lanes::plain_sums_of_rows"(const vec* rows, size_t count)
    vec maxima_of_rows "lanes::maxima_of_rows"(const vec* rows, size_t count)
    vec lane_in_all "lanes::lane_in_all"(const vec*, size_t lane)
    vec repeating "lanes::repeating"(vec, size_t first, size_t period)
    vec positions "lanes::positions"(size_t first, int slope)
    vec label_positions "lanes::label_positions"(const Job*, char* labels)
    vec load_at "lanes::load_at"(char*, ptrdiff_t along, ptrdiff_t next, size_t count,
                                 size_t length, Storage, vec positions)
    vec load_converted "lanes::load_converted"(char*, ptrdiff_t stride, Storage own, size_t count,
                                               Storage)
    void store_converted "lanes::store_converted"(char*, ptrdiff_t stride, Storage own,
                                                  size_t count, vec)
    vec load_converted_at "lanes::load_converted_at"(char*, ptrdiff_t along, ptrdiff_t next,
                                                     Storage own, size_t count, size_t length,
                                                     Storage, vec positions)
