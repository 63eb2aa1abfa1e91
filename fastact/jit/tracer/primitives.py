"""The primitives of fastact.formulas.primitives, as LLVM instructions."""

import math
from collections.abc import Sequence
from functools import reduce
from operator import or_

from llvmlite import ir

from fastact.formulas.primitives import Pieces
from fastact.jit.machine import ISA
from fastact.jit.tracer import x86
from fastact.jit.tracer.values import Number, Seldom, Value, alike, call, parts, splat, trace, where

INFINITY, NAN = math.inf, math.nan
FUSED = True  # `exact_fma` always is, if need be in software


def octave_steps() -> int:
    """The size of exp's table, which must fit in registers. TABLES and STEPPED follow from it."""
    if x86.has("avx512"):
        return 2 * x86.register_lanes()
    return 8 if x86.has("avx2") and trace().bits == 32 else 1


def _intrinsic(name: str, *numbers: Number) -> Value:
    _, real, lanes = trace()
    arguments = alike(*numbers)
    symbol = f"llvm.{name}.{f'v{lanes}' if lanes > 1 else ''}{real.intrinsic_name}"
    return call(symbol, arguments[0].type, arguments)


def bits_of(a: Number) -> Value:
    return Value(*alike(a)).cast("bitcast", ir.IntType(trace().bits))


def from_bits(bits: Value) -> Value:
    return bits.cast("bitcast", trace().real)


def float_format() -> tuple[int, int]:
    """The number of fraction bits, and the exponent's bias."""
    return (52, 1023) if trace().bits == 64 else (23, 127)


def fma(a: Number, b: Number, c: Number) -> Value:
    return _intrinsic("fmuladd", a, b, c)


def exact_fma(a: Number, b: Number, c: Number) -> Value:
    return _intrinsic("fma", a, b, c)


def fabs(a: Number) -> Value:
    return from_bits(bits_of(a) & ~bits_of(-0.0))  # CUDA has no llvm.fabs


def sqrt(a: Number) -> Value:
    return _intrinsic("sqrt", a)


def with_sign(size: Number, sign: Number) -> Value:
    return from_bits(bits_of(size) | (bits_of(sign) & bits_of(-0.0)))


def at_least(a: Number, limit: Number) -> Value:
    if x86.has("avx2", "avx512"):
        return x86.instruction("max", limit, a)
    return where(limit > a, limit, a)


def at_most(a: Number, limit: Number) -> Value:
    if x86.has("avx2", "avx512"):
        return x86.instruction("min", limit, a)
    return where(limit < a, limit, a)


def not_below(a: Value, limit: Number) -> Value:
    return ~(a < limit)


def any_lane(condition: Number) -> Number:
    if not isinstance(condition, Value):
        return condition
    flags = splat(condition)
    if trace().lanes > 1:  # merging the registers costs less than packing their flags
        merged = reduce(or_, parts(flags, x86.register_lanes())).llvm
        flags = Value(trace().builder.bitcast(merged, ir.IntType(merged.type.count))) != 0
    return seldom(flags)


def all_lanes(condition: Number) -> Number:
    return seldom(~any_lane(~condition)) if isinstance(condition, Value) else condition  # type: ignore[operator]


def seldom(condition: Number) -> Number:
    return Seldom(condition.llvm) if isinstance(condition, Value) else condition


def _integer(n: Number, offset: int) -> Value:
    """Holds n + offset in its low bits, since adding 1.5 * 2**fraction moves the point there."""
    return bits_of(n + (1.5 * 2.0 ** float_format()[0] + offset))


def power_of_two(n: Number) -> Value:
    if x86.has("avx512"):
        return ldexp(1.0, n)
    fraction, bias = float_format()
    return from_bits(_integer(n, bias) << fraction)


def stepped_power(octave: Sequence[float], key: Number) -> Value:
    shift = float_format()[0] + 1 - len(octave).bit_length()
    step = lookup(octave, key) if octave[1:] else octave[0]
    return from_bits((bits_of(key) << shift) + bits_of(step))


def stepped_power_if(condition: Number, octave: Sequence[float], key: Number) -> Value:
    return where(condition, stepped_power(octave, key), 0.0)


def ldexp(a: Number, n: Number) -> Value:
    if x86.has("avx512"):
        return x86.instruction("scalef", a, n)
    # Scale by two halves of n, each of which gives a normal number.
    fraction, bias = float_format()
    both = _integer(n, 2 * bias)
    half = both >> 1
    return a * from_bits(half << fraction) * from_bits((both - half) << fraction)


def exponent(a: Number) -> Value:
    if x86.has("avx512"):
        return x86.instruction("getexp", a)
    fraction, bias = float_format()
    shift = 2.0**fraction
    return from_bits((bits_of(a) >> fraction) | bits_of(shift)) - (shift + bias)


def _horner(x: Number, coefficients: Sequence[Number], in_pairs: bool) -> Number:
    """Taking the terms in pairs halves the chain of operations. cext/simd/vec.h does the same."""
    total, *rest = coefficients
    while rest:
        if in_pairs and len(rest) > 1 and len(rest) % 2:
            total = fma(total, x * x, fma(rest.pop(0), x, rest.pop(0)))
        else:
            total = fma(total, x, rest.pop(0))
    return total


def _estrin(x: Number, coefficients: Sequence[Number]) -> Number:
    """Pairs of terms are the coefficients of a polynomial in x*x, and so on."""
    alone = len(coefficients) % 2
    pairs = zip(coefficients[alone::2], coefficients[alone + 1 :: 2], strict=True)
    halved = [*coefficients[:alone], *(fma(high, x, low) for high, low in pairs)]
    return _estrin(x * x, halved) if halved[1:] else halved[0]


def polynomial(x: Number, coefficients: Sequence[float]) -> Number:
    # On a scalar, the caller's next step may wait for this one. Only gelu's series are longer, and
    # their terms fall too slowly for it to keep its bound by Estrin's scheme.
    is_short = 4 < len(coefficients) <= (12 if trace().bits == 64 else 8)
    if trace().lanes == 1 and ISA != "generic" and is_short:
        return fma(_estrin(x, coefficients[:-1]), x, coefficients[-1])
    return _horner(x, coefficients, in_pairs=ISA != "generic" and len(coefficients) > 8)


def lookup(table: Sequence[float], key: Number) -> Value:
    return x86.lookup(table, bits_of(key))


def piecewise(a: Value, pieces: Pieces) -> Number:
    key = fma(a, fma(pieces.curve, a, pieces.slope), 1.5 * 2.0 ** float_format()[0])
    coefficients = [lookup(row, key) for row in pieces.coefficients]
    return _horner(a - lookup(pieces.centres, key), coefficients, in_pairs=len(coefficients) > 5)
