"""The tests of tensors, on the oldest PyTorch that fastact accepts."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).resolve().parent
PACKAGES = ["pytorch=2.3.0=cpu_generic*", "numpy>=2", "ml_dtypes", "pytest", "pytest-xdist"]


@pytest.mark.toolchain
@pytest.mark.skipif(not shutil.which("micromamba"), reason="micromamba is not installed")
@pytest.mark.skipif(sys.version_info >= (3, 13), reason="that PyTorch runs on no later Python")
def test_the_oldest_pytorch(tmp_path):
    """conda-forge's build for the CPU is a small fraction of the size of PyPI's."""
    python = "python={}.{}".format(*sys.version_info)  # so it can load this checkout's extensions
    create = ["micromamba", "create", "--yes", "--quiet", "--no-rc", "--channel", "conda-forge"]
    packages = [python, *PACKAGES, "hypothesis", "mpmath"]
    subprocess.run([*create, "--prefix", tmp_path / "old", *packages], check=True)
    tests = [
        HERE / f"test_{name}.py" for name in ("torch", "autograd", "operators", "torch_losses")
    ]
    command = [tmp_path / "old/bin/python", "-m", "pytest", "-q", "-n0", "-pno:cacheprovider"]
    assert subprocess.run([*command, *tests], cwd=HERE.parents[2]).returncode == 0
