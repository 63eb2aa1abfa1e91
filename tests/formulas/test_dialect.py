"""The formula files keep to their dialect, and their coefficients come from the fitter."""

import ast
import math
import re
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest

import fastact.formulas
from fastact.catalogue import ACTIVATIONS, FUNCTION, KERNELS
from fastact.formulas.rows import passes
from fastact.formulas.rows.access import Row

FORMULAS = Path(fastact.formulas.__file__).parent
TOOLS = Path(__file__).parents[2] / "tools"
COMPILED = [
    p for p in sorted(FORMULAS.rglob("*.py")) if passes.holds_formulas(p.read_text("utf-8"))
]
ONLY_POSITIVE = tuple(a.name for a in ACTIVATIONS if a.domain[0] == 0)
CONDITIONS = {"DOUBLE", "TABLES", "STEPPED", "FUSED", "any_lane", "all_lanes", "is_moderate"}
CONDITIONS |= {"is_given", "is_masked", "is_carrying", "is_overlapped"}
RECORDS = passes.records(node for p in COMPILED for node in ast.parse(p.read_text("utf-8")).body)


def faults(source):
    """What would compile, and then mean something else in C or under Numba."""
    tree = ast.parse(source)
    for function in (node for node in tree.body if isinstance(node, ast.FunctionDef)):
        nodes = list(ast.walk(function))
        flags = {a.arg for a in function.args.args if ast.unparse(a.annotation) == "bool"}
        for node in nodes:
            if isinstance(node, ast.Assign) and is_uniform(node.value, flags):
                flags.add(node.targets[0].id)
            elif isinstance(node, ast.AnnAssign) and ast.unparse(node.annotation) == "bool":
                flags.add(node.target.id)
        counts = (node.iter for node in nodes if isinstance(node, ast.For))
        counting = {id(part) for count in counts for part in ast.walk(count)}
        for node in nodes:
            match node:
                case ast.Constant(value) if type(value) is int and id(node) not in counting:
                    yield "an integer: in C, 1/3 is 0"
                case ast.If(test) | ast.IfExp(test) if not is_uniform(test, flags):
                    yield "a branch on which lanes may disagree"
                case ast.Assign(value=ast.Compare()):
                    yield "a stored comparison without `: mask`"


def is_uniform(test, flags):
    match test:
        case ast.BoolOp(values=parts):
            return all(is_uniform(part, flags) for part in parts)
        case ast.UnaryOp(ast.Not(), operand) | ast.Call(ast.Name("seldom"), [operand]):
            return is_uniform(operand, flags)
        case ast.Constant(value):
            return isinstance(value, bool)
        case ast.Name(name) | ast.Call(ast.Name(name)):
            return name in CONDITIONS | flags
        case ast.Attribute(attr=name):
            return any(fields.get(name) == "bool" for fields in RECORDS.values())
    return False


@pytest.mark.parametrize("line", ["y = x * (1 / 3)", "y = x if x > 0.0 else -x", "left = x < 0.0"])
def test_the_search_finds_each_kind_of_fault(line):
    assert len(set(faults(f"def f(x: vec):\n    {line}"))) == 1
    assert {FORMULAS / "gelu.py", FORMULAS / "rows" / "softmax.py"} <= set(COMPILED)


@pytest.mark.parametrize("path", COMPILED, ids=lambda path: path.name)
def test_the_rules_are_kept(path):
    assert list(faults(path.read_text("utf-8"))) == []


def test_names_are_unique():
    names = [
        name for path in COMPILED for name in re.findall(r"(?m)^def (\w+)", path.read_text("utf-8"))
    ]
    assert len(names) == len(set(names))


@pytest.fixture(scope="module")
def plain_python():
    pytest.importorskip("cython")
    paths = (path.relative_to(FORMULAS).with_suffix("").parts for path in COMPILED)
    modules = (import_module(".".join(["fastact.formulas", *parts])) for parts in paths)
    return {name: value for module in modules for name, value in vars(module).items()}


@pytest.mark.parametrize(
    "kernel",
    [k for k in KERNELS if k.name in FUNCTION and "glu" not in k.name],
    ids=lambda k: k.name,
)
def test_formulas_run_as_plain_python(kernel, plain_python):
    for x in 0.9 if kernel.name.startswith(ONLY_POSITIVE) else -2.5, 0.3:
        arguments = [x, x - 0.1, x - 0.2][: len(kernel.inputs)]
        arguments += [0.25, 0.75][: len(kernel.parameters)]
        expected = getattr(fastact, kernel.name)(*arguments)
        assert plain_python[kernel.name](*arguments) == pytest.approx(expected, rel=1e-14)


@pytest.mark.parametrize("name", ["softmax", "log_softmax"])
def test_row_algorithms_run_as_plain_python(name, plain_python):
    x, bias, y = [0.5, 9.0, -1.0, 2.0], [0.0, 0.0, 1.0, -3.0], [math.nan] * 4
    plain_python[name](Row(4, absent={1}), x, bias, y, 2.0, 0.5, 4.0)
    options = {"scale": 2, "temperature": 0.5, "bias": bias, "where": [1, 0, 1, 1]}
    assert y == pytest.approx(getattr(fastact, name)(x, **options), rel=1e-14)


def test_a_pass_that_repeats_runs_as_plain_python(plain_python):
    x, y = [0.5, 0.9, -1.0, 0.7], [math.nan] * 4
    plain_python["sparsemax"](Row(4), x, y)
    assert y == pytest.approx([2 / 15, 8 / 15, 0, 5 / 15], rel=1e-14)


def test_an_algorithm_is_cut_into_steps():
    (definition,) = ast.parse(
        "def centred(row: Row, x: Entries, y: Entries, scale: vec):\n"
        "    with each_entry(row) as i:\n"
        "        z = entry(x, i, -INFINITY) * scale\n"
        "        top = row_max(z)\n"
        "    half = top / 2.0\n"
        "    with each_entry(row) as i:\n"
        "        put(y, i, z - half)\n"
    ).body
    algorithm = passes.split("centred", {"centred": definition})
    first, second = (ast.unparse(each.step).splitlines() for each in algorithm.passes)
    z = "z = entry(x, i, -INFINITY) * scale"
    assert first == [z, "top = add_to_max(top, i, z)", "keep(i, 0, z)"]
    recalling = ["if is_kept(i, 0):", "    z = kept(i, 0)", "else:", f"    {z}"]
    assert second == [*recalling, "put(y, i, z - half)"]
    assert [ast.unparse(stage) for stage in algorithm.stages] == ["", "half = top / 2.0", ""]
    assert set(algorithm.passes[1].variables) == {"scale", "half"}
    assert len(passes.split("centred", {"centred": definition}, writes=False).passes) == 1


def test_the_fitter_reproduces_the_coefficients(tmp_path):
    # In a process of its own, because it sets mpmath's precision for everyone.
    script = "import fit, sys; fit.Path(sys.argv[1]).write_text(fit.module_text())"
    fitted = tmp_path / "coefficients.py"
    subprocess.run([sys.executable, "-c", script, fitted], cwd=TOOLS, check=True)
    committed = FORMULAS / "coefficients.py"
    assert fitted.read_text() == committed.read_text(), "run `python tools/fit.py`"
