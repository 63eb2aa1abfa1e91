"""Time the functions on segments beside NumPy, PyTorch, JAX and a Numba loop, on one thread.

Each row draws its lengths anew: `geometric` ones, or `skewed` ones that follow a log-normal law.
"""

import argparse
import os
from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from itertools import product
from statistics import geometric_mean

import numpy as np

import fastact
from contestants.by_segment import PEERS, Problem
from run import THREAD_VARIABLES
from timing import Call, race

FORMS = ("offsets", "sorted", "shuffled")


def draw_lengths(law: str, mean: float, entries: int, rng: np.random.Generator) -> np.ndarray:
    """None is 0, which `reduceat` would get wrong."""
    count = round(entries / mean)
    if law == "geometric":
        return rng.geometric(1 / mean, count)
    spread = rng.lognormal(0, 1.5, count)
    return 1 + rng.poisson(spread * (mean - 1) / spread.mean())


def measure(
    problem: Problem, forms: list[str], peers: list[str], seconds: float
) -> Iterator[tuple]:
    """For each form: fastact's seconds, the fastest peer, and its seconds."""
    function = getattr(fastact, f"segment_{problem.function}")
    expected = function(problem.x, problem.ids)
    given = {"offsets": {"offsets": problem.offsets}}
    out = np.empty_like(expected)
    ours = [
        Call(partial(function, problem.x, **given.get(form, {"segment_ids": problem.ids}), out=out))
        for form in forms
    ]
    theirs = {call: name for name in peers for call in PEERS[name](problem)}
    for call in *ours, *theirs:
        np.testing.assert_allclose(call.run(), expected, 1e-3, 1e-4, err_msg=theirs.get(call, ""))
    best = {c: min(s) for c, s in race([*ours, *theirs], theirs, seconds, False).items()}
    fastest = min(theirs, key=best.__getitem__)
    for form, call in zip(forms, ours, strict=True):
        yield form, best[call], theirs[fastest], best[fastest]


def problems(
    function: str, dtype: str, lengths: np.ndarray, heads: int, rng: np.random.Generator
) -> Iterator[tuple[Problem, tuple[str, ...]]]:
    ids, offsets = np.repeat(np.arange(lengths.size), lengths), np.r_[0, lengths.cumsum()]
    x = rng.normal(0, 2, (ids.size, heads) if heads else ids.size).astype(dtype)
    yield Problem(function, x, ids, offsets, lengths.size), FORMS[:2]
    yield Problem(function, x, rng.permutation(ids), None, lengths.size), FORMS[2:]


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = partial(parser.add_argument, nargs="+")
    add("-f", "--function", default=["softmax", "log_softmax", "logsumexp"])
    add("-t", "--type", default=["float32", "float64"])
    add("-m", "--mean", type=float, default=[3, 10, 30, 100, 300], help="entries of a segment")
    add("-l", "--law", choices=["geometric", "skewed"], default=["geometric", "skewed"])
    add("-p", "--peers", choices=PEERS, default=[name for name in PEERS if find_spec(name)])
    add("--forms", choices=FORMS, default=FORMS)
    parser.add_argument("-n", "--entries", type=int, default=200_000)
    parser.add_argument("--heads", type=int, default=0, help="the length of a second axis")
    parser.add_argument("--seconds", type=float, default=0.02, help="for each contestant in a row")
    parser.add_argument("--seed", type=int)
    return parser.parse_args()


def main() -> None:
    options = parse()
    os.environ.update(dict.fromkeys(THREAD_VARIABLES, "1"))  # for the peers, which are yet to load
    fastact.set_num_threads(1)
    rng = np.random.default_rng(options.seed)
    ratios: dict[str, list[float]] = {form: [] for form in options.forms}
    print(f"{'ns per element':48}{'fastact':>8}{'fastest peer':>15}")
    for function, dtype, law, mean in product(
        options.function, options.type, options.law, options.mean
    ):
        lengths = draw_lengths(law, mean, options.entries, rng)
        for problem, suitable in problems(function, dtype, lengths, options.heads, rng):
            if not (forms := [form for form in suitable if form in ratios]):
                continue
            for form, ours, peer, theirs in measure(problem, forms, options.peers, options.seconds):
                ratios[form].append(theirs / ours)
                unit = 1e9 / problem.x.size
                print(
                    f"{function:13}{dtype:9}{law:10}{mean:5g}  {form:9}{ours * unit:8.2f}"
                    f"{peer:>8}{theirs * unit:7.2f}{theirs / ours:7.1f}x",
                    flush=True,
                )
    for form, each in ratios.items():
        print(f"{form}: geometric mean {geometric_mean(each):.1f}x, lowest {min(each):.1f}x")


if __name__ == "__main__":
    main()
