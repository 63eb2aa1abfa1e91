"""Overlap between the arrays of `@njit` code. It is assumed unless a quick proof rules it out."""

from functools import reduce
from operator import and_, or_

from llvmlite import ir
from numba.extending import intrinsic

from fastact.jit.njit.views import ZERO, View, predicate
from fastact.jit.tracer.memory import ITEMSIZE
from fastact.jit.tracer.values import BIT, Value, larger, smaller, where

_NO = Value(ir.Constant(BIT, 0))


def _reaches(view: View) -> list[Value]:
    return [(length - 1) * stride for length, stride in zip(view.shape, view.strides, strict=True)]


def _start(view: View) -> Value:
    return sum((smaller(reach, 0) for reach in _reaches(view)), view.address)


def _width(view: View, period: Value | None = None) -> Value:
    """The bytes that it spans, along the axes whose steps are not whole periods."""
    return sum(
        (
            abs(reach) if period is None else where(abs(stride) % period == 0, 0, abs(reach))
            for reach, stride in zip(_reaches(view), view.strides, strict=True)
        ),
        ZERO + ITEMSIZE[view.code],
    )


def _is_empty(view: View) -> Value:
    return reduce(or_, [length == 0 for length in view.shape], _NO)


def _overlaps(a: View, b: View) -> Value:
    distance = _start(b) - _start(a)
    proofs = [_is_empty(a), _is_empty(b), distance >= _width(a), -distance >= _width(b)]
    for stride in a.strides:  # they may keep to different columns, like the halves of a matrix
        period = larger(abs(stride), 1)
        rest = abs(distance) % period
        offset = where(distance < 0, period - rest, rest)
        proofs.append((_width(a, period) <= offset) & (offset + _width(b, period) <= period))
    return ~reduce(or_, proofs)


def _clashes(source: View, out: View) -> Value:
    """Whether writing `out` could change entries of `source` that are not yet read."""
    if source.code != out.code or len(source.shape) != len(out.shape):
        return _overlaps(source, out)
    axes = zip(source.shape, out.shape, source.strides, out.strides, strict=True)
    same = [(n == m) & ((s == t) | (n == 1)) for n, m, s, t in axes]
    return _overlaps(source, out) & ~reduce(and_, same, source.address == out.address)


def _overlaps_itself(view: View) -> Value:
    """Unless each axis steps over all that have smaller strides."""
    crowded = _NO
    for axis, stride in enumerate(map(abs, view.strides)):
        inner = [
            where(abs(other) <= stride, abs(reach), 0)
            for i, (other, reach) in enumerate(zip(view.strides, _reaches(view), strict=True))
            if i != axis
        ]
        crowded |= (view.shape[axis] > 1) & (stride < sum(inner, ZERO + ITEMSIZE[view.code]))
    return crowded & ~_is_empty(view)


overlaps = intrinsic(lambda _, a, b: predicate(_overlaps)(a, b))
clashes = intrinsic(lambda _, source, out: predicate(_clashes)(source, out))
overlaps_itself = intrinsic(lambda _, array: predicate(_overlaps_itself)(array))
