"""Runs the files of fastact.formulas on traced values, which leaves their LLVM code behind.

Python evaluates the expressions. Statements are walked here, so that a branch or a loop that
depends on the data is emitted, and one that does not is simply followed. Like Cython, this reads
the files as one and ignores their imports.
"""

import ast
from collections import namedtuple
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from types import CodeType
from typing import Any

from fastact import formulas
from fastact.formulas import coefficients, primitives
from fastact.formulas.rows import access as plain_access
from fastact.formulas.rows import passes
from fastact.jit.loops import access
from fastact.jit.tracer import primitives as traced_primitives
from fastact.jit.tracer.values import choose, fold, trace

Scope = dict[str, Any]  # local variables. The keywords "return" and "break" record those exits.

_NODES: list[Any] = [
    node
    for path in Path(formulas.__file__).parent.rglob("*.py")
    if passes.holds_formulas(source := path.read_text("utf-8"))
    for node in ast.parse(source).body
]
_DEFINITIONS = {node.name: node for node in _NODES if isinstance(node, ast.FunctionDef)}
_ALGORITHMS = {node.name: node for node in _NODES if passes.is_algorithm(node)}
_RECORDS = {name: namedtuple(name, fields) for name, fields in passes.records(_NODES).items()}


def formula(name: str) -> Callable[..., Any]:
    """A function of fastact.formulas, in the precision that is being traced."""
    function: Callable[..., Any] = _globals()[name]
    return function


@cache
def algorithm(name: str, writes: bool, is_lone: bool) -> passes.Algorithm:
    if is_lone and f"{name}_of_lone_row" in _ALGORITHMS:
        name = f"{name}_of_lone_row"
    return passes.split(name, _ALGORITHMS, writes)


def _globals() -> Scope:
    return _globals_for(trace().bits == 64, traced_primitives.octave_steps())


@cache
def _globals_for(double: bool, steps: int) -> Scope:
    twins = vars(traced_primitives) | vars(access)
    return {
        **_RECORDS,
        **{name: partial(_call, definition) for name, definition in _DEFINITIONS.items()},
        **{name: twins[name] for name in vars(primitives) | vars(plain_access) if name in twins},
        **{name: getattr(coefficients, name) for name in coefficients.SINGLE},
        **({} if double else coefficients.SINGLE),
        **(
            getattr(coefficients, f"{'DOUBLE' if double else 'SINGLE'}_{steps}")
            if steps > 1
            else {}
        ),
        "DOUBLE": double,
        "TABLES": steps >= 16,
        "STEPPED": steps > 1,
    }


def _call(definition: ast.FunctionDef, *arguments: Any, **keywords: Any) -> Any:
    names = [parameter.arg for parameter in definition.args.args]
    return run(definition.body, dict(zip(names, arguments, strict=False), **keywords)).get("return")


def run(statements: list[ast.stmt], scope: Scope) -> Scope:
    scope = dict(scope)
    for place, statement in enumerate(statements):
        match statement:
            case ast.Assign([target], value) | ast.AnnAssign(target, _, ast.expr() as value):
                _assign(target, _evaluate(value, scope), scope)
            case ast.Expr(value):
                _evaluate(value, scope)
            case ast.Return(value):
                return {"return": value and _evaluate(value, scope)}
            case ast.Pass():
                pass
            case ast.Break():
                return {**scope, "break": True}
            case ast.If(test, yes, no) if _contains(statement, ast.Return | ast.Break):
                # An arm may leave early, so what follows belongs to each arm.
                rest = statements[place + 1 :]
                return _branch(test, yes + rest, no + rest, scope)
            case ast.If(test, yes, no):
                scope = _branch(test, yes, no, scope)
            case ast.For(ast.Name(index), ast.Call(ast.Name("range"), [count]), _, []):
                scope |= _loop(statement, index, _evaluate(count, scope), scope)
            case _:
                raise NotImplementedError(f"a formula may not say: {ast.unparse(statement)}")
    return scope


def _assign(target: ast.expr, value: Any, scope: Scope) -> None:
    if isinstance(target, ast.Tuple | ast.List):
        for part, item in zip(target.elts, value, strict=True):
            _assign(part, item, scope)
    else:
        scope[ast.unparse(target)] = value


def _branch(test: ast.expr, yes: list[ast.stmt], no: list[ast.stmt], scope: Scope) -> Scope:
    return choose(_evaluate(test, scope), lambda: run(yes, scope), lambda: run(no, scope))


def _loop(loop: ast.For, index: str, count: Any, scope: Scope) -> Scope:
    """Returns the new values of the variables that the loop changes."""
    carried = {
        node.id: scope[node.id]
        for statement in loop.body
        for node in ast.walk(statement)
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store) and node.id in scope
    }
    if _contains(loop, ast.Break):
        carried["break"] = False

    def body(i: Any, state: Scope) -> Scope:
        before = {**scope, "break": False, **state, index: i}
        after = choose(before["break"], lambda: before, lambda: run(loop.body, before))
        return {name: after[name] for name in carried}

    final = fold(count, body, carried)
    return {name: value for name, value in final.items() if name != "break"}


def _evaluate(expression: ast.expr, scope: Scope) -> Any:
    def later(part: ast.expr) -> Callable[[], Any]:
        return partial(_evaluate, part, scope)

    match expression:  # the operators that a class cannot overload
        case ast.IfExp(test, yes, no):
            return choose(_evaluate(test, scope), later(yes), later(no))
        case ast.UnaryOp(ast.Not(), operand):
            return choose(_evaluate(operand, scope), lambda: False, lambda: True)
        case ast.BoolOp(operator, [first, *others]):
            rest = later(ast.BoolOp(operator, others) if others[1:] else others[0])
            if isinstance(operator, ast.And):
                return choose(_evaluate(first, scope), rest, lambda: False)
            return choose(_evaluate(first, scope), lambda: True, rest)
        case ast.Call(function, arguments, keywords):  # whose arguments may hold them
            given = [_evaluate(each, scope) for each in arguments]
            named = {str(each.arg): _evaluate(each.value, scope) for each in keywords}
            return _evaluate(function, scope)(*given, **named)
    return eval(_compiled(expression), _globals(), scope)


@cache
def _compiled(expression: ast.expr) -> CodeType:
    return compile(ast.Expression(expression), "<formula>", "eval")


def _contains(statement: ast.stmt, kinds: Any) -> bool:
    return any(isinstance(node, kinds) for node in ast.walk(statement))
