"""Nothing is exported without a test that calls it: plugins/exports.py sees to that."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import fastact

CALLS = {
    "formulas/test_one.py": "fastact.relu(1.0)",
    "formulas/test_two.py": "fastact.tanh(1.0)",
    "test_without_a_reference.py": "fastact.gelu(1.0), fastact.get_include()",
}


@pytest.mark.parametrize("workers", [0, 2])
def test_a_whole_run_fails_and_names_what_no_worker_has_called(workers, tmp_path):
    (tmp_path / "pytest.ini").write_text("[pytest]\ntestpaths = tests")
    (tmp_path / "tests" / "formulas").mkdir(parents=True)
    for name, call in CALLS.items():
        (tmp_path / "tests" / name).write_text(f"import fastact\ndef test(): {call}")
    run = subprocess.run(
        [sys.executable, "-m", "pytest", "-pplugins.exports", f"-n{workers}"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(Path(__file__).parent)},
        capture_output=True,
        text=True,
    )
    assert run.returncode == 1
    named = re.search("no test has called (.*)", run.stderr)[1].split(", ")
    assert set(fastact.__all__) - set(named) == {"relu", "tanh", "get_include"}
