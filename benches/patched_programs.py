"""Time programs of other libraries with and without `fastact.special.patch()`, and compare answers.

    OMP_NUM_THREADS=1 python benches/patched_programs.py [--seconds S] [WORD ...]

It prints the table of docs/log-space.md. A program whose library is missing is left out.
"""

import argparse
import logging
import sys
import warnings
from collections.abc import Callable
from importlib import import_module
from types import ModuleType

import numpy as np
from numpy.typing import ArrayLike

import fastact
from timing import Call, race

Program = Callable[[], ArrayLike]
Rng = np.random.Generator

PROGRAMS: dict[str, Callable[[Rng], Program]] = {}


def program(title: str) -> Callable[[Callable[[Rng], Program]], object]:
    """Register a function that makes the data, and returns what is to be timed."""
    return lambda prepare: PROGRAMS.setdefault(title, prepare)


def import_hiding(name: str, *optional: str) -> ModuleType:
    """Import a library as if those that it can do without were not installed."""
    sys.modules.update(dict.fromkeys(optional))
    try:
        return import_module(name)
    finally:
        for library in optional:
            del sys.modules[library]


@program("pymbar without JAX: `MBAR`, 20 states of 500 samples")
def free_energies(rng: Rng) -> Program:
    pymbar = import_hiding("pymbar", "jax")  # with JAX, it does not call SciPy's logsumexp
    centres = np.linspace(0, 8, 20)
    samples = rng.normal(np.repeat(centres, 500))
    energies = (samples - centres[:, None]) ** 2 / 2
    return lambda: pymbar.MBAR(energies, np.full(20, 500)).f_k


@program("POT: log-domain `sinkhorn`, 300 points a side")
def sinkhorn(rng: Rng) -> Program:
    ot = import_hiding("ot", "jax", "torch")  # which are slow to import
    cost, mass = ot.dist(rng.random((300, 2)), rng.random((300, 2))), np.full(300, 1 / 300)
    return lambda: ot.sinkhorn(mass, mass, cost, 0.02, method="sinkhorn_log") * 300


@program("POT: log-domain `barycenter`, 3 histograms of 200 bins")
def barycenter(rng: Rng) -> Program:
    ot = import_hiding("ot", "jax", "torch")  # which are slow to import
    histograms, cost = rng.dirichlet(np.ones(200), 3).T, ot.utils.dist0(200) / 200**2
    return lambda: ot.barycenter(histograms, cost, 0.002, method="sinkhorn_log")


@program("`scipy.stats.Mixture.logpdf`, 5 normals at 100,000 points")
def mixture_density(rng: Rng) -> Program:
    stats, x = import_module("scipy.stats"), rng.normal(0, 3, 100_000)
    mixture = stats.Mixture([stats.Normal(mu=float(mu), sigma=1.0) for mu in range(5)])
    return lambda: mixture.logpdf(x)


@program("`scipy.stats.boxcox`, 20,000 values")
def box_cox(rng: Rng) -> Program:
    stats, x = import_module("scipy.stats"), rng.gamma(2, size=20_000)
    return lambda: stats.boxcox(x)[0]


@program("`scipy.stats.logistic.fit`, 100,000 values")
def logistic_fit(rng: Rng) -> Program:
    stats, x = import_module("scipy.stats"), rng.logistic(1, 2, 100_000)
    return lambda: stats.logistic.fit(x)


@program("`scipy.stats.truncnorm.logcdf`, 20,000 values")
def truncated_normal(rng: Rng) -> Program:
    stats, x = import_module("scipy.stats"), rng.uniform(1, 4, 20_000)
    return lambda: stats.truncnorm.logcdf(x, 1, 4)


@program("hmmlearn: `GMMHMM.fit`, 5,000 steps")
def hidden_markov(rng: Rng) -> Program:
    hmm = import_module("hmmlearn.hmm")
    x = rng.normal(4 * np.repeat(rng.integers(3, size=(100, 1)), 50, axis=0), size=(5000, 2))
    return lambda: hmm.GMMHMM(3, 2, n_iter=10, tol=0, random_state=0).fit(x).means_


@program("statsmodels: `MarkovRegression.fit`, 500 steps")
def markov_switching(rng: Rng) -> Program:
    switching = import_module("statsmodels.tsa.regime_switching.markov_regression")
    y = rng.normal(3 * np.repeat(rng.integers(2, size=20), 25))
    return lambda: switching.MarkovRegression(y, 2).fit().params


@program("statsmodels: `Logit.fit`, 20,000 rows")
def logistic_regression(rng: Rng) -> Program:
    discrete = import_module("statsmodels.discrete.discrete_model")
    x = rng.normal(size=(20_000, 5))
    y = rng.logistic(x.sum(axis=1)) > 0
    return lambda: discrete.Logit(y, x).fit(disp=False).params


@program("scikit-learn: `GaussianMixture.fit`, 10,000 rows")
def gaussian_mixture(rng: Rng) -> Program:
    mixture = import_module("sklearn.mixture")
    x = rng.normal(4 * rng.integers(4, size=(10_000, 1)), size=(10_000, 3))
    return lambda: mixture.GaussianMixture(4, max_iter=10, tol=0, random_state=0).fit(x).means_


def compare(run: Program, seconds: float) -> tuple[float, float, float]:
    """The best time without the patch and with it, and how far the answers lie apart."""
    expected = np.asarray(run())
    with fastact.special.patch():
        difference = np.abs(run() - expected).max() / np.abs(expected).max()
    calls = Call(run), Call(run, setting=fastact.special.patch)
    # Fewer and longer turns, as for threads, suit calls that take milliseconds.
    samples = race(calls, (), seconds, threaded=True)
    return min(samples[calls[0]]), min(samples[calls[1]]), difference


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("words", nargs="*", help="only the programs whose title has one of these")
    parser.add_argument("--seconds", type=float, default=0.5, help="0.05 buys each side a turn")
    options = parser.parse_args()
    warnings.simplefilter("ignore")  # some of the fits stop early on purpose
    logging.disable(logging.WARNING)
    fastact.set_num_threads(1)  # as SciPy's functions have
    # Once glibc has freed a large block, it keeps smaller ones. Until then SciPy's temporaries
    # meet fresh pages, which makes some of these programs several times slower without the patch.
    np.empty(30 << 20, np.uint8)

    print("| Program | Without, ms | Patched, ms | Speed-up | Answers differ by |")
    print("|---|---|---|---|---|")
    agree = True
    for title, prepare in PROGRAMS.items():
        if options.words and not any(word in title for word in options.words):
            continue
        try:
            run = prepare(np.random.default_rng(0))
        except ModuleNotFoundError as error:
            print(f"left out, for lack of {error.name}: {title}", file=sys.stderr)
            continue
        plain, patched, difference = compare(run, options.seconds)
        agree &= difference < 1e-6  # some of the optimisers stop at about 1e-8
        times = f"{plain * 1e3:.1f} | {patched * 1e3:.1f} | {plain / patched:.2f}"
        print(f"| {title} | {times} | {difference:.0e} |".replace("0e+00", "0"), flush=True)
    return 0 if agree else 1


if __name__ == "__main__":
    sys.exit(main())
