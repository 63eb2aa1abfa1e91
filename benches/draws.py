"""Cases drawn at random. A fixed table gets tuned to, so each run has a seed of its own."""

import math
import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from random import Random, randrange

from case import (
    DIRECTIONS,
    ELEMENTWISE,
    FUNCTIONS,
    LOSSES,
    ROW_VALUES,
    ROWWISE,
    TYPES,
    Case,
    K,
    M,
)
from fastact.catalogue import ACTIVATION, GATES

SEED = int(os.environ.get("BENCHES_SEED") or randrange(10**6))  # set it to repeat a run
FITS_THE_CACHE = 16 * K, 300 * K  # elements
SURVEYED = 16 * K, 4 * M


def _log_uniform(rng: Random, low: float, high: float) -> int:
    return round(math.exp(rng.uniform(math.log(low), math.log(high))))


def random_rows(count: int) -> list[Case]:
    """Rows of 2 to 150,000 entries, half of them along an axis with up to 300 entries after it."""
    rng = Random(SEED)

    def draw() -> Case:
        length, after = _log_uniform(rng, 2, 150_000), rng.choice([1, _log_uniform(rng, 2, 300)])
        if length * after > FITS_THE_CACHE[1]:
            return draw()
        before = max(1, _log_uniform(rng, *FITS_THE_CACHE) // (length * after))
        return Case(
            rng.choice(["softmax", "log_softmax"]),
            dtype=rng.choice(["float32", "float64"]),
            shape=(before, length, after) if after > 1 else (before, length),
            axis=1 if after > 1 else -1,
            address=rng.choice([0, 16]),
            values=rng.choice(ROW_VALUES),
        )

    return [draw() for _ in range(count)]


def _sometimes(rng: Random, chance: float, choices: Sequence[str]) -> str:
    return rng.choice(choices) if choices and rng.random() < chance else ""


def _on_all_reals(case: Case) -> bool:
    return case.function not in ACTIVATION or ACTIVATION[case.function].domain[0] < 0


def _shape(rng: Random, case: Case) -> Case:
    """One to four axes. Half of the lengths are round numbers, as a network's are."""
    rank, size = rng.choices([1, 2, 3, 4], [1, 10, 6, 3])[0], _log_uniform(rng, *SURVEYED)
    lengths: list[int] = []
    for _ in range(rank - 1):
        length = _log_uniform(rng, 2, max(2, size / math.prod(lengths) / 2))
        lengths.append(rng.choice([length, 2 ** round(math.log2(length))]))
    lengths.append(max(2, size // math.prod(lengths)))
    rng.shuffle(lengths)
    axis = rng.randrange(rank - 1) if rank > 1 and rng.random() < 0.3 else -1
    return replace(case, shape=tuple(lengths), axis=axis)


def _options(rng: Random, case: Case) -> Case:
    """Those of the function's signature that the peers can follow."""
    *outer, length = case.shape
    # Peers add a bias before softmin negates x, and keep the gradients of a hidden logarithm.
    # Their entropy would multiply a hidden entry's 0 by -inf.
    takes_masks = case.function not in ("softmin", "softmax_entropy")
    takes_masks &= case.name != "log_softmax_backward"
    on_matrices = takes_masks and case.axis == -1 and outer and case.function not in LOSSES
    by_class = len(case.shape) > 1 and case.axis % len(case.shape) == 1
    possible = [
        (case.takes("bias") and takes_masks and _on_all_reals(case), {"bias": True}),
        (case.takes("scale"), {"scale": 0.125}),
        (case.takes("where") and on_matrices, {"mask": "where"}),
        (case.takes("causal") and on_matrices, {"mask": "additive"}),
        (case.takes("causal") and on_matrices and outer[-1] <= length, {"mask": "causal"}),
        (case.name == "logsumexp" or (case.function in LOSSES and by_class), {"weighted": True}),
        (case.function in LOSSES, {"alone": True}),
        (case.takes("label_smoothing"), {"smoothing": 0.1}),
        (case.takes("labels"), {"soft": True}),
    ]
    options = [option for applies, option in possible if applies]
    chance = 0.5 if len(options) > 1 else 0.25
    if options and case.direction != "from_output" and rng.random() < chance:
        case = replace(case, **rng.choice(options))
    has_axis = case.takes("axis") or case.bias or case.weighted
    return case if has_axis else replace(case, axis=-1)


def _values(rng: Random, case: Case) -> Case:
    kinds = ROW_VALUES[1:] if case.function in (*ROWWISE, LOSSES[0]) else ()
    # Peers agree on what an entry of -inf, or a hidden row, gives only in a plain forward pass.
    is_plain = not (case.mask or case.bias or case.scale != 1)
    if not (is_plain and case.name in ("softmax", "log_softmax", "logsumexp")):
        kinds = [kind for kind in kinds if kind in ("peaked", "far off")]
    sigma = rng.choices([0.05, 0.5, 2, 6, 12], [1, 2, 4, 2, 1])[0]
    if not _on_all_reals(case):  # Peers' inverses overflow in float16.
        sigma = min(sigma, 2)
    return replace(case, sigma=sigma, values=_sometimes(rng, 0.4, kinds))


def _types(rng: Random, case: Case) -> Case:
    """A quarter of the calls mix them."""
    case = replace(case, dtype=rng.choices(TYPES, [5, 2, 1.5, 1.5])[0])
    if rng.random() < 0.75:
        return case
    other = "float32" if case.dtype != "float32" else rng.choice(TYPES[1:])
    mixtures = [] if case.alone else [{"into": other}]
    if case.has_labels:
        mixtures += [{"beside": "int32"}]
    elif case.soft:
        mixtures += [{"beside": "float32"}]  # Narrower probabilities would not sum to 1.
    elif case.direction != "forward" or case.bias or case.has_second:
        mixtures += [{"beside": other}]
    if case.takes("targets") or case.takes("up"):
        mixtures += [{"beside": rng.choice(["bool", "uint8", "int64"])}]
    is_plain = not (case.has_second or case.bias or case.mask or case.values or case.weighted)
    if case.direction == "forward" and is_plain and _on_all_reals(case) and case.sigma >= 2:
        whole = rng.choice(["int8", "int32", "int64"])
        mixtures += [{"dtype": whole, "into": rng.choice(["", "float32"])}]
    return replace(case, **rng.choice(mixtures))


def _memory(rng: Random, case: Case) -> Case:
    """Layouts, and where malloc puts the arrays: in pages of their own, or one after another."""
    orders = ["Fortran", "transposed", "channels last"][: len(case.shape) - 1]
    views = ["row slices", "steps", "reversed"]
    views += ["halves"] * 3 * (case.function in GATES and case.has_second and not case.beside)
    layout = _sometimes(rng, 0.2, orders) or _sometimes(rng, 0.2, views)
    has_others = case.direction != "forward" or (case.has_second and not case.has_labels)
    others = _sometimes(rng, 0.3, ["beside C order"] * (layout in orders and has_others))
    if case.function in ELEMENTWISE and has_others and len(case.shape) > 1:
        others = others or _sometimes(rng, 0.05, ["broadcast grad"])
    out = _sometimes(rng, 0.15, ["into C order"] * (layout in orders))
    out = out or _sometimes(rng, 0.3, ["no out"] * (not case.into))
    heap = rng.random() < 0.5
    address = 16 * rng.randrange(256) if heap else 16
    out = "" if case.alone else out
    return replace(case, layout=layout, others=others, out=out, address=address, heap=heap)


def survey(seed: int) -> Iterator[Case]:
    """Endless calls from all of the catalogue. A third are of row functions and losses."""
    rng, rows = Random(seed), (*ROWWISE, *LOSSES)
    families = rows, [name for name in FUNCTIONS if name not in rows]
    while True:
        function = rng.choice(rng.choices(families, [1, 2])[0])
        directions = [each for each in DIRECTIONS if Case(function, each).exists]
        case = Case(function, rng.choices(directions, [3, 2, 1][: len(directions)])[0])
        for step in _shape, _options, _values, _types, _memory:
            case = step(rng, case)
        if case.exists and SURVEYED[0] <= case.size <= SURVEYED[1]:
            yield case
