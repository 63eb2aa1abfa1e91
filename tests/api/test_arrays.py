"""Types, shapes, layouts and `out`: what the public functions do with their arguments."""

import tracemalloc

import numpy as np
import pytest
from ml_dtypes import bfloat16

import fastact
from example_calls import assert_close, assert_same, each_example
from fastact.catalogue import FUNCTION
from oracle.arithmetic import compute_type


def swapped(array):
    return array.astype(array.dtype.newbyteorder())


def misaligned(array):
    result = np.zeros(array.nbytes + 1, np.uint8)[1:].view(array.dtype).reshape(array.shape)
    result[...] = array
    return result


def read_only(array):
    return np.broadcast_to(array, array.shape)


LAYOUTS = {
    "fortran": lambda array: array.copy(order="F"),
    "stepped": lambda array: np.repeat(array, 2, axis=-1)[..., ::2],
    "reversed": lambda array: np.flip(np.flip(array).copy()),
    "misaligned": misaligned,
    "swapped": swapped,
}


@each_example
def test_floats_keep_their_type(example, dtype):
    for index, result in enumerate(example(lambda array: array.astype(dtype))):
        is_loss = "logits" in example.arrays and index == 0
        assert result.dtype == (compute_type(dtype) if is_loss else dtype)


@each_example
@pytest.mark.parametrize("kind", [np.int8, np.int64, np.bool_])
def test_integers_and_booleans_become_float64(example, kind):
    names = "labels", *FUNCTION[example.name].floats_only
    kept = {name: array for name, array in example.arrays.items() if name in names}
    expected = example(lambda array: array.astype(kind).astype(np.float64), **kept)
    assert_close(example(lambda array: array.astype(kind), **kept), expected)


@each_example
def test_lists_become_float64(example):
    assert_same(example(np.ndarray.tolist), example())


@pytest.mark.parametrize(
    ("grad", "x", "expected"),
    [
        (np.float16, np.float32, np.float32),
        (np.float64, np.float32, np.float64),
        (bfloat16, np.float16, np.float32),
        (bfloat16, np.float64, np.float64),
        (np.int64, np.float32, np.float32),
        (np.float16, np.bool_, np.float16),
    ],
)
@pytest.mark.parametrize("function", [fastact.silu_backward, fastact.softmax_backward])
def test_arrays_promote(function, grad, x, expected, rng):
    grad, x = rng.normal(0, 3, (7, 3)).astype(grad), rng.normal(0, 3, (7, 3)).astype(x)
    assert_close([function(grad, x)], [function(grad.astype(expected), x.astype(expected))], 1e-6)


def test_python_scalars_and_parameters_never_promote(dtype):
    x = np.array([-1, 2], dtype)
    results = [
        fastact.relu_backward(3, x),
        fastact.relu_backward(x, 3.0),
        fastact.relu(x, bias=True),
        fastact.prelu(x, 0.5),
        fastact.reglu(3.0, x),
        fastact.leaky_relu(x, np.float64(0.5)),
        fastact.leaky_relu(x, np.array(0.5)),
    ]
    expected = [[0, 3], [-1, 2], [0, 3], [-0.5, 2], [-3, 6], [-0.5, 2], [-0.5, 2]]
    assert_same(results, np.array(expected, dtype))


@pytest.mark.parametrize("kind", [np.bool_, np.uint8, np.int64, np.float64])
@pytest.mark.parametrize("rows", [2, 20_000])
def test_only_the_logits_decide_a_losss_type(kind, rows, dtype):
    labels = np.resize(np.array([0, 1], kind), (rows, 2))
    loss, dlogits = fastact.softmax_cross_entropy(
        np.zeros((rows, 2), dtype), labels, reduction="sum"
    )
    assert_close([loss], [compute_type(dtype).type(rows * np.log(2))], 1e-6)
    assert_same([dlogits], [np.resize(np.array([0.5, -0.5], dtype), (rows, 2))])


def test_probabilities_keep_their_digits_beside_16_bit_logits():
    loss, _ = fastact.softmax_cross_entropy(np.float16([0, 1000]), np.float32([0.3, 0.7]))
    assert loss == pytest.approx(300, rel=1e-6)


@pytest.mark.parametrize("rows", [2, 20_000])
@pytest.mark.parametrize("kind", [np.uint8, np.int64])
def test_a_mask_may_be_zeros_and_ones(kind, rows):
    where = np.resize(np.array([1, 0, 1], kind), (rows, 3))
    assert_same([fastact.softmax(np.ones((rows, 3)), where=where)], [where / 2])


def test_numpy_scalars_promote_as_data():
    assert fastact.relu_backward(np.float64(1), np.ones(2, np.float32)).dtype == np.float64


@pytest.mark.parametrize(
    ("x", "kind"),
    [
        (2.0, np.float64),
        (2, np.float64),
        (np.int32(2), np.float64),
        (np.float32(2), np.float32),
        (np.array(2, np.float16), np.float16),
        (bfloat16(2), bfloat16),
    ],
)
def test_a_scalar_gives_a_numpy_scalar(x, kind):
    results = [fastact.relu(x), fastact.softmax(x), fastact.logsumexp(x), fastact.hardmax(x)]
    results += fastact.prelu_backward(1, x, 0.5)
    assert [type(result) for result in results] == [kind] * 6
    assert results == [2, 1, 2, 1, 1, 0]


def test_integers_too_wide_for_numpy_become_float64():
    assert_same([fastact.relu([-(2**70), 2**70]), fastact.relu(2**70)], [[0, 2.0**70], 2.0**70])


@pytest.mark.parametrize("kind", [np.float32, np.int32])
@pytest.mark.parametrize("shape", [(0,), (0, 4), (3, 0)])
def test_empty_arrays(shape, kind):
    x = np.zeros(shape, kind)
    for result in fastact.gelu(x), fastact.softmax(x), fastact.glu_backward(1.0, x):
        assert result.shape == shape
    np.testing.assert_array_equal(fastact.logsumexp(x), np.full(shape[:-1], -np.inf), strict=False)
    _, dweight = fastact.prelu_backward(x, x, np.ones(shape[-1]))
    np.testing.assert_array_equal(dweight, np.zeros(shape[-1]))


@pytest.mark.parametrize("convert", [np.asarray, np.ndarray.tolist])
@pytest.mark.parametrize("reduction", ["mean", "sum"])
def test_the_loss_reduces_the_rows_not_ignored(convert, reduction, dtype, rng):
    logits, labels = rng.standard_normal((3, 7, 4)).astype(dtype), rng.integers(0, 4, (3, 7))
    loss, _ = fastact.softmax_cross_entropy(
        logits, convert(labels), reduction=reduction, ignore_index=0
    )
    x = logits.astype(float)
    losses = np.log(np.exp(x).sum(-1)) - np.take_along_axis(x, labels[..., None], -1)[..., 0]
    expected = getattr(losses[labels != 0], reduction)()
    assert_close(
        [loss], [compute_type(dtype).type(expected)], 2 * np.finfo(compute_type(dtype)).eps
    )


def test_a_loss_over_no_rows_is_zero():
    loss, dlogits = fastact.softmax_cross_entropy(np.zeros((0, 3)), [])
    assert (loss, dlogits.shape) == (0, (0, 3))
    loss, dlogits = fastact.softmax_cross_entropy(np.ones((2, 3)), [-100] * 2, ignore_index=-100)
    assert loss == 0 and not dlogits.any()


@each_example
@pytest.mark.parametrize("layout", [*LAYOUTS.values(), read_only], ids=[*LAYOUTS, "read-only"])
def test_any_input_layout(example, layout):
    results = example(layout)
    assert_close(results, example())
    assert all(result.dtype.isnative for result in results)


@each_example
@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_out_layout(example, layout):
    outs, out = example.out(lambda shape: LAYOUTS[layout](np.full(shape, np.nan)))
    results = example.written(example(out=out))
    assert all(result is given for result, given in zip(results, outs, strict=True))
    assert_close(outs, example.written(example()))


@each_example
@pytest.mark.parametrize("source", [np.float64, np.float16, bfloat16])
def test_out_of_another_type_is_rounded_once(example, source, dtype):
    outs, out = example.out(lambda shape: np.zeros(shape, dtype))
    example(lambda array: array.astype(source), out=out)
    compute = np.float64 if source is np.float64 else np.float32
    unrounded = example.written(example(lambda array: array.astype(source).astype(compute)))
    tolerance = 1e-13 if (source, dtype) == (np.float64, np.float64) else 1e-6
    assert_close(outs, [result.astype(dtype) for result in unrounded], tolerance)


@each_example
@pytest.mark.parametrize("layout", [np.copy, swapped])
def test_out_may_be_any_input_of_its_shape(example, layout):
    expected = example.written(example())
    for index, result in enumerate(expected):
        for name, array in example.arrays.items():
            if array.shape == result.shape and array.dtype == result.dtype:
                shared = layout(array)
                out = tuple(shared if i == index else None for i in range(len(expected)))
                results = example(**{name: shared}, out=out if len(out) > 1 else shared)
                assert_close(example.written(results), expected)


@pytest.mark.parametrize(
    "views",
    [
        lambda a: (a[1:], a[:-1]),
        lambda a: (a[:-1], a[1:]),
        lambda a: (a[:, 1:], a[:, :-1]),
        lambda a: (a, a.T),
        lambda a: (a, a[::-1]),
        lambda a: (a[:, :30], a[:, 29:59]),
        lambda a: (np.broadcast_to(a[0], a.shape), a),
    ],
)
@pytest.mark.parametrize("function", [fastact.sigmoid, fastact.softmax])
def test_partial_overlap_acts_as_if_the_input_were_copied(function, views, rng, backend):
    x, out = views(rng.standard_normal((60, 60)))
    expected = function(x.copy())
    assert_close([function(x, out=out)], [expected])


def test_small_operands_may_lie_inside_out(rng):
    x = rng.standard_normal((40, 40))
    expected = fastact.gelu(x, bias=x[0])
    assert_same([fastact.gelu(x, bias=x[0], out=x)], [expected])
    expected = fastact.logsumexp(x)
    assert_same([fastact.logsumexp(x, out=x[-1])], [expected])


def test_gated_functions_work_in_place_on_the_halves_of_one_array(rng):
    x, grad = rng.standard_normal((9, 40)), rng.standard_normal((9, 20))
    halves = tuple(np.split(x.copy(), 2, axis=1))
    expected = fastact.swiglu_backward(grad, *halves)
    assert_same(fastact.swiglu_backward(grad, *halves, out=halves), expected)
    expected = fastact.glu(x)
    assert_same([fastact.glu(x, out=x[:, :20])], [expected])


def test_a_tuple_of_one_serves_as_out():
    out = np.empty(2)
    assert fastact.relu([-1, 1], out=(out,)) is out


def test_a_zero_dimensional_out_is_returned_as_itself():
    out = np.empty(())
    assert fastact.relu(2.0, out=out) is out
    assert out == 2


def test_memory_mapped_input(tmp_path):
    np.save(tmp_path / "x.npy", np.array([-1, 2], np.float32))
    result = fastact.relu(np.load(tmp_path / "x.npy", mmap_mode="r"))
    assert type(result) is np.ndarray
    assert result.tolist() == [0, 2]


@pytest.mark.parametrize("kind", [np.float64, np.int64])
@pytest.mark.parametrize("order", [(0, 1, 2), (2, 1, 0), (1, 2, 0), (0, 2, 1)])
@pytest.mark.parametrize("step", [1, 2, -1])
def test_results_keep_the_memory_order_as_ufuncs_do(kind, order, step):
    x = np.ones((4, 6, 8), kind).transpose(order)[::step]
    c_ordered = np.ones(x.shape)
    for result in fastact.relu(x), fastact.softmax(x), fastact.relu(x, bias=c_ordered[0, 0]):
        assert result.strides == np.exp(x).strides
    assert fastact.relu_backward(c_ordered, x).strides == np.add(c_ordered, x).strides
    assert fastact.glu(x).strides == np.exp(x[..., : x.shape[-1] // 2]).strides


def test_grad_and_x_broadcast_together(rng):
    grad, x = rng.standard_normal((3, 1)), rng.standard_normal(4)
    assert_same([fastact.relu_backward(grad, x)], [np.where(x > 0, grad, 0)])


@pytest.mark.parametrize(
    ("shape", "axis", "spread"),
    [
        ((3,), 1, (1, 3, 1)),
        ((4,), -1, (1, 1, 4)),
        ((3, 1), None, (1, 3, 1)),
        ((1,), None, (1, 1, 1)),
    ],
)
@pytest.mark.parametrize("convert", [np.asarray, np.ndarray.tolist])
def test_prelu_places_its_weight(shape, axis, spread, convert, rng):
    grad, x = rng.standard_normal((2, 2, 3, 4))
    weight = rng.standard_normal(shape)
    slope = np.where(x > 0, 1, weight.reshape(spread))
    summed = tuple(axis for axis in range(3) if spread[axis] == 1)
    dweight = (grad * np.minimum(x, 0)).sum(summed).reshape(shape)
    assert_same([fastact.prelu(x, convert(weight), axis=axis)], [slope * x])
    assert_close(
        fastact.prelu_backward(grad, x, convert(weight), axis=axis), [slope * grad, dweight]
    )


@pytest.mark.parametrize("axis", [0, -2, (0, 2), [2, 1], None, (), np.int8(1)])
@pytest.mark.parametrize("keepdims", [False, True])
def test_rows_span_any_axes(axis, keepdims, rng):
    x = rng.standard_normal((2, 3, 4))
    numpy_axis = tuple(axis) if isinstance(axis, list) else axis
    softmax = np.exp(x) / np.exp(x).sum(numpy_axis, keepdims=True)
    total = np.log(np.exp(x).sum(numpy_axis, keepdims=keepdims))
    assert_close([fastact.softmax(x, axis)], [softmax])
    assert_close([fastact.logsumexp(x, axis, keepdims=keepdims)], [total])
    dx = softmax * np.log(np.exp(x).sum(numpy_axis, keepdims=True))
    assert_close([fastact.logsumexp_backward(total, x, axis, keepdims=keepdims)], [dx])


@pytest.mark.parametrize(
    ("approximate", "expected"),
    [("none", "gelu"), (False, "gelu"), ("tanh", "gelu_tanh"), (True, "gelu_tanh")],
)
def test_approximate_selects_the_kernel(approximate, expected):
    x = np.linspace(-3, 3, 7)
    y, dx = getattr(fastact, expected)(x), getattr(fastact, f"{expected}_backward")(1.0, x)
    assert_same([fastact.gelu(x, approximate), fastact.gelu_backward(1.0, x, approximate)], [y, dx])
    assert_close([fastact.geglu(x, 1.0, approximate)], [y])
    assert_close(fastact.geglu_backward(1.0, x, 1.0, approximate), [dx, y])


def test_conversions_raise_no_floating_point_warning():
    huge, half = np.array([1e300, 1e-300]), np.zeros(2, np.float16)
    with np.errstate(all="raise"):
        assert fastact.relu(huge, out=half).tolist() == [np.inf, 0]
        assert fastact.log_softmax(huge, out=half).tolist() == [0, -np.inf]
        assert fastact.relu(np.ones(1, np.float16), bias=1e300) == np.inf
        assert fastact.relu_backward(np.array([10**6]), np.ones(1, np.float16)) == np.inf
        logits = np.array([[3e38, 0]] * 2, np.float32)
        assert fastact.softmax_cross_entropy(logits, [1, 1], reduction="sum")[0] == np.inf
        assert fastact.softmax_cross_entropy(logits[0], np.array([1, 1e-300]))[0] == 0


@pytest.mark.parametrize(
    "call",
    [
        lambda a: fastact.gelu(a.x, out=a.out, bias=a.x[0]),
        lambda a: fastact.gelu(a.swapped, out=a.swapped),
        lambda a: fastact.gelu(a.x, out=a.half),
        lambda a: fastact.relu_backward(a.half, a.x, out=a.x),
        lambda a: fastact.swiglu(a.x[:, ::2], a.x[:, 1::2], out=a.x[:, ::2]),
        lambda a: fastact.glu_backward(a.half[:, :500], a.x, out=a.x),
        lambda a: fastact.softmax(a.swapped, None, out=a.swapped),
        lambda a: fastact.softmax(a.x, 0, out=a.half),
        lambda a: fastact.softmax_backward(a.half, a.x, None, out=a.out),
        lambda a: fastact.softmax_backward(a.half, a.x, out=a.x),
        lambda a: fastact.logsumexp(a.swapped),
        lambda a: fastact.prelu_backward(a.x, a.x, np.ones(1), out=(a.out, None)),
        lambda a: fastact.softmax_cross_entropy(a.x, np.zeros(1000, np.int32), out=a.x),
    ],
)
def test_no_array_sized_temporary(call):
    class Arrays:
        x, out = np.ones((2, 1000, 1000), np.float32)
        half, swapped = x.astype(np.float16), swapped(x)

    call(Arrays)  # Numba allocates as it compiles
    tracemalloc.start()
    try:
        call(Arrays)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < Arrays.x.nbytes / 4
