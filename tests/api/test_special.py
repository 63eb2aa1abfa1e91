"""fastact.special gives what scipy.special does: the same values, shapes and types."""

import inspect
import pickle
import subprocess
import sys

import numpy as np
import pytest

from fastact import special

scipy_special = pytest.importorskip("scipy.special")
pytestmark = pytest.mark.usefixtures("backend")

UFUNCS, ROWS = ("expit", "log_expit", "logit", "softplus"), ("softmax", "log_softmax", "logsumexp")
inf, nan = np.inf, np.nan


def agree(name, *arguments, **keywords):
    with np.errstate(all="ignore"):
        theirs = getattr(scipy_special, name)(*arguments, **keywords)
    ours = getattr(special, name)(*arguments, **keywords)
    pairs = zip(ours, theirs, strict=True) if isinstance(theirs, tuple) else [(ours, theirs)]
    for got, expected in pairs:
        assert type(got) is type(expected), (name, arguments, keywords)
        got, expected = np.asarray(got), np.asarray(expected)
        tolerance = 200 * np.finfo(expected.dtype).eps if expected.itemsize > 2 else 2e-2
        np.testing.assert_allclose(got, expected, tolerance, tolerance, strict=True)


def test_the_names():
    assert sorted(special.__all__) == sorted(UFUNCS + ROWS)


@pytest.mark.parametrize("name", ["softplus", *ROWS])
def test_signatures(name):
    def described(module):
        parameters = inspect.signature(getattr(module, name)).parameters.values()
        return [(p.name, p.kind, p.default) for p in parameters]

    assert described(special) == described(scipy_special)


@pytest.mark.parametrize("name", UFUNCS + ROWS)
def test_any_real_input(name, rng):
    x = rng.uniform(-1, 2, (3, 5))
    inputs = [
        0.3,
        1,
        np.float32(0.3),
        np.array(0.3),
        [0.1, 0.7],
        [[1, 0]],
        (0.5,),
        x.T,
        x.view(np.matrix),
    ]
    inputs += [(x + 1).astype(dtype) for dtype in ("f2", "f4", ">f8", "i1", "i2", "i4", "i8")]
    for value in inputs:
        if name in UFUNCS or not isinstance(value, np.matrix):
            agree(name, value)


@pytest.mark.parametrize("name", UFUNCS)
def test_a_ufuncs_special_values_and_keywords(name, rng):
    agree(name, [-inf, -800, -0.0, 0, 1, 800, inf, nan])
    agree(name, np.empty((0, 3)))
    x, where = rng.random((2, 4)), np.array([True, False, True, True])
    agree(name, x, dtype=np.float32)
    for given, keywords in (x, {}), (x[0], {}), (x, {"where": where}):
        out = np.full((2, 4), 7.0)
        expected = np.where(keywords.get("where", True), getattr(scipy_special, name)(given), out)
        assert getattr(special, name)(given, out=out, **keywords) is out
        np.testing.assert_allclose(out, expected)


@pytest.mark.parametrize("name", UFUNCS + ROWS)
def test_a_frame_gives_what_it_gives_in_scipy(name, rng):
    agree(name, pytest.importorskip("pandas").DataFrame(rng.random((3, 4))))


@pytest.mark.parametrize("name", ROWS)
@pytest.mark.parametrize("axis", [None, 0, -1, (0, 2), (2, 1, 0)])
def test_axes(name, axis, rng):
    x = rng.normal(0, 3, (3, 4, 5))
    x[0, 0, 0] = -inf
    agree(name, x, axis)


def test_logsumexp_on_random_arguments(rng):
    def values(shape, specials):
        array = rng.normal(0, 3, shape)
        return np.where(rng.random(shape) < 0.1, rng.choice(specials, shape), array)

    for _ in range(300):
        shape = tuple(rng.integers(1, 4, rng.integers(1, 4)))
        a = values(shape[rng.integers(2) :], [-inf, inf, 1000.0])
        b = [None, 2.0, -1, values(shape, [0.0]), rng.integers(-1, 3, shape).tolist()][
            rng.integers(5)
        ]
        ndim = max(a.ndim, np.ndim(b))
        axes = [None, -1, tuple(range(0, ndim, 2))] if ndim else [None]
        if np.any((np.asarray(b, float) <= 0) & (a > 100)) and np.any(a == inf):
            continue  # beside an infinity, SciPy takes exp(1000) for another, and gives NaN
        keepdims, return_sign = (bool(flag) for flag in rng.integers(2, size=2))
        agree("logsumexp", a, axes[rng.integers(len(axes))], b, keepdims, return_sign)


@pytest.mark.parametrize("options", [{}, {"keepdims": True}, {"return_sign": True}])
def test_logsumexp_at_the_edges(options):
    for a in [], [-inf, -inf], [inf, inf], [nan, 1], 2.0:
        agree("logsumexp", a, **options)
    agree("logsumexp", np.empty((3, 0)), 1, **options)
    agree("logsumexp", [1.0, 1.0], b=[1, -1], **options)
    agree("logsumexp", [nan, 1.0], b=[0, 1], **options)
    for b in 2, np.float64(2), np.int8([1, 2]), [1, 2]:
        agree("logsumexp", np.float32([1, 2]), b=b, **options)


@pytest.mark.parametrize("name", UFUNCS + ROWS)
def test_complex_input_is_refused(name):
    with pytest.raises(TypeError, match="not complex128"):
        getattr(special, name)([1j])


def test_scipy_is_not_imported():
    script = "import sys, fastact.special as s; s.logsumexp([1]); assert 'scipy' not in sys.modules"
    subprocess.run([sys.executable, "-P", "-c", script], check=True)


@pytest.mark.parametrize("name", ["expit", "log_expit", "logit"])
@pytest.mark.parametrize("with_out", [False, True])
def test_float16_is_widened_however_its_type_was_made(name, with_out):
    x = np.float16([0.25, 0.9995])
    expected = getattr(special, name)(x.astype(np.float64))
    tagged = np.dtype(np.float16, metadata={"unit": "nat"})
    for other in pickle.loads(pickle.dumps(x)), x.astype(">f2"), x.astype(tagged):
        result = getattr(special, name)(other, out=np.empty(2) if with_out else None)
        np.testing.assert_array_equal(result, expected, strict=True)
