"""The primitives of fastact.formulas.primitives, as LLVM instructions."""

import math
from collections.abc import Sequence

from llvmlite import ir

from fastact.jit.tracer import x86
from fastact.jit.tracer.values import Number, Value, alike, call, splat, trace, where

INFINITY, NAN = math.inf, math.nan
TABLES = STEPPED = False  # though `stepped_power` may have its table
FUSED = True  # `exact_fma` always is, if need be in software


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
    builder, _, lanes = trace()
    return Value(builder.bitcast(splat(condition).llvm, ir.IntType(lanes))) != 0


def all_lanes(condition: Number) -> Number:
    return ~any_lane(~condition) if isinstance(condition, Value) else condition  # type: ignore[operator]


def seldom(condition: Number) -> Number:
    return condition


def _integer(n: Number, offset: int) -> Value:
    """Holds n + offset in its low bits, since adding 1.5 * 2**fraction moves the point there."""
    return bits_of(n + (1.5 * 2.0 ** float_format()[0] + offset))


def power_of_two(n: Number) -> Value:
    fraction, bias = float_format()
    return from_bits(_integer(n, bias) << fraction)


def stepped_power(octave: Sequence[float], key: Number) -> Value:
    shift = float_format()[0] + 1 - len(octave).bit_length()
    step = x86.lookup(octave, bits_of(key)) if octave[1:] else octave[0]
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
    fraction, bias = float_format()
    shift = 2.0**fraction
    return from_bits((bits_of(a) >> fraction) | bits_of(shift)) - (shift + bias)


def polynomial(x: Number, coefficients: Sequence[float]) -> Number:
    total: Number = coefficients[0]
    for coefficient in coefficients[1:]:
        total = fma(total, x, coefficient)
    return total
