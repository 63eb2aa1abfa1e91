"""The options of the Numba code that calls fastact change no result and no check."""

import os
import platform
import re
import subprocess
import sys
from importlib import metadata

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastact
from oracle import losses as oracle_losses
from oracle import rows as oracle_rows
from oracle.arithmetic import LONG_DOUBLE_IS_WIDER
from oracle.cases import CASES, Case
from oracle.samples import inputs_for, special_values

numba = pytest.importorskip("numba")
pytestmark = pytest.mark.usefixtures("njit_extension")

REALS = [np.float32, np.float64] if LONG_DOUBLE_IS_WIDER else [np.float32]
SIGMOID, GELU = Case.default("sigmoid"), Case.default("gelu")
# One for each building block: exp, expm1, log1p, log and erf.
USUAL = {"sigmoid", "elu", "softplus_backward", "log1mexp", "logit", "gelu"}
VECTOR_ARITHMETIC = re.compile(r"= fadd <\d+ x (float|double)>")

fast = numba.njit(fastmath=True)


def in_a_loop(case):
    """A user's loop over the case, not yet compiled."""
    arguments = ", ".join(["1.0"] * (case.part != "value") + ["x[i]", *map(repr, case.parameters)])
    source = f"""def loop(x, y):
        for i in range(x.size):
            y[i] = fastact.{case.kernel}({arguments})"""
    names = {"fastact": fastact}
    exec(source, names)
    return names["loop"]


def check_loop(case, compiled, real, rng):
    x = inputs_for(case, real, 3000, rng)
    compiled(x, y := np.empty_like(x))
    case.check(x, y)


@pytest.mark.parametrize(
    "case",
    [pytest.param(c, marks=() if c.kernel in USUAL else pytest.mark.thorough) for c in CASES],
    ids=str,
)
def test_scalars_keep_their_bounds(case, rng):
    compiled = fast(in_a_loop(case))
    for real in REALS:
        check_loop(case, compiled, real, rng)


def test_arrays_keep_their_bounds(rng):
    x = inputs_for(GELU, np.float32, 3000, rng)
    rows = rng.normal(0, 9, (6, 70)).astype(np.float32)
    rows[1, ::2], rows[2], rows[3, 5], rows[4, 7] = -np.inf, -np.inf, np.inf, np.nan

    @fast
    def on_arrays(x, rows):
        return fastact.gelu(x), fastact.softmax(rows), fastact.logsumexp(rows[0])

    gelu, softmax, lone = on_arrays(x, rows)
    GELU.check(x, gelu)
    oracle_rows.softmax(rows).check(softmax)
    oracle_rows.logsumexp(rows[0]).check(np.float32([lone]))


@pytest.mark.thorough
@pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="others always fuse")
def test_the_same_without_fused_multiplication(tmp_path):
    tests = [__file__, "-m", "not large", "-k", "their_bounds or own_arithmetic"]
    subprocess.run(
        [sys.executable, "-P", "-m", "pytest", "-q", "-n0", "-pno:cacheprovider", *tests],
        env=os.environ | {"NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": str(tmp_path)},
        check=True,
    )


@pytest.mark.parametrize(
    "options",
    [
        {"fastmath": {"reassoc"}},
        {"fastmath": {"nnan", "ninf"}},
        {"fastmath": True, "forceinline": True, "error_model": "numpy"},
        {"fastmath": True, "boundscheck": True, "nogil": True},
    ],
    ids=["reassoc", "finite", "inlined", "checked"],
)
def test_other_options(options, rng):
    check_loop(SIGMOID, numba.njit(**options)(in_a_loop(SIGMOID)), np.float32, rng)


@pytest.mark.parametrize("inline", ["never", "always"])
def test_through_a_function_that_inherits_the_options(inline, rng):
    inner = numba.njit(inline=inline)(in_a_loop(SIGMOID))
    check_loop(SIGMOID, fast(lambda x, y: inner(x, y)), np.float32, rng)


def test_from_a_c_function(rng):
    sigmoid = numba.cfunc("f4(f4)", fastmath=True)(lambda v: fastact.sigmoid(v)).ctypes
    x = inputs_for(SIGMOID, np.float32, 300, rng)
    SIGMOID.check(x, np.float32([*map(sigmoid, x)]))


@pytest.mark.parametrize("fastmath", [False, True])
@pytest.mark.parametrize("case", [GELU, Case.default("mish", "slope")], ids=str)
def test_a_users_loop_is_vectorised(case, fastmath):
    compiled = numba.njit("void(f4[::1], f4[::1])", fastmath=fastmath)(in_a_loop(case))
    assert VECTOR_ARITHMETIC.search(compiled.inspect_llvm(compiled.signatures[0]))


def test_the_callers_own_arithmetic_stays_outside_the_formula():
    # Taken into the formula's last product, the factor would overflow, or undo an underflow.
    assert_allclose(
        fast(lambda v: fastact.tanh_shrink_backward(1.0, v) * 1e300)(-5.0), np.tanh(5) ** 2 * 1e300
    )
    assert fast(lambda v: fastact.tanh_backward(1.0, v) * 1e300)(376.0) == 0
    # LLVM takes such a sum to be finite, and would drop the formula's care for infinities.
    assert fast(lambda a, b: fastact.logaddexp(a + b, a - b))(-np.inf, 1.0) == -np.inf
    assert fast(lambda a, b: fastact.silu(a + b))(-np.inf, 1.0) == 0


@pytest.mark.thorough
def test_every_check_of_a_loss_stays():
    @numba.njit(fastmath=True, error_model="numpy")
    def loss(logits, labels, weights, temperature):
        return fastact.softmax_cross_entropy(
            logits, labels, sample_weight=weights, temperature=temperature, grad=None
        )[0]

    good = {"logits": np.float32([[0, 5, 1], [3, 0, 1]]), "labels": np.array([0.0, 1])}
    good |= {"weights": np.array([1.0, 3]), "temperature": 2.0}
    expected, _ = oracle_losses.softmax_cross_entropy(
        good["logits"], good["labels"], sample_weight=good["weights"], temperature=2
    )
    expected.check(np.float32(loss(**good)))
    for name, value, message in [
        ("labels", np.array([0.0, 7]), "a label is"),
        ("labels", np.array([0, np.nan]), "a label is"),
        ("weights", np.array([1, np.nan]), "sample_weight must"),
        ("weights", np.array([1, np.inf]), "sample_weight must"),
        ("temperature", np.nan, "temperature must"),
        ("temperature", np.inf, "temperature must"),
        ("temperature", 0.0, "temperature must"),
    ]:
        with pytest.raises(ValueError, match=message):
            loss(**good | {name: value})


def test_no_instruction_of_fastacts_is_fast():
    """Also after Numba has compiled its own helpers for a caller with `fastmath`."""
    fast(lambda w: (w.max(), np.where(w > 0, np.floor(w), np.abs(w)), w.ravel().sum()))(np.ones(2))
    loss = fast(lambda z, t, w: fastact.sigmoid_cross_entropy(z, t, sample_weight=w, grad=None))
    loss(np.zeros(2, np.float32), np.ones(2), np.ones(2))
    code = loss.inspect_llvm(loss.signatures[0])
    assert "fcmp" in code
    assert not re.findall(r"= (?:tail )?\w+ fast .*", code)


def test_what_is_built_while_a_fast_function_compiles(tmp_path):
    """Numba would hand that function's options on, and the disk cache would keep the result."""
    program = """if True:
        import fastact, numba, numpy as np
        def stub(v): ...
        @numba.extending.overload(stub)
        def choose(v):
            sigmoid = fastact.jit.ufunc("sigmoid")
            return lambda v: sigmoid(v)
        fast = numba.njit(fastmath=True)(lambda v: stub(v))
        print(fast(0.3), fastact.jit.ufunc("sigmoid")(0.3))
    """
    variables = {"NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": str(tmp_path)}
    assert_allclose(printed_numbers(program, variables), [1 / (1 + np.exp(-0.3))] * 2, 1e-15)


def printed_numbers(program, variables):
    if not any(metadata.packages_distributions().get("fastact", ())):
        pytest.skip("fastact is not installed, so Numba cannot find its entry point")
    command = [sys.executable, "-P", "-W", "error::RuntimeWarning", "-c", program]
    printed = subprocess.check_output(command, env=os.environ | variables, text=True)
    return [*map(float, printed.split())]


# Floating-point flags


@pytest.mark.parametrize("fastmath", [False, True])
@pytest.mark.parametrize("signatures", [(), (["f4(f4)"],)], ids=["lazy", "eager"])
def test_vectorize_does_not_warn(signatures, fastmath, rng):
    ufunc = numba.vectorize(*signatures, fastmath=fastmath)(lambda v: fastact.gelu(v))
    x = inputs_for(GELU, np.float32, 3000, rng)
    with np.errstate(all="raise"):
        results = ufunc(x), ufunc(x[::-1])[::-1]
    for y in results:
        GELU.check(x, y)


def test_guvectorize_does_not_warn():
    compiled_earlier = numba.njit("f4(f4[:])")(lambda row: fastact.logsumexp(row))

    @numba.guvectorize(["(f4[:], f4[:])"], "(n)->()", fastmath=True)
    def total(row, out):
        out[0] = compiled_earlier(row)

    rows = np.stack(np.broadcast_arrays(np.float32(1), special_values(np.float32)), axis=1)
    with np.errstate(all="raise"):
        totals = total(rows)
    oracle_rows.logsumexp(rows).check(totals[:, None])


def test_a_ufunc_that_does_not_call_fastact_still_warns():
    ufunc = numba.vectorize(["f8(f8)"])(lambda v: v * 1e300)
    with pytest.warns(RuntimeWarning, match="overflow"):
        ufunc(1e300)


def test_an_error_leaves_a_ufunc():
    @numba.guvectorize(["(f4[:], f4, f4[:])"], "(n),()->(n)", fastmath=True)
    def softplus(x, beta, out):
        fastact.softplus(x, beta, out=out)

    with pytest.raises(ValueError, match="beta must be"):
        softplus(np.ones(3, np.float32), np.float32(np.nan))


@pytest.mark.thorough
def test_threads_and_the_cache(tmp_path):
    """In a process of its own, since Numba's threads would make this one unsafe to fork."""
    (tmp_path / "user.py").write_text(
        """if True:
        import fastact, numba, numpy as np
        options = {"fastmath": True, "cache": True}

        @numba.vectorize(["f8(f8)"], target="parallel", **options)
        def threaded(v):
            return fastact.sigmoid(v)

        @numba.guvectorize(["(f8[:], f8[:])"], "(n)->()", **options)
        def first(x, out):
            out[0] = fastact.sigmoid(x[0])

        @numba.njit(parallel=True, **options)
        def in_prange(x):
            y = np.empty_like(x)
            for i in numba.prange(x.size):
                y[i] = fastact.sigmoid(x[i])
            return y

        x = np.array([-np.inf, -740, 0.3, np.nan, 1e300] * 9)
        with np.errstate(all="raise"):
            print(*threaded(x), *first(x[:, None]), *in_prange(x))
        """
    )
    program = f"import runpy; runpy.run_path({str(tmp_path / 'user.py')!r}, run_name='__main__')"
    variables = {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    compiled, cached = (printed_numbers(program, variables) for _ in range(2))
    assert_allclose(compiled, [0, np.exp(-740), 1 / (1 + np.exp(-0.3)), np.nan, 1] * 27, 1e-15)
    assert_array_equal(cached, compiled)


def test_a_strict_function_in_between_protects_the_formula_too():
    strict = numba.njit(fastmath=False)(lambda v: fastact.tanh_shrink_backward(1.0, v))
    assert_allclose(fast(lambda v: strict(v) * 1e300)(-5.0), np.tanh(5) ** 2 * 1e300)
