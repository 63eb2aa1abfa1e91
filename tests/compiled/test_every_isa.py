"""Run tests/formulas again on each lesser instruction set. A process can only load one."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from oracle.isas import available_isas

FORMULAS = Path(__file__).parents[1] / "formulas"
LESSER_ISAS = available_isas()[1:]


def python(isa, *arguments):
    environment = os.environ | {"FASTACT_ISA": isa, "FASTACT_BACKEND": "cython"}
    command = [sys.executable, "-P", *arguments]  # -P: never an unbuilt source folder
    return subprocess.run(command, env=environment, capture_output=True, text=True)


@pytest.fixture(scope="module")
def runs():
    """All at once, to use every core."""
    arguments = ["-m", "pytest", FORMULAS, "-qk", "cython", "--tb=short", "-pno:cacheprovider"]
    with ThreadPoolExecutor() as pool:
        return {isa: pool.submit(python, isa, *arguments) for isa in LESSER_ISAS}


@pytest.mark.parametrize("isa", LESSER_ISAS)
def test_formulas(isa, runs):
    assert python(isa, "-c", "import fastact; print(fastact.info()['isa'])").stdout.strip() == isa
    run = runs[isa].result()
    assert run.returncode == 0, run.stdout + run.stderr
