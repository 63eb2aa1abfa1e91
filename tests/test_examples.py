"""The Python examples, at small sizes. Each checks by itself that NumPy gives the same answer."""

from importlib import import_module
from pathlib import Path

import numpy as np
import pytest

import fastact


@pytest.fixture
def example(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parent.parent / "examples")
    return import_module


def test_a_race_refuses_different_answers_even_in_one_buffer(example):
    x, out = np.linspace(-3, 3, 7), np.empty(7)
    with pytest.raises(AssertionError, match="two gelus"):
        example("race").race(
            "two gelus", lambda: fastact.gelu(x, out=out), lambda: fastact.gelu_tanh(x, out=out)
        )


def test_quickstart_learns_the_spirals(example):
    assert example("quickstart").train() > 0.97


@pytest.mark.usefixtures("set_threads")
def test_quickstart_prints_its_table(example, capsys):
    example("quickstart").speed_table(rows=3, columns=50)
    rows = capsys.readouterr().out.splitlines()[2:]
    assert {"logaddexp", "logsumexp", "relu", "silu_backward"} <= {row.split()[0] for row in rows}


@pytest.mark.parametrize(("name", "epochs", "accuracy"), [("mlp", 3, 0.9), ("lstm", 4, 0.7)])
def test_digits_are_learned(example, name, epochs, accuracy):
    pytest.importorskip("sklearn")
    assert example(name).main(epochs) > accuracy


def test_the_lstm_steps_down_its_true_gradient(example):
    pytest.importorskip("sklearn")
    lstm = example("lstm")
    images, labels = next(example("digits").batches(1))
    model = lstm.LSTM(fastact)
    model.weight = model.weight.astype(np.float64)

    def loss(nudge):
        nudged = lstm.LSTM(fastact)
        nudged.weight = before + nudge
        return fastact.softmax_cross_entropy(nudged.forward(images), labels)[0]

    before = model.weight.copy()
    model.learn(fastact.softmax_cross_entropy(model.forward(images), labels)[1])
    gradient = (before - model.weight) / lstm.RATE
    nudge = np.random.default_rng(0).normal(0, 1e-5, before.shape)
    assert np.vdot(gradient, nudge) == pytest.approx((loss(nudge) - loss(-nudge)) / 2, rel=1e-3)


def test_no_token_of_the_transformer_sees_a_later_one(example):
    transformer = example("transformer")
    transformer.main(tokens=9, heads=2)
    block, x = transformer.Block(128), transformer.normal(9, 128)
    changed = np.concatenate([x[:4], -x[4:5], x[5:]])
    differs = (block(fastact, x) != block(fastact, changed)).any(axis=1)
    assert differs.tolist() == [False] * 4 + [True] * 5


def test_the_njit_loop_follows_its_gate(example):
    pytest.importorskip("numba")
    njit_loop = example("njit_loop")
    njit_loop.main(steps=5, width=37)
    gate, candidate = np.float32([[np.inf], [-np.inf], [0]]), np.float32([[50], [-50], [0]])
    assert njit_loop.scan(gate, candidate, np.empty_like(gate)).tolist() == [[1], [1], [0.5]]


def test_the_mixture_finds_its_components(example):
    weights, means, variances = example("mixture").main(3000, 3, 30)[:-1].reshape(3, 3)
    np.testing.assert_allclose(
        [3 * weights, means, variances], [[1] * 3, [0, 5, 10], [1] * 3], atol=0.15
    )


def test_the_conditional_logit_finds_the_true_tastes(example):
    pytest.importorskip("scipy")
    pytest.importorskip("threadpoolctl")
    logit = example("conditional_logit")
    np.testing.assert_allclose(logit.main(2000), logit.TASTES, atol=0.1)


def test_the_forward_pass_sums_over_all_paths(example, rng):
    pytest.importorskip("numba")
    markov = example("markov")
    markov.main(steps=3)
    arrivals, emissions = rng.random((2, 3, 3))
    expected = emissions[2] * (arrivals @ (emissions[1] * (arrivals @ (emissions[0] / 3))))
    np.testing.assert_allclose(
        np.exp(markov.with_fastact(np.log(arrivals), np.log(emissions))), expected
    )
