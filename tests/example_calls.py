"""One valid call of each kind of function, for tests of how arguments are handled."""

import numpy as np
import pytest

import fastact

SHAPE = (5, 6)


def example_calls():
    """Each function with its arrays, in the order that it takes them, and its options."""
    rng = np.random.default_rng(1)
    x, grad, up = (2 * rng.standard_normal(SHAPE) for _ in range(3))
    per_column, per_row = rng.standard_normal(SHAPE[1]), rng.standard_normal(SHAPE[0])
    where = rng.random(SHAPE) < 0.8
    labels = np.array([0, 5, 2, 2, 1])
    probabilities = rng.dirichlet(np.ones(SHAPE[1]), SHAPE[0])
    return [
        ("tanh", {"x": x}, {}),
        ("elu", {"x": x, "bias": per_column}, {"alpha": 0.5}),
        ("gelu_backward", {"grad": grad, "x": x}, {"approximate": "tanh"}),
        ("tanh_backward_from_output", {"grad": grad, "y": np.tanh(x)}, {}),
        ("prelu", {"x": x, "weight": per_row}, {"axis": 0}),
        ("prelu_backward", {"grad": grad, "x": x, "weight": per_column, "bias": per_column}, {}),
        ("swiglu", {"gate": x, "up": up}, {}),
        ("swiglu_backward", {"grad": grad, "gate": x, "up": up}, {}),
        ("glu", {"x": x}, {}),
        ("glu_backward", {"grad": grad[:, :3].copy(), "x": x}, {}),
        ("softmax", {"x": x}, {"axis": 0, "temperature": 0.7}),
        ("log_softmax", {"x": x}, {"axis": None}),
        ("softmin", {"x": x}, {"causal": True}),
        ("softmax_backward", {"grad": grad, "x": x, "where": where}, {"scale": 2}),
        ("softmax", {"x": x, "bias": per_column}, {"scale": 0.5}),
        ("logsumexp", {"x": x, "where": where}, {}),
        ("logsumexp", {"x": x}, {"axis": 0, "keepdims": True}),
        ("logsumexp_backward", {"grad": per_row, "x": x}, {}),
        ("sparsemax", {"x": x}, {}),
        ("sparsemax_backward", {"grad": grad, "x": x}, {"axis": 0}),
        ("hardmax", {"x": x}, {}),
        ("softmax_cross_entropy", {"logits": x, "labels": labels}, {"ignore_index": 2}),
        ("softmax_cross_entropy", {"logits": x, "labels": labels}, {"reduction": "none"}),
        ("softmax_cross_entropy", {"logits": x, "labels": probabilities}, {"label_smoothing": 0.1}),
        (
            "softmax_cross_entropy",
            {"logits": x, "labels": labels, "weight": per_column**2, "sample_weight": per_row**2},
            {"temperature": 2, "grad": 4},
        ),
        ("sigmoid_cross_entropy", {"logits": x, "targets": probabilities}, {}),
        (
            "sigmoid_cross_entropy",
            {
                "logits": x,
                "targets": where,
                "pos_weight": per_column**2,
                "sample_weight": per_row**2,
            },
            {"reduction": "none"},
        ),
        ("logaddexp_backward", {"grad": grad, "a": x, "b": up}, {}),
        ("logsumexp", {"x": x, "b": up}, {"return_sign": True}),
        ("logsumexp", {"x": x, "bias": per_column}, {"axis": 0}),
        ("softmax_entropy", {"x": x, "where": where}, {"temperature": 0.7}),
    ]


class Example:
    def __init__(self, name, arrays, options):
        self.name, self.arrays, self.options = name, arrays, options

    def __call__(self, convert=np.asarray, **replacements):
        """Call it with each floating-point array converted. The results come as a tuple."""
        arrays = {k: convert(a) if a.dtype.kind == "f" else a for k, a in self.arrays.items()}
        results = getattr(fastact, self.name)(**{**arrays, **self.options, **replacements})
        return results if isinstance(results, tuple) else (results,)

    def written(self, results):
        """The results that `out` can receive."""
        return results[1:] if "logits" in self.arrays else results

    def out(self, make):
        """Arrays from `make(shape)` for the results, and the `out` argument that holds them."""
        arrays = tuple(make(result.shape) for result in self.written(self()))
        return arrays, arrays if len(arrays) > 1 else arrays[0]


each_example = pytest.mark.parametrize(
    "example", [Example(*call) for call in example_calls()], ids=lambda example: example.name
)


def assert_same(actual, expected):
    """The results have equal types, shapes and values."""
    assert len(actual) == len(expected)
    for got, wanted in zip(map(np.asarray, actual), map(np.asarray, expected), strict=True):
        assert (got.dtype.type, got.shape) == (wanted.dtype.type, wanted.shape)
        np.testing.assert_array_equal(got.astype(float), wanted.astype(float))


def assert_close(actual, expected, tolerance=1e-13):
    """For sums, whose rounding may depend on the layout."""
    assert len(actual) == len(expected)
    for got, wanted in zip(map(np.asarray, actual), map(np.asarray, expected), strict=True):
        assert (got.dtype.type, got.shape) == (wanted.dtype.type, wanted.shape)
        np.testing.assert_allclose(got.astype(float), wanted.astype(float), tolerance, tolerance)
