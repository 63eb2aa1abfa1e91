"""The benchmark command runs and reports. Nothing here depends on how long anything takes."""

import json
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parents[2]
BENCHES = ROOT / "benches"


def benches(command, folder):
    arguments = [sys.executable, BENCHES, *command.split(), "--seconds", "0"]
    return subprocess.run(arguments, cwd=folder, capture_output=True, text=True)


@pytest.fixture
def module(monkeypatch):
    monkeypatch.syspath_prepend(BENCHES)
    return import_module


@pytest.fixture(scope="module")
def small_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("benches")
    finished = benches("small -p numpy --json run.json --markdown run.md", folder)
    assert finished.returncode == 0, finished.stderr
    return folder, finished.stdout


def test_a_suite_reports_ratios_and_closes_with_its_target(small_run):
    folder, printed = small_run
    [suite] = json.loads((folder / "run.json").read_text())["suites"]
    assert len(suite["rows"]) > 30
    for row in suite["rows"]:
        times = row["nanoseconds"]
        assert row["ratio"] == pytest.approx(times["numpy"] / times["fastact"])
    assert "Geometric mean" in printed
    assert "| gelu_tanh_backward float32 1x50 |" in (folder / "run.md").read_text()


def test_the_page_is_filled_in_place(small_run, module):
    pytest.importorskip("matplotlib")
    folder, _ = small_run
    for name in "docs", "benches":
        (folder / name).mkdir()
    page = folder / "docs" / "performance.md"
    page.write_bytes((ROOT / "docs" / "performance.md").read_bytes())
    with pytest.raises(SystemExit, match="whole, named suites"):
        module("page").fill(folder, [folder / "run.json"])

    results, suites = module("results"), module("suites").SUITES
    tables = []
    for suite in map(suites.get, ["sizes", "sizes-avx2", "variants", "linear"]):
        rival, times = suite.rivals[0], {"fastact": 4000.0, suite.rivals[0]: 2000.0}
        rows = [results.Row(case.label, case.size, 0.5, rival, times) for case in suite.cases]
        tables.append(results.Table(suite.name, suite.title, None, 1, [*times], rows))
    results.save(folder / "made up.json", "an abacus", tables)
    module("page").fill(folder, [folder / "made up.json"])
    text, everything = (p.read_text("utf-8") for p in (page, folder / "benches" / "results.md"))
    assert "Measured on an abacus." in text
    assert f"| `gelu` | 4.0 µs |{' **0.50** |' * 8}" in text
    assert "| relu float32 1x64 | 0.50 | PyTorch |" in text
    assert "## Method" in text
    assert ("hard_tanh" in everything, "| hard_tanh" in text) == (
        True,
        False,
    )  # a copy is no library
    assert page.with_suffix(".png").exists()


def test_fastact_can_do_every_function_of_the_grid(module):
    case = module("case")
    for each in module("suites").grid(case.FUNCTIONS, direction=case.DIRECTIONS, shape=[(2, 8)]):
        measurement = module("measure").measure(each, ["fastact", "numpy"], [], seconds=0)
        assert "fastact" in measurement.nanoseconds
        assert not measurement.wrong, each.label


def test_the_installed_peers_agree_with_fastact(tmp_path):
    finished = benches("grid -f sigmoid,softmax -n 2K -p all -i fastact,cffi", tmp_path)
    assert finished.returncode == 0, finished.stderr
    assert "softmax_backward float32 2x1024" in finished.stdout


def test_a_peer_that_computes_something_else_is_left_out(module, monkeypatch):
    forward = module("contestants.numpy_in_place").FORWARD
    monkeypatch.setitem(forward, "gelu", forward["gelu_tanh"])
    monkeypatch.setitem(forward, "tanh", lambda x, y, t: y)
    monkeypatch.setitem(forward, "relu", lambda x, y, t: np.maximum(x, 0)[:1])
    for function in ("gelu", "tanh", "relu"):
        case = module("case").Case(function)
        measurement = module("measure").measure(case, ["fastact", "numpy"], ["numpy"], seconds=0)
        assert measurement.wrong == {"numpy"}
        assert "numpy" not in measurement.nanoseconds


def test_an_unknown_name_is_refused_with_the_choices(tmp_path):
    finished = benches("grid -f gelu,gleu", tmp_path)
    assert finished.returncode == 2
    assert "'gleu' is not one of step," in finished.stderr


def test_a_patched_program_is_timed_and_gives_the_same_answer():
    pytest.importorskip("scipy")
    command = [sys.executable, BENCHES / "patched_programs.py", "logistic.fit", "--seconds", "0"]
    finished = subprocess.run(command, capture_output=True, text=True)
    assert finished.returncode == 0, finished.stderr
    assert finished.stdout.splitlines()[2].startswith("| `scipy.stats.logistic.fit`")
