"""The simplest driver: plain Python on one row, so that an algorithm can run in a debugger."""

import ast
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

from fastact.formulas.coefficients import LARGEST
from fastact.formulas.rows.access import Step
from fastact.formulas.rows.passes import Statements, is_algorithm, split
from fastact.formulas.rows.totals import Partial

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def row_algorithm(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Marks a function that is written as its passes."""
    file = function.__code__.co_filename

    @wraps(function)
    def run(*arguments: Any, **keywords: Any) -> Any:
        nodes: list[Any] = ast.parse(Path(file).read_text("utf-8")).body
        algorithm = split(function.__name__, {n.name: n for n in nodes if is_algorithm(n)})
        names = zip(["row", *algorithm.arguments], arguments, strict=False)
        scope = {**function.__globals__, **dict(names), **keywords}

        def execute(statements: Statements, variables: dict[str, Any]) -> None:
            module = ast.fix_missing_locations(ast.Module(statements, []))
            exec(compile(module, file, "exec"), variables)

        def run_pass(number: int, **variables: Any) -> list[float]:
            step, reductions, *_ = algorithm.passes[number]
            variables = scope | variables
            variables |= {r.name: Partial(*[-LARGEST * r.is_max] * 2) for r in reductions}
            for index in range(scope["row"].length):
                variables["i"] = Step(scope["row"], index)
                execute(step, variables)
            return [(max if r.is_max else sum)(variables[r.name]) for r in reductions]

        (definition,) = ast.parse("def body(): pass").body
        definition.body = algorithm.body  # type: ignore[attr-defined]
        scope["run_pass"] = run_pass
        execute([definition], scope)
        return scope["body"]()

    return run
