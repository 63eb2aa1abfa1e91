"""The public functions are ordinary Python functions, and the generated ones are up to date."""

import inspect
import pickle
import runpy
from pathlib import Path

import pytest

import fastact
from fastact.catalogue import ACTIVATIONS

ROOT = Path(__file__).resolve().parents[2]


def signature(name):
    parameters = inspect.signature(getattr(fastact, name)).parameters.values()
    return str(inspect.Signature([p.replace(annotation=p.empty) for p in parameters]))


@pytest.mark.parametrize("name", fastact.__all__)
def test_is_documented_and_pickles(name):
    function = getattr(fastact, name)
    assert inspect.isfunction(function)
    assert function.__name__ == name
    assert function.__doc__
    assert "return" in function.__annotations__
    assert pickle.loads(pickle.dumps(function)) is function


def test_every_activation_is_exported_with_its_gradients():
    for activation in ACTIVATIONS:
        assert {activation.name, f"{activation.name}_backward"} <= set(fastact.__all__)
        assert hasattr(fastact, f"{activation.name}_backward_from_output") == activation.from_output


SOFTMAX_OPTIONS = (
    "axis=-1, *, scale=1.0, temperature=1.0, bias=None, where=None, causal=False, out=None"
)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("elu", "(x, alpha=1.0, *, out=None, bias=None)"),
        ("elu_backward", "(grad, x, alpha=1.0, *, out=None, bias=None)"),
        ("elu_backward_from_output", "(grad, y, alpha=1.0, *, out=None)"),
        ("threshold", "(x, threshold, value=0.0, *, out=None, bias=None)"),
        ("gelu", "(x, approximate='none', *, out=None, bias=None)"),
        ("prelu", "(x, weight, *, axis=None, out=None, bias=None)"),
        ("softmax", f"(x, {SOFTMAX_OPTIONS})"),
        ("log_softmax_backward_from_output", f"(grad, y, {SOFTMAX_OPTIONS})"),
        (
            "logsumexp",
            "(x, axis=-1, *, b=None, bias=None, where=None, keepdims=False, return_sign=False,"
            " out=None)",
        ),
        (
            "softmax_entropy",
            "(x, axis=-1, *, temperature=1.0, where=None, keepdims=False, out=None)",
        ),
        ("segment_softmax", "(x, segment_ids=None, *, offsets=None, axis=0, out=None)"),
        (
            "segment_logsumexp",
            "(x, segment_ids=None, *, offsets=None, num_segments=None, axis=0, out=None)",
        ),
        ("softcap", "(x, cap, *, out=None, bias=None)"),
        ("glu", "(x, axis=-1, *, out=None)"),
        ("swiglu_backward", "(grad, gate, up, *, out=None)"),
    ],
)
def test_signatures(name, expected):
    assert signature(name) == expected


def test_generated_files_are_up_to_date(monkeypatch):
    pytest.importorskip("jinja2")
    monkeypatch.syspath_prepend(ROOT / "tools")
    generator = runpy.run_path(str(ROOT / "tools" / "generate.py"))
    stale = [
        str(path)
        for path, text in generator["render"]("source").items()
        if (ROOT / path).read_text(encoding="utf-8") != text
    ]
    assert not stale, "run `python tools/generate.py`"
