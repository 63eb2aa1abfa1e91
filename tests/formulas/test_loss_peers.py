"""The losses mean what scikit-learn and ONNX mean. PyTorch has a file of its own."""

import warnings

import numpy as np
import pytest

import fastact

pytestmark = pytest.mark.usefixtures("backend")


def test_sample_weights_are_scikit_learns(rng):
    log_loss = pytest.importorskip("sklearn.metrics").log_loss
    logits, labels, weights = rng.normal(size=(50, 4)), rng.integers(4, size=50), rng.random(50)
    odds = np.exp(logits)
    loss, _ = fastact.softmax_cross_entropy(logits, labels, sample_weight=weights)
    expected = log_loss(labels, odds / odds.sum(1, keepdims=True), sample_weight=weights)
    assert loss == pytest.approx(expected, rel=1e-13)
    loss, _ = fastact.sigmoid_cross_entropy(logits[:, 0], labels > 1, sample_weight=weights)
    expected = log_loss(labels > 1, odds[:, 0] / (1 + odds[:, 0]), sample_weight=weights)
    assert loss == pytest.approx(expected, rel=1e-13)


@pytest.fixture(scope="module")
def onnx_cases():
    node = pytest.importorskip("onnx.backend.test.case.node")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        cases = node.collect_testcases("SoftmaxCrossEntropyLoss")
    return [case for case in cases if not case.name.endswith("_expanded")]


def test_every_case_of_onnxs_operator(onnx_cases):
    assert len(onnx_cases) >= 46
    for case in onnx_cases:
        (node,), ((inputs, outputs),) = case.model.graph.node, case.data_sets
        options = {a.name: a.s.decode() if a.name == "reduction" else a.i for a in node.attribute}
        options["weight"] = inputs[2] if inputs[2:] else None
        loss, _ = fastact.softmax_cross_entropy(*inputs[:2], axis=1, grad=None, **options)
        for ours, theirs in zip([loss, fastact.log_softmax(inputs[0], 1)], outputs, strict=False):
            ours = ours.astype(theirs.dtype)  # the loss of float16 logits is float32
            tolerance = max(1e-5, np.finfo(theirs.dtype).eps)
            np.testing.assert_allclose(ours, theirs, rtol=tolerance, err_msg=case.name)
