"""Nothing is exported without a test."""

import ast
from pathlib import Path

import fastact
from fastact.catalogue import GATES
from oracle import rows
from oracle.cases import CASES


def names_that_tests_use():
    for path in Path(__file__).parent.rglob("test_*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            match node:
                case ast.Attribute(value=ast.Name("fastact"), attr=name):
                    yield name
                case ast.ImportFrom(module="fastact", names=aliases):
                    yield from (alias.name for alias in aliases)


def test_every_export_has_a_test():
    # These are called by name, in loops over the catalogue and over the row references.
    in_loops = {case.kernel for case in CASES} | vars(rows).keys()
    in_loops |= {name + suffix for name in GATES for suffix in ("", "_backward")}
    assert set(fastact.__all__) - in_loops - set(names_that_tests_use()) == set()
