"""Polynomial fits whose coefficients are floats. All in mpmath, so every machine gets the same."""

from collections.abc import Callable
from typing import NamedTuple

from mpmath import mp, mpf

mp.dps = 60

Function = Callable[[mpf], mpf]


class Pieces(NamedTuple):
    slope: float
    curve: float
    centres: tuple[float, ...]
    coefficients: tuple[tuple[float, ...], ...]


def rounded(value: mpf, bits: int) -> float:
    with mp.workprec(bits):
        return float(+mpf(value))


def fit(
    f: Function,
    low: mpf,
    high: mpf,
    degree: int,
    bits: int,
    known: tuple[float, ...] = (),
    unit: Function | None = None,
) -> tuple[tuple[float, ...], mpf]:
    """Coefficients, highest power first, and their worst error in `unit` (by default |f|).

    Least squares on Chebyshev nodes comes close to minimax. `known` fixes the lowest powers. The
    next ones are rounded one at a time, so that the higher powers make up for it.
    """
    count = 2 * degree + 8
    nodes = [(low + high + (high - low) * mp.cospi((k + 0.5) / count)) / 2 for k in range(count)]
    units = [abs((unit or f)(t)) for t in nodes]
    wanted = [f(t) / u for t, u in zip(nodes, units, strict=True)]
    powers = [[t**k / u for t, u in zip(nodes, units, strict=True)] for k in range(degree + 1)]
    gram = [[mp.fdot(a, b) for b in powers] for a in powers]
    found = list(known)
    while (first := len(found)) <= degree:
        right = [
            mp.fdot(powers[k], wanted) - mp.fdot(gram[k][:first], found)
            for k in range(first, degree + 1)
        ]
        solution = list(mp.lu_solve([row[first:] for row in gram[first:]], right))
        found += [rounded(c, bits) for c in (solution[:1] if first < 4 else solution)]
    error = max(abs(mp.fdot(found, row) - y) for *row, y in zip(*powers, wanted, strict=True))
    return tuple(reversed(found)), error


def fit_pieces(
    f: Function,
    end: float,
    bend: float,
    count: int,
    degree: int,
    bits: int,
    unit: Function | None = None,
) -> tuple[Pieces, mpf]:
    """`count` polynomials that cover [0, end]. Later pieces are narrower if `bend` is positive."""
    average = (count - mpf("0.52")) / end
    slope, curve = rounded(average * (1 - bend), bits), rounded(average * bend / end, bits)

    def reaching(piece: float) -> mpf:
        return min(end, 2 * piece / (slope + mp.sqrt(max(0, slope**2 + 4 * curve * piece))))

    def rounding_error(a: float) -> mpf:
        return abs((rounded(value := f(mpf(a)), bits) - value) / value)

    centres, columns, errors = [], [], []
    for piece in range(count):
        low, high = reaching(max(0, piece - 0.501)), reaching(piece + 0.501)
        centre = 0.0
        if piece:
            # Of the points near the middle, take the one whose value is closest to a float.
            middle = round(float(low + high) * 2**15)
            centre = min((k / 2**16 for k in range(middle - 16, middle + 16)), key=rounding_error)
        column, error = fit(
            lambda t, centre=centre: f(centre + t),
            low - centre,
            high - centre,
            degree,
            bits,
            known=() if piece else (rounded(f(mpf(0)), bits),),
            unit=lambda t, centre=centre: (unit or f)(centre + t),
        )
        centres.append(centre)
        columns.append(column)
        errors.append(error)
    return Pieces(slope, curve, tuple(centres), tuple(zip(*columns, strict=True))), max(errors)
