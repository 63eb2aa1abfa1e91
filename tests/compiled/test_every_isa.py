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


@pytest.mark.thorough
@pytest.mark.parametrize("isa", LESSER_ISAS)
def test_formulas(isa):
    assert python(isa, "-c", "import fastact; print(fastact.info()['isa'])").stdout.strip() == isa
    options = ["-n0", "-qk", "cython", "--tb=short", "-pno:cacheprovider"]
    run = python(isa, "-m", "pytest", FORMULAS, *options)
    assert run.returncode == 0, run.stdout + run.stderr
