"""Run tests/numerics again on each lesser instruction set. A process can only load one."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from oracle.isas import available_isas

NUMERICS = Path(__file__).parent / "numerics"


def python(isa, *arguments):
    environment = os.environ | {"FASTACT_ISA": isa, "FASTACT_BACKEND": "cython"}
    command = [sys.executable, "-P", *arguments]  # -P: never an unbuilt source folder
    return subprocess.run(command, env=environment, capture_output=True, text=True)


@pytest.mark.parametrize("isa", available_isas()[1:])
def test_numerics(isa):
    assert python(isa, "-c", "import fastact; print(fastact.info()['isa'])").stdout.strip() == isa
    run = python(isa, "-m", "pytest", NUMERICS, "-qk", "cython", "--tb=short", "-pno:cacheprovider")
    assert run.returncode == 0, run.stdout + run.stderr
