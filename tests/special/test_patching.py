"""Under `patch()` SciPy and NumPy run on fastact's kernels, and code that was right stays right."""

import inspect
import pickle
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from itertools import product

import numpy as np
import pytest
from fresh import run_fresh

import fastact
from fastact import dispatch, special

scipy_special = pytest.importorskip("scipy.special")
compiled = pytest.mark.skipif(not dispatch.COMPILED, reason="only compiled loops can be swapped in")

ROWS, UFUNCS = ("logsumexp", "softmax", "log_softmax"), ("expit", "log_expit", "logit")
HELD = {name: getattr(scipy_special, name) for name in ROWS + UFUNCS}  # as by an earlier import
inf, nan = np.inf, np.nan


def is_patched():
    """Told by the last bits, in which the two differ."""
    x = np.linspace(0, 9, 200)
    return np.array_equal(HELD["softmax"](x), special.softmax(x))


def outcome(call):
    """The result or the error, and the warnings."""
    with warnings.catch_warnings(record=True) as heard:
        warnings.simplefilter("always")
        try:
            result = call()
        except Exception as error:
            result = repr(error)
    return result, sorted(str(warning.message) for warning in heard)


def assert_unchanged(call, tolerance=0.0):
    expected, expected_warnings = outcome(call)
    with special.patch():
        got, got_warnings = outcome(call)
    if sys.platform == "win32":  # SciPy's loops there raise no flag for some of the witnesses
        expected_warnings = [w for w in expected_warnings if w in got_warnings or "scipy" not in w]
    assert type(got) is type(expected) and got_warnings == expected_warnings
    if isinstance(expected, str):
        assert got == expected
    else:
        np.testing.assert_allclose(got, expected, tolerance, tolerance, strict=True)


def test_importing_fastact_does_not_patch():
    assert not is_patched()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", [*ROWS, *(pytest.param(n, marks=compiled) for n in UFUNCS)])
def test_a_function_stays_the_object_that_it_was_and_follows_both_ways(name, dtype, rng):
    function, x = HELD[name], rng.random((300, 7)).astype(dtype)
    axis = {"axis": 1} if name in ROWS else {}
    theirs, ours = function(x, **axis), getattr(special, name)(x, **axis)
    assert not np.array_equal(theirs, ours)
    stored, signature = pickle.dumps(function), name in ROWS and inspect.signature(function)
    with special.patch() as handle:
        assert f"scipy.special.{name}" in handle.names
        assert getattr(scipy_special, name) is function is pickle.loads(stored)
        assert pickle.dumps(function) == stored
        assert not signature or inspect.signature(function) == signature
        np.testing.assert_array_equal(function(x, **axis), ours, strict=True)
    np.testing.assert_array_equal(function(x, **axis), theirs, strict=True)


def test_the_patch_lasts_until_the_last_handle_is_undone():
    first, second = special.patch(), special.patch()
    first.undo()
    first.undo()
    assert is_patched()
    with pytest.raises(KeyError), special.patch():
        raise KeyError
    assert is_patched()
    second.undo()
    assert not is_patched()


def test_a_module_imported_meanwhile_works_after_undo(tmp_path, monkeypatch):
    (tmp_path / "late_importer.py").write_text("from scipy.special import softmax, expit")
    monkeypatch.syspath_prepend(tmp_path)
    with special.patch():
        module = import_module("late_importer")
        assert module.softmax([1, 1]).tolist() == [0.5, 0.5]
    assert module.softmax is HELD["softmax"] and not is_patched()
    assert module.softmax([1, 1]).tolist() == [module.expit(0)] * 2


def test_a_function_with_other_parameters_is_left_alone(monkeypatch):
    monkeypatch.setattr(HELD["softmax"], "__defaults__", (-1,))
    with special.patch() as handle:
        assert "scipy.special.softmax" not in handle.names and not is_patched()


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
@pytest.mark.parametrize("name", ROWS)
def test_rows_that_are_not_ordinary_get_scipys_answer(name):
    x = np.array([[0.5, 1.0], [2.0, -1.0]])
    inputs = [x + 1j, x.astype("g"), x.astype("e"), x > 0, np.uint8([[1, 2]]), np.empty((2, 0))]
    inputs += [np.matrix(x), np.ma.array(x, mask=x > 1), x.astype(object), [["text"]], None]
    for value, axis in product(inputs, (None, 1)):
        assert_unchanged(lambda: HELD[name](value, axis))  # noqa: B023
    for axis in 2, (0, 0), "rows", 0.5:
        assert_unchanged(lambda: HELD[name](x, axis))  # noqa: B023
    for row in [-inf, -inf], [inf, 1], [inf, inf], [nan, 1], [-inf, 1]:
        assert_unchanged(lambda: HELD[name]([row, [0, 1]], 1), 1e-15)  # noqa: B023


@pytest.mark.parametrize(("dtype", "deepest"), [(np.float32, 110), (np.float64, 750)])
def test_a_subnormal_probability_is_kept(dtype, deepest):
    x = np.stack([np.zeros(deepest + 1), np.r_[-np.arange(deepest), -inf]], 1).astype(dtype)
    expected, info = HELD["softmax"](x, 1), np.finfo(dtype)
    with special.patch():
        for got in HELD["softmax"](x, 1), np.array([HELD["softmax"](row) for row in x]):
            np.testing.assert_allclose(got, expected, 9 * info.eps, 2 * info.smallest_subnormal)


def test_weights_give_scipys_type():
    for a, b in product(("f4", "f8", "i8"), (2, 2.0, [1, 2], np.float32([1, 2]), [1j, 2], [True])):
        assert_unchanged(lambda: HELD["logsumexp"](np.array([1, 2], a), b=b), 1e-6)  # noqa: B023


def test_weights_that_make_no_finite_sum_get_scipys_answer():
    for a, b in ([-1000.0], [-1]), ([-1000.0], [inf]), ([inf, 1000], [1, -1]), ([inf], [0]):
        for signed in False, True:
            assert_unchanged(lambda: HELD["logsumexp"](a, None, b, False, signed))  # noqa: B023


def test_fastacts_own_functions_still_reach_scipys():
    x = np.array([1j, 2])
    for name in ROWS:
        expected = HELD[name](x)
        with special.patch():
            np.testing.assert_array_equal(getattr(special, name)(x), expected, strict=True)


@compiled
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_logaddexp_follows_in_any_layout(dtype, rng):
    a, b = rng.normal(0, 3, (2, 40, 50)).astype(dtype)
    theirs = np.logaddexp(a, b)
    with special.patch():
        for x, y in (a, b), (a.T, b.T), (a[:, ::2], b[0, ::-2]), (a, 0.5), (a[0, 0], b[0, 0]):
            np.testing.assert_array_equal(np.logaddexp(x, y), fastact.logaddexp(x, y), strict=True)
        assert not np.array_equal(np.logaddexp(a, b), theirs)
    np.testing.assert_array_equal(np.logaddexp(a, b), theirs)


@compiled
@pytest.mark.parametrize("dtype", "efdg")
def test_a_ufuncs_methods_and_keywords(dtype, rng):
    x, index = rng.normal(0, 3, (6, 40)).astype(dtype), rng.integers(6, size=50)
    is_patched = x.dtype in (np.float32, np.float64)  # as is a long double that is no wider
    tolerance = 16 * float(np.finfo(dtype).eps) if is_patched else 0

    def changed(change):
        copy = x.copy()
        change(copy)
        return copy

    for call in (
        lambda: np.logaddexp.reduce(x, axis=0),
        lambda: np.logaddexp.reduce(x, axis=None, where=x > 0, initial=-inf),
        lambda: np.logaddexp.reduce(x[:0]),
        lambda: np.logaddexp.accumulate(x, axis=0),
        lambda: np.logaddexp.reduceat(x[0], [0, 7, 8, 30]),
        lambda: np.logaddexp.outer(x[0], x[1]),
        lambda: changed(lambda y: np.logaddexp.at(y, index, 1.0)),
        lambda: changed(lambda y: HELD["expit"].at(y, index)),
        lambda: changed(lambda y: np.logaddexp(y, 1, out=y, where=x > 0)),
        lambda: changed(lambda y: np.logaddexp(y[0, 1:], y[0, :-1], out=y[0, :-1])),
        lambda: changed(lambda y: np.logaddexp(y[0, :-1], y[0, 1:], out=y[0, 1:])),
        lambda: changed(lambda y: HELD["log_expit"](y[0, 1:], out=y[0, :-1])),
    ):
        assert_unchanged(call, tolerance or (1e-6 if dtype == "e" else 0))
    assert_unchanged(lambda: np.logaddexp.reduce(x[0]))
    assert_unchanged(lambda: np.logaddexp.accumulate(x[0]))
    assert_unchanged(lambda: changed(lambda y: np.logaddexp.at(y[0], index, 1.0)))


@compiled
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_errstate_hears_what_it_heard(dtype, rng):
    largest = float(np.finfo(dtype).max)
    values = [-inf, -largest, -800, -720, -95, -85, -1, 0, 1e-30, 0.5, 1, 85, 95, 705, 720, largest]
    values = np.array([*values, inf, nan], dtype)
    tolerance = 8 * float(np.finfo(dtype).eps)

    def check(function, *operands):
        def call():
            copies = [np.array(operand) for operand in operands]
            with np.errstate(all="warn"), scipy_special.errstate(all="warn"):
                return function(*copies, out=copies[0])

        assert_unchanged(call, tolerance)

    for a, b in product(values, values):
        check(np.logaddexp, dtype([0.5, a]), dtype([0.25, b]))
    for _ in range(300):
        check(np.logaddexp, *rng.choice(values, (2, 5)))
    for name in UFUNCS:
        for value in values:
            check(HELD[name], dtype([0.5, value]))
        for _ in range(100):
            check(HELD[name], rng.choice(values, 5))


@compiled
def test_errstate_raises_what_it_raised():
    zeros = np.zeros(30_000)
    wide, narrow = np.r_[1e300, zeros], np.r_[-800, zeros].astype(np.float16)
    with np.errstate(all="raise"), scipy_special.errstate(all="raise"):
        assert_unchanged(lambda: np.logaddexp(-inf, [-inf, inf, 0]))
        with special.patch():
            with pytest.raises(FloatingPointError, match="underflow"):
                np.logaddexp(narrow, 0, dtype="d")  # in the first of several blocks
            with pytest.raises(FloatingPointError, match="overflow"):
                np.logaddexp(wide, 0, dtype="f")  # in the cast before the loop
            with pytest.raises(scipy_special.SpecialFunctionError, match="logit"):
                HELD["logit"](zeros + 1)


def test_numba_still_knows_logaddexp():
    numba = pytest.importorskip("numba")
    earlier = numba.njit(lambda a, b: np.logaddexp(a, b))
    expected = earlier(1.0, 2.0)
    with special.patch():
        assert (
            earlier(1.0, 2.0) == numba.njit(lambda a, b: np.logaddexp(a, b))(1.0, 2.0) == expected
        )


def test_threads_may_call_while_it_is_switched(rng):
    x, stop = rng.random((50, 100)), threading.Event()
    calls = [lambda name=name: HELD[name](x) for name in HELD] + [lambda: np.logaddexp(x, 1)]
    calls += [lambda: HELD["logsumexp"](x + 1j)]
    answers = [call() for call in calls]
    rounds = threading.Semaphore(0)

    def keep_calling():
        try:
            while not stop.is_set():
                for call, answer in zip(calls, answers, strict=True):
                    np.testing.assert_allclose(call(), answer, 1e-12)
                rounds.release()
        finally:
            stop.set()

    def keep_switching():
        while not stop.is_set():
            with special.patch():
                stop.wait(1e-4)
            stop.wait(1e-4)

    with ThreadPoolExecutor(4) as pool:
        futures = [pool.submit(job) for job in (keep_calling, keep_switching) * 2]
        for _ in range(100):
            while not stop.is_set() and not rounds.acquire(timeout=0.1):
                pass
        stop.set()
    for future in futures:
        future.result()
    assert not is_patched()


@pytest.mark.parametrize("library", ["torch", "jax.numpy"])
def test_other_arrays_stay_with_their_library_under_the_array_api(library):
    pytest.importorskip(library)
    script = f"""
        import numpy as np, scipy.special, fastact, {library} as xp
        x = xp.asarray([[0.25, 0.5], [0.125, 0.75]])
        for name in {ROWS + UFUNCS}:
            expected = getattr(scipy.special, name)(x)
            with fastact.special.patch() as handle:
                assert len(handle.names) == (7 if fastact.dispatch.COMPILED else 3)
                for module in scipy.special, fastact.special:
                    got = getattr(module, name)(x)
                    assert type(got) is type(expected) and np.allclose(got, expected), name
        with fastact.special.patch():
            row = np.linspace(0, 9, 200)
            assert np.array_equal(scipy.special.softmax(row), fastact.special.softmax(row))
            if xp.__name__ == "torch":
                scipy.special.expit(x.requires_grad_()).sum().backward()
                assert np.allclose(x.grad, fastact.sigmoid_backward(1.0, x.detach()))
            else:
                import jax
                assert np.allclose(jax.jit(scipy.special.softmax)(x), fastact.special.softmax(x))
    """
    run_fresh(script, SCIPY_ARRAY_API="1")


def test_scipy_stats_gives_the_same_answers(rng):
    stats, x = pytest.importorskip("scipy.stats"), rng.gamma(2, size=200)
    assert_unchanged(lambda: stats.boxcox(x)[0], 1e-6)
    assert_unchanged(lambda: stats.logistic.fit(x), 1e-9)
    assert_unchanged(lambda: stats.truncnorm.logcdf(x + 1, 1, 40), 1e-12)  # through complex numbers
    assert_unchanged(lambda: stats.hypergeom.logsf([3, 9], 50, 20, 12), 1e-12)


@compiled
def test_scipys_own_tests_pass(tmp_path):
    pytest.importorskip("scipy.special.tests")
    (tmp_path / "pytest.ini").write_text("[pytest]")
    run_fresh(f"""
        import os, sys, fastact, pytest
        os.chdir({str(tmp_path)!r})
        fastact.special.patch()
        modules = ["special.tests.test_logit", "special.tests.test_logsumexp"]
        modules += ["special.tests.test_basic", "stats.tests.test_distributions"]
        chosen = "test_logit or test_logsumexp or Softplus or TestLogistic or TestTruncnorm"
        sys.stdout = sys.stderr
        arguments = ["-q", "-m", "not slow and not xslow", "-k", chosen, "--pyargs"]
        sys.exit(pytest.main([*arguments, *(f"scipy.{{module}}" for module in modules)]))
    """)
