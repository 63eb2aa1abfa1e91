"""Measure one case: check that the contestants agree, then race them."""

import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

import contestants
import operands
from case import Case
from operands import Operands
from timing import Call, race

# Tight enough to tell gelu from gelu_tanh, and loose enough for the peers' own errors.
TOLERANCES = {"float64": 1e-6, "float32": 1e-5, "float16": 4e-3, "bfloat16": 3e-2}
SMALLEST_SCALE = 0.03  # Peers reach results near zero by cancellation, as in x - tanh(x).


@dataclass
class Measurement:
    nanoseconds: dict[str, float] = field(default_factory=dict)  # per call, by contestant
    wrong: set[str] = field(default_factory=set)  # contestants that disagree with the first
    missing: set[str] = field(default_factory=set)  # what this machine lacks


def _as_numpy(result: object) -> NDArray:
    if hasattr(result, "copy_to_host"):
        return result.copy_to_host()
    is_bfloat16 = str(getattr(result, "dtype", "")) == "torch.bfloat16"
    result = result.detach() if hasattr(result, "detach") else result
    return np.asarray(result.float() if is_bfloat16 else result)


def _sample(results: object, restore: Callable) -> list[NDArray]:
    """Some thousands of entries from all over each result."""
    arrays = map(_as_numpy, results if isinstance(results, tuple) else [results])
    arrays = (restore(array) for array in arrays if array.dtype != object)  # less a loss's None
    return [array.flat[:: array.size // 4099 | 1].astype(float) for array in arrays]


def agree(results: list[NDArray], expected: list[NDArray], tolerance: float) -> bool:
    """In 99 entries of 100, since libraries may differ on the slope at a corner."""

    def close(result: NDArray, wanted: NDArray) -> bool:
        typical = max(np.abs(wanted[np.isfinite(wanted)]).mean(), SMALLEST_SCALE)
        return np.isclose(result, wanted, 10 * tolerance, tolerance * typical).mean() >= 0.99

    shapes = [array.shape for array in results] == [array.shape for array in expected]
    return shapes and all(map(close, results, expected))


def _company(case: Case, data: Operands) -> Callable[[Callable], Callable]:
    """A wrapper that adds the work which is timed with each call."""
    if case.out == "in place":  # Or each call would be fed the last one's results.
        fresh = data.x.copy()
        return lambda run: lambda: np.copyto(data.x, fresh) or run()
    if case.company == "then read":
        return lambda run: lambda: (run(), data.out.max())[0]
    if case.company == "between matmuls":
        (rows, wide), narrow = case.shape, case.shape[1] // 4
        tokens = operands.normal((rows, narrow), case, case.sigma, seed=4)
        up = operands.normal((narrow, wide), case, narrow**-0.5, seed=5)
        down, result = up.T.copy(), np.empty_like(tokens)
        return lambda run: (
            lambda: (np.matmul(tokens, up, data.x), run(), np.matmul(data.out, down, result))[1]
        )
    return lambda run: run


def _result(call: Call, data: Operands) -> list[NDArray]:
    for out in data.outs:
        out.fill(np.nan)  # so that no contestant passes on the last one's result
    with call.setting():
        results = call.run()
    return _sample(results, call.restore) if call.checked else []


@np.errstate(all="ignore")
def measure(case: Case, names: Sequence[str], rivals: Sequence[str], seconds: float) -> Measurement:
    """The first of `names` is the subject. Without it and, if any are named, a rival: no times."""
    measurement, present = Measurement(), {}
    for name in names:
        try:
            present[name] = contestants.load(name)
        except ModuleNotFoundError as error:
            measurement.missing.add(error.name)
    if names[0] not in present:
        return measurement

    try:
        data = operands.make(case)
    except ModuleNotFoundError as error:
        return Measurement(missing={error.name})
    accompany = _company(case, data)
    owners = {
        replace(call, run=accompany(call.run)): name
        for name, contestant in present.items()
        for call in contestant(case, data)
    }
    if names[0] not in owners.values() or (rivals and not set(rivals) & set(owners.values())):
        return measurement

    results = {call: _result(call, data) for call in owners}
    expected = next(iter(results.values()))
    tolerance = max(TOLERANCES.get(each, 0) for each in (case.dtype, case.beside, case.out_type))
    for call, result in results.items():
        if call.checked and not agree(result, expected, tolerance):
            measurement.wrong.add(owners.pop(call))

    summary = min
    if case.company == "between matmuls":  # Threads stall only now and then: count every batch.
        summary, seconds = statistics.mean, 25 * seconds
    racing = [call for call, name in owners.items() if name in rivals]
    for call, samples in race(owners, racing, seconds, case.threads > 1).items():
        time, name = summary(samples) / call.count * 1e9, owners[call]
        measurement.nanoseconds[name] = min(time, measurement.nanoseconds.get(name, time))
    return measurement
