"""The formula files keep to their dialect, and their coefficients come from the fitter."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

import fastact.formulas

FORMULAS = Path(fastact.formulas.__file__).parent
TOOLS = Path(__file__).parent.parent / "tools"
COMPILED = [p for p in sorted(FORMULAS.glob("*.py")) if "@cython.cfunc" in p.read_text("utf-8")]


def lines_with_integers(source):
    """Elementwise formulas index nothing, so any integer in one would end up in arithmetic."""
    constants = (node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Constant))
    return {node.lineno for node in constants if type(node.value) is int}


def test_the_search_finds_integers_in_real_files():
    assert lines_with_integers("y = 1.0 / 3.0\ny = x * (1 / 3)\ny = fma(x, -2, y)") == {2, 3}
    assert FORMULAS / "gelu.py" in COMPILED


@pytest.mark.parametrize("path", COMPILED, ids=lambda path: path.name)
def test_no_integer_literal(path):
    assert not lines_with_integers(path.read_text("utf-8")), "in C, 1/3 is 0: write 1.0/3.0"


def test_the_fitter_reproduces_the_coefficients(tmp_path):
    # In a process of its own, because it sets mpmath's precision for everyone.
    script = "import fit, sys; fit.Path(sys.argv[1]).write_text(fit.module_text())"
    fitted = tmp_path / "coefficients.py"
    subprocess.run([sys.executable, "-c", script, fitted], cwd=TOOLS, check=True)
    committed = FORMULAS / "coefficients.py"
    assert fitted.read_text() == committed.read_text(), "run `python tools/fit.py`"
