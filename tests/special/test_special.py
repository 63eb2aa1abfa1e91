"""fastact.special gives what scipy.special does: the same values, shapes and types."""

import inspect
import pickle
from itertools import product

import numpy as np
import pytest
from ml_dtypes import bfloat16

from fastact import special
from oracle.arithmetic import LONG_DOUBLE_IS_WIDER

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


def same_outcome(name, *arguments, **keywords):
    """The same kind, types, labels and values as from SciPy, or the same error."""
    try:
        with np.errstate(all="ignore"):
            theirs = getattr(scipy_special, name)(*arguments, **keywords)
    except Exception as error:
        with pytest.raises(type(error)):
            getattr(special, name)(*arguments, **keywords)
        return
    with np.errstate(all="ignore"):
        ours = getattr(special, name)(*arguments, **keywords)
    assert type(ours) is type(theirs)
    for attribute in "dtype", "dtypes", "shape", "name", "dims", "coords", "axes", "_mask":
        assert str(getattr(ours, attribute, None)) == str(getattr(theirs, attribute, None))
    if hasattr(theirs, "to_dataarray"):
        ours, theirs = ours.to_dataarray(), theirs.to_dataarray()
    if hasattr(theirs, "fillna"):
        ours, theirs = ours.fillna(0), theirs.fillna(0)
    tolerance = 2e-2 if getattr(theirs, "dtype", None) == np.float16 else 1e-5
    got, expected = (np.ma.filled(side, 0) for side in (ours, theirs))
    np.testing.assert_allclose(got.astype(complex), expected.astype(complex), tolerance)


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
    inputs += [(x + 1).astype(dtype) for dtype in ("f4", ">f8", "i4", "i8")]
    # Some versions of SciPy do not widen a narrow type as far as 1.17 and fastact do.
    if name in ("softplus", *ROWS) or getattr(scipy_special, name).types[0] == "d->d":
        for dtype in "f2", "i1", "i2":
            inputs += [(x + 1).astype(dtype), np.ones(2000, dtype), np.dtype(dtype).type(1)]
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
def test_bfloat16_keeps_its_type(name):
    assert getattr(special, name)(np.full(2, 0.5, bfloat16)).dtype == bfloat16


@pytest.mark.parametrize("name", UFUNCS + ROWS)
def test_pandas_gives_what_it_gives_in_scipy(name, rng):
    pd = pytest.importorskip("pandas")
    frame = pd.DataFrame(rng.random((3, 2)), index=list("pqr"), columns=list("ab"))
    series = [frame["a"].astype(dtype) for dtype in ("f8", "f4", "f2", "Float64", "Float32", "O")]
    series += [pd.Series([0, 1], dtype=dtype) for dtype in ("i8", "i1", "Int64")]
    frames = [frame, frame.astype("f4"), frame.astype({"a": "f4"}), frame.astype("Float64")]
    for value in *series, *frames, pd.Series([0.5, None], dtype="Float64"), pd.Index([0.25, 0.5]):
        same_outcome(name, value)


@pytest.mark.parametrize("name", UFUNCS + ROWS)
def test_xarray_gives_what_it_gives_in_scipy(name, rng):
    xr = pytest.importorskip("xarray")
    array = xr.DataArray(rng.random((3, 2)), {"row": [5, 6, 7]}, ("row", "column"), "p")
    for value in array, array.astype("f4"), array.astype("f2"), array.variable, array[0, 0]:
        same_outcome(name, value)
    same_outcome(name, xr.Dataset({"p": array, "q": array.astype("f4")}))
    if name in ROWS:
        same_outcome(name, array, axis=1)


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
@pytest.mark.parametrize("name", UFUNCS + ROWS)
def test_subclasses_give_what_they_give_in_scipy(name, rng):
    x = rng.random((3, 2))
    for value in np.matrix(x), np.matrix(x, "f4"), np.matrix(x, "f2"), np.ma.array(x, mask=x > 0.6):
        same_outcome(name, value)
        if name in ROWS:
            same_outcome(name, value, axis=1)


def test_a_lazy_result_can_be_sent_to_a_worker(rng):
    pytest.importorskip("dask")
    array = pytest.importorskip("xarray").DataArray(rng.random(4))
    for name, given in product(UFUNCS, (array, array.astype("f2"))):
        lazy = getattr(special, name)(given.chunk(2))
        sent = pickle.loads(pytest.importorskip("cloudpickle").dumps(lazy))
        np.testing.assert_allclose(sent.compute(), getattr(scipy_special, name)(given), 2e-3)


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
def test_what_fastact_does_not_compute_goes_to_scipy(name):
    x = np.array([[0.25, 0.5], [0.125, 0.75]])
    for value in x + 1j, x.astype("c8"), x.astype("g"), x.astype(object), [1j, 2], 1j, x[0, 0] * 1j:
        same_outcome(name, value)
    same_outcome(name, np.longdouble(0.25))
    same_outcome(name, ["text"])


def test_one_operand_is_enough_to_send_a_call_to_scipy():
    x = np.array([0.25, 0.5])
    for b in 1j, [1, 1j], x.astype("g"):
        same_outcome("logsumexp", x, b=b, return_sign=True)
    same_outcome("logsumexp", x.astype("c8"), b=2.0)
    for name in UFUNCS:
        same_outcome(name, x, dtype=np.longdouble)
        same_outcome(name, x, out=np.empty(2, np.longdouble))


@pytest.mark.skipif(not LONG_DOUBLE_IS_WIDER, reason="needs a type that is left to SciPy")
def test_a_program_may_put_these_in_place_of_scipys_names(monkeypatch):
    x = np.longdouble([0.25, 0.5])
    for name in UFUNCS + ROWS:
        expected = getattr(scipy_special, name)(x)
        monkeypatch.setattr(scipy_special, name, getattr(special, name))
        np.testing.assert_array_equal(getattr(scipy_special, name)(x), expected, strict=True)


@pytest.mark.parametrize("name", UFUNCS + ROWS)
def test_the_functions_pickle_by_reference(name):
    assert pickle.loads(pickle.dumps(getattr(special, name))) is getattr(special, name)


@pytest.mark.parametrize("name", UFUNCS)
def test_every_way_in_gives_the_same_bits(name):
    function, x = getattr(special, name), np.array([0.3, 1.0])
    for dtype in np.float32, np.float64:
        expected = function(x.astype(dtype))
        assert function(dtype(0.3)) == expected[0]
        assert np.array_equal(function(x.astype(dtype), out=np.empty(2, dtype)), expected)
    assert [function(0.3), function(1)] == list(function([0.3, 1])) == list(expected)


def test_bad_arguments_are_refused():
    x = np.ones(2)
    for arguments, keywords in ((), {}), ((x, x, x), {}), ((x,), {"axis": 0}), ((), {"x": x}):
        with pytest.raises(TypeError):
            special.expit(*arguments, **keywords)
    with pytest.raises(TypeError, match="positional"):
        special.softplus(x, x)


@pytest.mark.parametrize("name", ["expit", "log_expit", "logit"])
@pytest.mark.parametrize("with_out", [False, True])
def test_float16_is_widened_however_its_type_was_made(name, with_out):
    x = np.float16([0.25, 0.9995])
    expected = getattr(special, name)(x.astype(np.float64))
    tagged = np.dtype(np.float16, metadata={"unit": "nat"})
    for other in pickle.loads(pickle.dumps(x)), x.astype(">f2"), x.astype(tagged):
        result = getattr(special, name)(other, out=np.empty(2) if with_out else None)
        np.testing.assert_array_equal(result, expected, strict=True)
