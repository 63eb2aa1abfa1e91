"""What formulas may use, in plain Python on one float64 lane. cext/simd/ has the SIMD twins."""

import math
from fractions import Fraction
from typing import NamedTuple, TypeAlias

vec: TypeAlias = float
mask: TypeAlias = bool

DOUBLE: bool = True  # float64, as opposed to float32
TABLES: bool = False  # small tables fit in registers, so `lookup` and `piecewise` are fast
STEPPED: bool = False  # at least that of `stepped_power` does
FUSED: bool = False  # the hardware has an FMA
INFINITY: vec = math.inf
NAN: vec = math.nan


class Pieces(NamedTuple):
    """A piecewise polynomial, in which `a` belongs to piece round(a * (slope + curve * a))."""

    slope: float
    curve: float
    centres: tuple[float, ...]
    coefficients: tuple[tuple[float, ...], ...]  # [power, highest first][piece]


def fma(a: vec, b: vec, c: vec) -> vec:
    """a * b + c, rounded once where the hardware can, else twice."""
    return a * b + c


def exact_fma(a: vec, b: vec, c: vec) -> vec:
    """a * b + c without the product's rounding error, on any hardware."""
    if not math.isfinite(a * b + c):
        return a * b + c
    return float(Fraction(a) * Fraction(b) + Fraction(c))


def fabs(a: vec) -> vec:
    return math.fabs(a)


def sqrt(a: vec) -> vec:
    return math.sqrt(a)


def with_sign(size: vec, sign: vec) -> vec:
    """`size`, which is not negative, with the sign of `sign`."""
    return math.copysign(size, sign)


def at_least(a: vec, limit: vec) -> vec:
    """The larger one. A NaN in `a` stays, and a NaN limit is ignored."""
    return limit if limit > a else a


def at_most(a: vec, limit: vec) -> vec:
    """The smaller one. A NaN in `a` stays, and a NaN limit is ignored."""
    return limit if limit < a else a


def where(condition: mask, a: vec, b: vec) -> vec:
    return a if condition else b


def not_below(a: vec, limit: vec) -> mask:
    """Unlike `a >= limit`, this holds for NaN."""
    return not a < limit


def any_lane(condition: mask) -> bool:
    """Guards rare work. The result must be the same if that work is done regardless."""
    return condition


def all_lanes(condition: mask) -> bool:
    """Lets work be skipped, which is likewise rare and must not change the result."""
    return condition


def seldom(condition: bool) -> bool:
    """A hint."""
    return condition


def power_of_two(n: vec) -> vec:
    """2**floor(n), which must be a normal number. Only with TABLES may n have a fraction."""
    return ldexp(1.0, n)


def ldexp(a: vec, n: vec) -> vec:
    """a * 2**floor(n). Without TABLES, n must be whole and |n| <= LDEXP_REACH."""
    half = n // 2.0
    return a * math.pow(2.0, half) * math.pow(2.0, n // 1.0 - half)


def stepped_power(octave: tuple[float, ...], key: vec) -> vec:
    """2**n, for |key| = STEP_ROUNDER + n, from the table OCTAVE. It must be a normal number.

    The sum has rounded n to a step of that table, which has only one unless STEPPED.
    """
    n = abs(key) - 1.5 * 2.0**52
    return ldexp(octave[0], min(max(n, -1100.0), 1023.0)) if key == key else key


def stepped_power_if(condition: mask, octave: tuple[float, ...], key: vec) -> vec:
    """Else 0. A key out of range could give a subnormal number, which is slow to multiply."""
    return stepped_power(octave, key) if condition else 0.0


def exponent(a: vec) -> vec:
    """floor(log2(a)) of a positive normal number."""
    return math.frexp(a)[1] - 1.0


def polynomial(x: vec, coefficients: tuple[float, ...]) -> vec:
    """Horner's rule, highest power first."""
    total = coefficients[0]
    for coefficient in coefficients[1:]:
        total = fma(total, x, coefficient)
    return total


def lookup(table: tuple[float, ...], key: vec) -> vec:
    """The entry that the low bits of `key` choose. Only if STEPPED."""
    return table[int(key / math.ulp(key)) % len(table)]


def piecewise(a: vec, pieces: Pieces) -> vec:
    """The polynomial of a's piece, or nonsense past the last one. Only with TABLES."""
    piece = round(a * fma(pieces.curve, a, pieces.slope)) % len(pieces.centres)
    return polynomial(a - pieces.centres[piece], tuple(row[piece] for row in pieces.coefficients))
