# cext/lanes/, as Cython sees it. fastact/formulas/lanes.py says what each primitive does.
from fastact.kernels.loops cimport Storage

cdef extern from "lanes/vec.h":
    # Cython is told that these are numbers, so that it passes their operators through to C++.
    ctypedef float real
    ctypedef long double vec
    ctypedef bint mask
    ctypedef int Pieces
    enum: LANES
    const bint DOUBLE "VARIANT_DOUBLE"
    const bint TABLES "reg::TABLES"
    const vec INFINITY "vec(__builtin_inf())"

    vec fma "lanes::fma"(vec, vec, vec)
    vec exact_fma "lanes::exact_fma"(vec, vec, vec)
    vec fabs "lanes::fabs"(vec)
    vec sqrt "lanes::sqrt"(vec)
    vec with_sign "lanes::with_sign"(vec, vec)
    vec at_least "lanes::at_least"(vec, vec)
    vec at_most "lanes::at_most"(vec, vec)
    vec where "lanes::where"(mask, vec, vec)
    bint any_lane "lanes::any_lane"(mask)
    vec power_of_two "lanes::power_of_two"(vec)
    vec ldexp "lanes::ldexp"(vec, vec)
    vec exponent "lanes::exponent"(vec)
    vec polynomial "lanes::polynomial"(vec, const real*)
    vec lookup "lanes::lookup"(const real*, vec)
    vec piecewise "lanes::piecewise"(vec, Pieces)

cdef extern from "lanes/memory.h":
    const Storage NATIVE "lanes::NATIVE"
    const bint MASKED_MEMORY "reg::MASKED_MEMORY"
    vec load "lanes::load"(const char*, Storage)
    void store "lanes::store"(char*, Storage, vec, bint streaming)
    void prefetch "lanes::prefetch"(const char*)
    void end_streaming "reg::end_streaming"()
    mask first_lanes "lanes::first_lanes"(int count)
    vec load_first "lanes::load_first"(const char*, int count)
    void store_first "lanes::store_first"(char*, int count, vec)
    # Up to 64 bytes, to or from a buffer of at least 64.
    void load_bytes "reg::load_bytes"(char* buffer, const char*, size_t count)
    void store_bytes "reg::store_bytes"(char*, const char* buffer, size_t count)
    mask nonzero_bytes "lanes::nonzero_bytes"(const char*)

cdef extern from "lanes/across.h":
    vec sum_of_lanes "lanes::sum_of_lanes"(vec)
    vec max_of_lanes "lanes::max_of_lanes"(vec)
    real position_of "lanes::position_of"(size_t index)
    vec positions "lanes::positions"(size_t index, int spacing)
