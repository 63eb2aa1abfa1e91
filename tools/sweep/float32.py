"""Judge a kernel on every float32 input, at well under a nanosecond each.

A block of consecutive floats is so narrow an interval that a quartic through five reference values
stands in for the reference, and four more values confirm that it does. A compiled loop screens the
block against that quartic. The reference itself then judges each block that has no good quartic,
may break a rule, or may hold the worst error so far.
"""

from collections.abc import Callable, Iterator

import numba
import numpy as np
from numpy.polynomial.polynomial import polyvander
from numpy.typing import NDArray

from oracle.cases import Case, Verdict
from oracle.ulp import ulp

Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]
Kernel = Callable[..., object]  # called as a Case is: (x, grad, out=)

BLOCK = 2**13
BLOCKS_PER_CALL = 8  # stays in the cache
BLOCKS_PER_BATCH = 2**12
TOLERANCE = 0.002  # in ULP, between the quartic and the reference

# Chebyshev points, the block's two ends among them. The even ones define the quartic.
NODES = np.rint((1 - np.cos(np.linspace(0, np.pi, 9))) / 2 * (BLOCK - 1)).astype(np.int64)
POWERS = polyvander(NODES * (2 / BLOCK) - 1, 4)
FIT = np.linalg.inv(POWERS[::2])


@numba.njit(inline="always", fastmath={"contract"})
def _error_bits(got: np.float32, index: int, c: tuple[float, ...], least_size: int) -> int:
    """The error in ULP, as a bit pattern: those sort like the errors, with NaN on top."""
    t = index * (2 / BLOCK) - 1
    true = (((c[4] * t + c[3]) * t + c[2]) * t + c[1]) * t + c[0]
    exponent = max(np.float64(true).view(np.int64) & (0x7FF << 52), least_size)
    per_ulp = np.int64((1023 << 52) - exponent + ((1023 + 23) << 52))
    return np.float64(abs(got - true) * per_ulp.view(np.float64)).view(np.int64)


@numba.njit(inline="always")
def _ordered(bits: np.int32) -> np.int32:
    """Between a float's bits and an integer that sorts as the float does, either way."""
    return np.int32(bits ^ ((bits >> 31) & 0x7FFFFFFF))


@numba.njit(fastmath={"contract"})
def _screen(results: Floats, quartics: Doubles, least_sizes: Doubles, findings: Doubles) -> None:
    """For each block, find the worst error, the least result and the greatest."""
    for block in range(len(results)):
        got = results[block]
        low, high = np.int32(2**31 - 1), np.int32(-(2**31))
        for index in range(BLOCK):
            key = _ordered(np.float32(got[index]).view(np.int32))
            low, high = min(low, key), max(high, key)

        q, least_size = quartics[block], np.float64(least_sizes[block]).view(np.int64)
        c, worst = (q[0], q[1], q[2], q[3], q[4]), 0
        if low == high:
            for index in NODES:
                worst = max(worst, _error_bits(got[index], index, c, least_size))
        else:
            for index in range(BLOCK):
                worst = max(worst, _error_bits(got[index], index, c, least_size))
        findings[block, 0] = np.int64(worst).view(np.float64)
        findings[block, 1] = np.int32(_ordered(low)).view(np.float32)
        findings[block, 2] = np.int32(_ordered(high)).view(np.float32)


class Sweep:
    """Every `stride`-th bit pattern. The last block wraps around."""

    def __init__(self, case: Case, kernel: Kernel, stride: int) -> None:
        self.case, self.kernel, self.stride = case, kernel, stride
        self.offsets = self._patterns(np.arange(BLOCK * BLOCKS_PER_CALL)).reshape(-1, BLOCK)
        self.x, self.grad, self.out = np.ones((3, BLOCKS_PER_CALL, BLOCK), np.float32)

    def _patterns(self, indices: NDArray[np.int64]) -> NDArray[np.uint32]:
        return (indices * self.stride).astype(np.uint32)

    def _run(self, block: int, count: int) -> tuple[Floats, Floats]:
        """The inputs and results of `count` blocks, valid until the next call."""
        x, out = self.x[:count], self.out[:count]
        start = block * BLOCK * self.stride % 2**32
        np.add(self.offsets[:count], start, out=x.view(np.uint32))
        self.kernel(x, self.grad[:count], out=out)
        return x, out

    @np.errstate(all="ignore")
    def suspicions(self, blocks: range) -> tuple[Doubles, dict[str, NDArray[np.bool_]]]:
        """Each block's worst error, or infinity if unknown, and the rules that it may break."""
        x = self._patterns(np.array(blocks)[:, None] * BLOCK + NODES).view(np.float32)
        true, floors = self.case.truth(x), self.case.floor(x).min(axis=1)
        least, greatest = true.min(axis=1), true.max(axis=1)
        nearest_zero = np.maximum(np.maximum(least, -greatest), 0)
        quartics = true[:, ::2] @ FIT.T
        misfit = abs(quartics @ POWERS.T - true).max(axis=1)
        fits = misfit <= TOLERANCE * ulp(np.maximum(nearest_zero, floors), np.float32)

        least_sizes, findings = np.maximum(floors, 2.0**-126), np.empty((len(blocks), 3))
        for first in range(0, len(blocks), BLOCKS_PER_CALL):
            part = slice(first, first + BLOCKS_PER_CALL)
            _, got = self._run(blocks[first], len(blocks[part]))
            _screen(got, quartics[part], least_sizes[part], findings[part])
        errors, low, high = findings.T

        overflows = (nearest_zero >= 2.0**128) & (low == high) & (low == np.inf * np.sign(least))
        is_nan = np.isnan(x)
        keeps_nan = is_nan.all(axis=1) & np.isnan(low) & np.isnan(high)
        keeps_nan &= np.signbit(low) == np.signbit(high)  # else numbers may lie between them
        no_promise = (np.isnan(true) & ~is_nan).all(axis=1)
        settled = overflows | keeps_nan | no_promise

        bottom, top = self.case.range(np.float32)
        rules = {
            "range": (low < bottom) | (high > top),
            "sign": ((low < 0) & (greatest >= 0)) | ((high > 0) & (least <= 0)),
        }
        errors = np.where(settled, 0, np.where(fits & ~np.isnan(errors), errors, np.inf))
        return errors, {rule: suspect & ~settled for rule, suspect in rules.items()}

    def __iter__(self) -> Iterator[tuple[float, Verdict]]:
        """After each batch, the fraction that is done and the verdict so far."""
        total = -(-(2**32) // (self.stride * BLOCK))
        verdict = Verdict(0, 0, {})
        for first in range(0, total, BLOCKS_PER_BATCH):
            blocks = range(first, min(first + BLOCKS_PER_BATCH, total))
            errors, rules = self.suspicions(blocks)
            suspect = np.any([errors > verdict.error + TOLERANCE, *rules.values()], axis=0)
            for index in sorted(np.flatnonzero(suspect), key=lambda index: -errors[index]):
                news = any(rules[rule][index] for rule in rules.keys() - verdict.broken)
                if news or errors[index] > verdict.error + TOLERANCE or np.isinf(errors[index]):
                    x, got = self._run(blocks[index], 1)
                    verdict |= self.case.judge(x[0], got[0], second_opinions=1)
            yield blocks.stop / total, verdict
