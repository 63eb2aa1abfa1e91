"""The benchmark command runs and reports. Nothing here depends on how long anything takes."""

import json
import shlex
import subprocess
import sys
from importlib import import_module
from itertools import islice
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parents[2]
BENCHES = ROOT / "benches"


def benches(command, folder):
    arguments = [sys.executable, BENCHES, *shlex.split(command), "--seconds", "0"]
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
    for suite in map(suites.get, ["sizes", "sizes-avx2", "variants", "linear", "survey"]):
        rival, times = suite.rivals[0], {"fastact": 4000.0, suite.rivals[0]: 2000.0}
        rows = [results.Row(case.label, case.size, 0.5, rival, times) for case in suite.cases]
        tables.append(results.Table(suite.name, suite.title, None, 1, [*times], rows))
    results.save(folder / "made up.json", "an abacus", tables)
    module("page").fill(folder, [folder / "made up.json"])
    text, everything = (p.read_text("utf-8") for p in (page, folder / "benches" / "results.md"))
    assert "Measured on an abacus." in text
    assert f"| `gelu` | 4.0 µs |{' **0.50** |' * 8}" in text
    assert "| relu float32 1x64 | 0.50 | PyTorch |" in text
    assert "| 150 | 0.5 | 0.50 | 0.50 | 150 |" in text
    assert text.count("| 0.50 | PyTorch | `") == 8
    assert "## Method" in text
    assert ("hard_tanh" in everything, "| hard_tanh float32 64x1024 |" in text) == (
        True,
        False,
    )  # a copy is no library
    assert page.with_suffix(".png").exists()


def test_the_peers_on_segments_agree_with_fastact(module, rng):
    segments = module("segments")
    for function, law, heads in ("softmax", "skewed", 0), ("logsumexp", "geometric", 2):
        lengths = segments.draw_lengths(law, 5, 100, rng)
        for problem, forms in segments.problems(function, "float32", lengths, heads, rng):
            assert [row[0] for row in segments.measure(problem, forms, ["numpy"], 0)] == [*forms]


def test_fastact_can_do_every_function_of_the_grid(module):
    case = module("case")
    for each in module("suites").grid(case.FUNCTIONS, direction=case.DIRECTIONS, shape=[(2, 8)]):
        measurement = module("measure").measure(each, ["fastact", "numpy"], [], seconds=0)
        assert "fastact" in measurement.nanoseconds
        assert not measurement.wrong, each.label


def test_a_seed_repeats_the_survey_and_each_draw_can_be_read_back(module):
    case, survey = module("case"), module("draws").survey
    drawn = [*islice(survey(1), 3000)]
    assert drawn[:50] == [*islice(survey(1), 50)] != [*islice(survey(2), 50)]
    assert {each.function for each in drawn} == set(case.FUNCTIONS)
    assert all(16 * case.K <= each.size <= 4 * case.M for each in drawn)
    assert [case.parse(str(each)) for each in drawn] == drawn


def test_peers_follow_the_surveys_types_layouts_and_options(module, monkeypatch):
    pytest.importorskip("ml_dtypes")
    monkeypatch.setattr(module("draws"), "SURVEYED", (2000, 4000))
    monkeypatch.setattr(module("measure"), "race", lambda calls, *_: {c: [1] for c in calls})
    peers, compared = ["torch", "onnxruntime", "numpy", "scipy"], 0
    for each in islice(module("draws").survey(1), 400):
        if each.working_type in ("float32", "float64"):
            measurement = module("measure").measure(each, ["fastact", *peers], peers, seconds=0)
            assert not measurement.wrong, str(each)
            compared += len(measurement.nanoseconds) > 1
    assert compared > 100


def test_the_survey_prints_its_seed_and_commands_that_repeat_its_draws(tmp_path, monkeypatch):
    monkeypatch.setenv("BENCHES_SEED", "5")
    finished = benches("survey --draws 3 -f tanh -t float32 -p numpy --json run.json", tmp_path)
    assert finished.returncode == 0, finished.stderr
    assert "with seed 5" in finished.stdout
    [suite] = json.loads((tmp_path / "run.json").read_text())["suites"]
    row = suite["rows"][0]
    assert row["command"] in finished.stdout
    again = benches(row["command"].removeprefix("python benches") + " -p numpy", tmp_path)
    assert row["label"] in again.stdout


def test_a_smooth_draw_has_the_higher_target(module):
    results, survey, case = module("results"), module("suites").SUITES["survey"], module("case")
    table = results.Table("survey", "", 1, survey.worst, [])
    for name, verdict in ("relu", "met"), ("prelu", "met"), ("hardmax", "missed"):
        table.rows.append(results.Row(name, 1, 1.1, "", {}, survey.target(case.Case(name))))
        assert table.verdict == verdict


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
