"""Run tests/formulas again on each lesser instruction set. A process can only load one."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from oracle.isas import available_isas

FORMULAS = Path(__file__).parents[1] / "formulas"
LESSER_ISAS = available_isas()[1:]


def python(isa, *arguments):
    environment = os.environ | {"FASTACT_ISA": isa, "FASTACT_BACKEND": "cython"}
    command = [sys.executable, "-P", *arguments]  # -P: never an unbuilt source folder
    return subprocess.run(command, env=environment, capture_output=True, text=True)


def with_marks(isa):
    """Few CPUs need the generic loops, and tests/cext compares their results with the host's."""
    return pytest.param(isa, marks=pytest.mark.exhaustive if isa == "generic" else ())


@pytest.mark.thorough
@pytest.mark.parametrize("isa", [with_marks(isa) for isa in LESSER_ISAS])
def test_formulas(isa):
    assert python(isa, "-c", "import fastact; print(fastact.info()['isa'])").stdout.strip() == isa
    options = ["-n0", "-qk", "cython", "--tb=short", "-pno:cacheprovider"]
    run = python(isa, "-m", "pytest", FORMULAS, *options)
    assert run.returncode == 0, run.stdout + run.stderr
