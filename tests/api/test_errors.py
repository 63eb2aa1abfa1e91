"""Bad input raises before anything is written, naming the function and the argument."""

import ml_dtypes
import numpy as np
import pytest
from numpy.exceptions import AxisError
from numpy.lib.stride_tricks import as_strided

import fastact
from example_calls import each_example
from fastact.catalogue import KERNELS, Domain

X = np.linspace(-1, 1, 12, dtype=np.float32).reshape(3, 4)
CUBE = np.ones((2, 3, 4), np.float32)
LABELS = np.array([0, 1, 3])
SUM = {"reduction": "sum"}


def assert_refused(error, name, argument, *arguments, out=None, **options):
    """Without `out`, and with one that must stay untouched."""
    function = getattr(fastact, name)
    out = np.full(X.shape, 7, np.float32) if out is None else out
    for given in None, (out, None) if name == "prelu_backward" else out:
        with pytest.raises(error, match=rf"^{name}: .*\b{argument}\b"):
            function(*arguments, **options, out=given)
    assert (out == 7).all()


@each_example
@pytest.mark.parametrize("kind", [complex, str, object, np.longdouble, "datetime64[s]"])
def test_data_that_is_not_real(example, kind):
    for name, array in example.arrays.items():
        with pytest.raises(TypeError, match=rf"^{example.name}: {name} must be"):
            example(**{name: array.astype(int).astype(kind)})


@pytest.mark.parametrize("x", [None, "1", 1j, [1, None], {1.0}, [1.0, "2"]])
def test_objects_that_are_not_numbers(x):
    assert_refused(TypeError, "relu", "x", x)


@pytest.mark.parametrize("x", [[[1, 2], [3]], 10**400])
def test_lists_and_integers_that_make_no_array(x):
    assert_refused(ValueError, "relu", "x", x)


@each_example
def test_operands_whose_shapes_do_not_fit(example):
    outs, out = example.out(lambda shape: np.full(shape, 7.0))
    for name, array in example.arrays.items():
        if name not in ("x", "y", "gate", "logits"):
            with pytest.raises(ValueError, match=rf"^{example.name}: .*\b{name}\b"):
                example(**{name: np.zeros(7, array.dtype)}, out=out)
    assert all((array == 7).all() for array in outs)


@pytest.mark.parametrize(
    ("name", "argument", "arguments", "options"),
    [
        ("relu", "bias", [X], {"bias": CUBE}),
        ("softmax", "where", [X], {"where": CUBE > 0}),
        ("softmax_backward", "grad", [CUBE, X], {}),
        ("logsumexp_backward", "grad", [X, X], {}),
        ("logsumexp_backward", "grad", [X, X], {"keepdims": True}),
        ("logsumexp_backward", "grad", [X[0], X], {"keepdims": True}),
        ("glu_backward", "grad", [X, X], {}),
        ("prelu", "weight", [X, CUBE], {}),
        ("prelu", "weight", [X, X[0]], {"axis": 0}),
        ("prelu", "weight", [X, X], {"axis": 0}),
        ("prelu", "axis", [CUBE, X[0]], {}),
        ("prelu_backward", "axis", [CUBE, CUBE, X[0]], {}),
        ("glu", "x", [X], {"axis": 0}),
        ("softmax", "causal", [X], {"axis": 0, "causal": True}),
        ("softmax", "causal", [X], {"axis": None, "causal": True}),
        ("softmax", "causal", [X[0]], {"causal": True}),
        ("gelu", "approximate", [X], {"approximate": "sigmoid"}),
        ("geglu", "approximate", [X, X], {"approximate": None}),
    ],
)
def test_arguments_that_do_not_go_together(name, argument, arguments, options):
    assert_refused(ValueError, name, argument, *arguments, **options)


OUTSIDE = {
    Domain.FINITE: [np.inf, -np.inf, 1e39, 10**400],
    Domain.POSITIVE: [np.inf, 0, -1.0, 1e-50],
    Domain.NONNEGATIVE: [np.inf, -1e-30],
    Domain.NONZERO: [-np.inf, 0.0, -1e-50],
    Domain.ANY: [],
    Domain.NOT_BELOW_PREVIOUS: [-1.5],
}


@pytest.mark.parametrize("kernel", [k for k in KERNELS if k.parameters], ids=lambda k: k.name)
def test_parameters_outside_their_domains(kernel):
    inputs = [X] * len(kernel.inputs)
    required = {p.name: 1.0 for p in kernel.parameters if p.default is None}
    for parameter in kernel.parameters:
        for value in np.nan, *OUTSIDE[parameter.domain]:
            options = {**required, parameter.name: value}
            assert_refused(ValueError, kernel.name, parameter.name, *inputs, **options)
        for value in "1", None, 1j, [1.0], X:
            options = {**required, parameter.name: value}
            assert_refused(TypeError, kernel.name, parameter.name, *inputs, **options)


def test_parameters_are_judged_in_the_compute_type():
    assert fastact.linear(np.float64(1), 1e39) == 1e39
    assert fastact.linear(np.float16(2**-10), 2**20) == 2**10
    assert fastact.hard_tanh(np.float32(3), -np.inf, 1e39) == 3
    assert fastact.threshold(0.0, 1, -np.inf) == -np.inf


def test_weight_bias_and_grad_are_data():
    assert np.isnan(fastact.prelu(-1.0, np.nan))
    assert fastact.relu(1.0, bias=np.inf) == fastact.relu_backward(np.inf, 1.0) == np.inf


@pytest.mark.parametrize("argument", ["scale", "temperature"])
@pytest.mark.parametrize("value", [-1.0, np.inf, np.nan, 1e39])
def test_scale_and_temperature(argument, value):
    assert_refused(ValueError, "softmax", argument, X, **{argument: value})


@pytest.mark.parametrize("scale", [0, 1e-50])
def test_a_scale_of_zero(scale):
    assert_refused(ValueError, "softmax", "scale", X, scale=scale)


@pytest.mark.parametrize(("scale", "temperature"), [(1e30, 1e-30), (1e-30, 1e30), (-1, -1)])
def test_scale_over_temperature(scale, temperature):
    assert_refused(ValueError, "softmax", "scale", X, scale=scale, temperature=temperature)


@pytest.mark.parametrize("name", ["softmax", "logsumexp", "sparsemax", "hardmax", "glu"])
def test_bad_axes(name):
    for axis in 2, -3, 2**70:
        assert_refused(AxisError, name, "axis", X, axis)
    for axis in 1.0, "1", True, np.array([1]):
        assert_refused(TypeError, name, "axis", X, axis)


def test_several_axes():
    assert_refused(AxisError, "softmax", "axis", X, (1, -1))
    assert_refused(AxisError, "softmax", "axis", X, (0, 2))
    assert_refused(TypeError, "sparsemax", "axis", X, (0, 1))
    assert_refused(TypeError, "hardmax", "axis", X, None)


def test_masks_and_flags_are_boolean():
    assert_refused(TypeError, "softmax", "where .* bias", X, where=X)
    assert_refused(ValueError, "softmax", "where", X, where=np.arange(4))
    assert_refused(ValueError, "softmax", "where", X, where=[0, 1, -1, 1])
    assert_refused(TypeError, "softmax", "causal", X, causal=X > 0)
    assert_refused(TypeError, "logsumexp", "keepdims", X, keepdims="no")


@pytest.mark.parametrize(
    ("error", "argument", "labels", "options"),
    [
        (ValueError, "labels", np.array([0, 1, 4]), {}),
        (ValueError, "labels", np.array([0, -1, 1]), {}),
        (ValueError, "labels", np.array([0, -1, -2]), {"ignore_index": -2}),
        (ValueError, "labels", np.array([0, 1, 2**64 - 1], np.uint64), {"ignore_index": -1}),
        (ValueError, "labels", LABELS[:, None, None], {}),
        (ValueError, "labels .* fit classes along axis=0", np.arange(4) % 3, {}),
        (ValueError, "whole numbers, but one is 0.5", np.array([0, 0.5, 1]), {}),
        (ValueError, "whole numbers, but one is nan", np.array([0, np.nan, 1]), {}),
        (ValueError, "labels holds 4, .* count from 0", np.array([4.0, 1, 2]), {}),
        (ValueError, "labels", np.array([0, 1, -(2**63)]), {}),
        (ValueError, "labels", np.array([0, 1, 2**32]), {}),
        (TypeError, "labels .* data frame", np.array(["a", "b", "a"]), {}),
        (ValueError, "weight must have the shape .4", LABELS, {"weight": np.ones(3)}),
        (ValueError, "weight must have the shape", LABELS, {"weight": 2.0}),
        (ValueError, "weight must be finite", LABELS, {"weight": np.float32([1, 1, 1, -1])}),
        (ValueError, "weight .* inf in float32", LABELS, {"weight": [1, 1, 1, 1e39], **SUM}),
        (ValueError, "sample_weight must be", LABELS, {"sample_weight": [1, np.nan, 1]}),
        (ValueError, "sample_weight of shape", LABELS, {"sample_weight": np.ones(4)}),
        (
            ValueError,
            "weights add up",
            LABELS,
            {"weight": [1e30] * 4, "sample_weight": 1e10, **SUM},
        ),
        (ValueError, "weight must be finite", LABELS, {"weight": [1, 1, 1, -1], **SUM}),
        (ValueError, "weight must be finite", LABELS, {"weight": [1e-60, 0, 0, -1e-60]}),
        (ValueError, "holds -1e-60, but a mean", LABELS, {"sample_weight": [1e-60, -1e-60, 0]}),
        (ValueError, "sample_weight must be", LABELS, {"sample_weight": [1, -np.inf, 1], **SUM}),
        (ValueError, "labels holds 4", np.array([0, 1, 4]), {"sample_weight": 1e-60}),
        (ValueError, "labels holds 4", np.array([0, 1, 4]), {"sample_weight": 1e60}),
        (ValueError, "temperature", LABELS, {"temperature": 0}),
        (ValueError, "grad must be finite", LABELS, {"grad": np.inf}),
        (ValueError, "grad is an array", LABELS, {"grad": np.ones(3)}),
        (ValueError, "ignore_index=-100", np.array([0, -100, 1]), {}),
        (ValueError, "row .0. sums to 2.* sample_weight=totals", np.tile([1, 0, 1, 0], (3, 1)), {}),
        (
            ValueError,
            "row .2. sums to 0.* sample_weight=labels.any",
            np.eye(3, 4, 2, np.float32),
            {},
        ),
        (ValueError, "row .0. sums to 1.02", np.full((3, 4), 0.255, np.float32), {}),
        (ValueError, "row .0. sums to nan", np.full((3, 4), np.nan, np.float32), {}),
        (ValueError, "row .0. holds -1", np.tile(np.float32([2, -1, 0, 0]), (3, 1)), {}),
        (ValueError, "left out", np.full((3, 4), 0.25), {"where": [True, True, True, False]}),
        (ValueError, "reduction", LABELS, {"reduction": "max"}),
        (ValueError, "label_smoothing", LABELS, {"label_smoothing": 1.5}),
        (ValueError, "label_smoothing", LABELS, {"label_smoothing": np.nan}),
        (TypeError, "ignore_index", LABELS, {"ignore_index": 1.0}),
        (ValueError, "ignore_index", LABELS, {"ignore_index": 2**63}),
        (ValueError, "ignore_index", X, {"ignore_index": 0}),
    ],
)
def test_cross_entropy(error, argument, labels, options):
    assert_refused(error, "softmax_cross_entropy", argument, X, labels, **options)


def test_the_loss_alone_has_no_out():
    with pytest.raises(ValueError, match="grad must not be None"):
        fastact.softmax_cross_entropy(X, LABELS, grad=None, out=X.copy())


@pytest.mark.parametrize(("shape", "axis"), [((1,), -1), ((3, 1), -1), ((2, 1, 3), 1)])
@pytest.mark.parametrize("options", [{}, {"grad": None}, {"reduction": "none"}])
@pytest.mark.parametrize("kind", [np.float32, np.int64, np.bool_])
def test_probabilities_over_one_class(shape, axis, options, kind):
    logits, labels = np.zeros(shape, np.float32), np.ones(shape, kind)
    with pytest.raises(ValueError, match=r"only one class .* sigmoid_cross_entropy"):
        fastact.softmax_cross_entropy(logits, labels, axis=axis, **options)


def test_indices_may_have_one_class():
    loss, dlogits = fastact.softmax_cross_entropy([[2.0], [-1.0]], [0, 0])
    assert (loss, dlogits.tolist()) == (0, [[0], [0]])


@pytest.mark.parametrize("shape", [(3,), (3, 1)])
def test_binary_labels_beside_one_logit_each(shape):
    with pytest.raises(ValueError, match=r"sigmoid_cross_entropy.* axis"):
        fastact.softmax_cross_entropy(X[:, 0].reshape(shape), np.reshape([1, 0, 1], shape))


@pytest.mark.parametrize(
    ("message", "targets", "options"),
    [
        ("targets .* one is 2", np.arange(12).reshape(3, 4) // 11 * 2, {}),
        ("targets > 0", -np.ones((3, 4), np.float32), {}),
        ("one is nan. .* sample_weight of 0", np.full((3, 4), np.nan, np.float32), {}),
        ("targets must have the shape", np.ones(4, np.float32), {}),
        ("targets must have the shape", np.ones((3, 1), np.float32), {}),
        ("targets must have the shape", np.ones(3, np.float32), {}),
        ("one is 2", np.tile(np.float32([1.0000002, -1e-8, 2, 0]), (3, 1)), {}),
        ("pos_weight must be", X > 0, {"pos_weight": -1.0}),
        ("pos_weight must be", X > 0, {"pos_weight": -1.0, **SUM}),
        ("holds -2, but a mean .* reduction", X > 0, {"sample_weight": np.float32([1, -2, 3])}),
        ("weights add up", X > 0, {"sample_weight": np.float32([3e38, -3e38, 0]), **SUM}),
        ("pos_weight of shape", X > 0, {"pos_weight": np.ones(3)}),
        ("sample_weight .* first axis", X > 0, {"sample_weight": np.ones(4)}),
        ("sample_weight must be", X > 0, {"sample_weight": np.float32([[1, 1, 1, np.inf]])}),
    ],
)
def test_sigmoid_cross_entropy(message, targets, options):
    assert_refused(ValueError, "sigmoid_cross_entropy", message, X, targets, **options)


@pytest.mark.parametrize("temperature", [np.ones(3), np.ones(4), np.ones((3, 4), np.float32)])
def test_a_temperature_does_not_vary_along_the_row(temperature):
    assert_refused(ValueError, "softmax", "temperature.:, None", X, temperature=temperature)


@pytest.mark.parametrize("bad", [-1, np.nan, np.inf])
def test_each_rows_temperature_is_checked(bad):
    assert_refused(
        ValueError, "softmax", "temperature", X, temperature=np.float32([[1], [0], [bad]])
    )


OTHER_TYPES = [
    kind
    for name, kind in vars(ml_dtypes).items()
    if isinstance(kind, type) and issubclass(kind, np.generic) and name != "bfloat16"
]


@pytest.mark.parametrize("kind", OTHER_TYPES)
def test_other_types_from_outside_numpy(kind, backend):
    """Some share their letter with a float type."""
    memory = np.full(X.size * 16, 255, np.uint8)
    array = memory.view(kind)[: X.size].reshape(X.shape)
    for function in fastact.relu, fastact.softmax:
        for x, out in (array, None), (array, array), (X, array):
            with pytest.raises(TypeError, match="must be float16"):
                function(x, out=out)
    assert (memory == 255).all()


def test_rows_too_long_for_float32_positions():
    row = np.broadcast_to(np.float32(0), 2**31)
    assert_refused(ValueError, "hardmax", "x", row)
    assert_refused(ValueError, "softmax_cross_entropy", "logits", row, np.array(0))


@each_example
@pytest.mark.parametrize(
    ("error", "make"),
    [
        (TypeError, lambda shape: np.zeros(shape).tolist()),
        (TypeError, lambda shape: np.zeros(shape, int)),
        (TypeError, lambda shape: np.zeros(shape, complex)),
        (ValueError, lambda shape: np.zeros((2, *shape))),
        (ValueError, lambda shape: np.zeros((*shape[:-1], 1))),
        (ValueError, lambda shape: np.broadcast_to(np.zeros(shape), shape)),
        (ValueError, lambda shape: as_strided(np.zeros(1), shape, (0,) * len(shape))),
        (ValueError, lambda shape: as_strided(np.zeros(99), shape, (4,) * len(shape))),
    ],
)
def test_bad_out(example, error, make):
    outs, out = example.out(make)
    with pytest.raises(error, match=rf"^{example.name}: out\b"):
        example(out=out)
    assert not any(np.any(array) for array in outs)


def test_self_overlap_is_decided_exactly():
    memory = np.zeros(40, np.float32)
    woven = as_strided(memory, (3, 4), (4 * 4, 3 * 4))
    np.testing.assert_array_equal(fastact.relu(X, out=woven), np.maximum(X, 0))
    with pytest.raises(ValueError, match="overlaps itself"):
        fastact.relu(X, out=as_strided(memory, (3, 4), (3 * 4, 2 * 4)))


def test_out_for_two_results():
    out = np.full((4, 4), 7, np.float32)
    for error, given in [
        (TypeError, out[:3]),
        (ValueError, (out[:3],)),
        (ValueError, (out[:3], out[:3])),
        (ValueError, (out[:3], out[1:])),
        (ValueError, (out[:3], out)),
    ]:
        with pytest.raises(error, match=r"^swiglu_backward: out\b"):
            fastact.swiglu_backward(X, X, X, out=given)
    assert (out == 7).all()
