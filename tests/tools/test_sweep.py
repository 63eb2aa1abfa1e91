"""A quick run of tools/sweep, and proof that its screen lets no wrong result through."""

import importlib
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import fastact
from oracle.cases import CASES, Case

pytest.importorskip("numba")
SWEEP = Path(__file__).parents[2] / "tools" / "sweep"


@pytest.fixture
def float32(monkeypatch):
    """The module tools/sweep/float32.py."""
    monkeypatch.syspath_prepend(SWEEP)
    return importlib.import_module("float32")


@pytest.fixture
def sweep(float32):
    """A function that gives the verdict on a kernel."""
    return lambda case, kernel, stride: list(float32.Sweep(case, kernel, stride))[-1][1]


@pytest.mark.parametrize("case", CASES, ids=str)
def test_strided_sweep(case, backend, sweep):
    error, at, broken = sweep(case, case, stride=8191)
    assert error <= case.bound(np.float32), at
    assert not broken


@pytest.mark.parametrize(
    ("near", "spoil", "error", "rules"),
    [
        (0.7, lambda y: y + 9 * np.spacing(y), 9, set()),
        (1e-40, lambda y: y + 9 * np.spacing(y), 9, set()),
        (1e20, lambda y: y + np.spacing(y), 1, {"range"}),
        (-5, lambda y: -1e-45, 1, {"range", "sign"}),
        (0.7, lambda y: np.nan, np.inf, {"nan"}),
        (np.nan, lambda y: 0, np.inf, {"nan"}),
    ],
)
def test_one_wrong_result_is_found(near, spoil, error, rules, sweep):
    stride = 61
    pattern = np.float32(near).view(np.uint32) // stride * stride

    def spoiled_relu6(x, grad, out):
        np.clip(x, 0, 6, out=out)
        hit = x.view(np.uint32) == pattern
        out[hit] = spoil(out[hit])

    with np.errstate(all="ignore"):
        verdict = sweep(Case.default("relu6"), spoiled_relu6, stride)
    assert (verdict.error, set(verdict.broken)) == (error, rules)
    np.testing.assert_equal(np.float32(verdict.input), pattern.view(np.float32))


@pytest.mark.parametrize("start", [1e-41, 1e-9, 0.3, -0.75, -6, 5])
def test_screen_measures_what_the_reference_does(start, float32):
    case, first = Case.default("gelu"), int(np.float32(start).view(np.uint32)) // float32.BLOCK + 1
    errors, _ = float32.Sweep(case, case, 1).suspicions(range(first, first + 4))
    patterns = np.arange(4 * float32.BLOCK, dtype=np.uint32) + first * float32.BLOCK
    direct = [case.judge(x, case(x)).error for x in np.split(patterns.view(np.float32), 4)]
    assert errors == pytest.approx(direct, abs=float32.TOLERANCE)


def test_command_logs_resumes_and_tabulates(tmp_path):
    log = tmp_path / "log.jsonl"
    target = "generic" if "cython" in fastact.available_backends() else "numba"
    options = [
        "--on",
        target,
        "--stride=65521",
        "--samples=2000",
        "--log",
        log,
        "--resume",
        "--table",
    ]

    def run(*kernels):
        command = [sys.executable, SWEEP, *kernels, *options]
        return subprocess.run(command, capture_output=True, text=True)

    first = run("relu6*")
    assert first.returncode == 0, first.stdout + first.stderr
    assert "| `relu6` | 0 / 0 | 0 / 0 |" in first.stdout

    # A resumed run believes the log, so a result doctored there must show.
    log.write_text(log.read_text().replace("[0.0, ", "[7.0, ", 1))
    second = run("relu6*")
    assert second.returncode == 1
    assert "1 of 4 measurements failed" in second.stdout
