"""Cuts a row algorithm into its passes, which is the form that every driver runs.

An algorithm reads like the textbook. The body of `with each_entry(row) as i:` is the *step* of one
pass, and all else is worked out once for each row:

    with each_entry(row) as i:
        z = entry(x, i, -INFINITY)
        top = row_max(z)
    with each_entry(row) as i:
        put(y, i, z - top)

Here that becomes the statements `top, = run_pass(0)` and `run_pass(1, top=top)`, and two steps in
which all that was implicit is spelled out:

    z = entry(x, i, -INFINITY)          if is_kept(i, 0):
    top = add_to_max(top, i, z)             z = kept(i, 0)
    keep(i, 0, z)                       else:
                                            z = entry(x, i, -INFINITY)
                                        put(y, i, z - top)

The build reads this file too, so it imports nothing of fastact.
"""

import ast
from collections.abc import Iterable, Iterator, Mapping
from copy import deepcopy
from typing import Any, NamedTuple

Statements = list[ast.stmt]

# What a step may ask for, and the function of `totals` that takes in one more term of it.
REDUCTIONS = {
    "row_max": "add_to_max",
    "row_sum": "add_to_sum",
    "row_sum_of_finite": "add_to_finite_sum",
    "row_sum_closely": "add_to_close_sum",
    "row_sum_loosely": "add_to_finite_sum",
    "row_count": "add_to_count",
}


class Reduction(NamedTuple):
    name: str
    kind: str  # one of REDUCTIONS
    condition: str  # of the `if` that it stands under. Where that fails, its result means nothing

    @property
    def is_max(self) -> bool:
        return self.kind == "row_max"

    @property
    def is_compensated(self) -> bool:
        """Whether its lanes add up with one rounding in all."""
        return self.kind not in ("row_max", "row_count", "row_sum_loosely")


class Pass(NamedTuple):
    step: Statements
    reductions: tuple[Reduction, ...]
    variables: tuple[str, ...]  # those with one value for each row that the step reads
    is_nested: bool  # under an `if` or a `for`, so that not every row takes it exactly once


class Kept(NamedTuple):
    """A value for each entry, which one pass hands to later ones."""

    name: str
    first_pass: int
    last_pass: int


class Algorithm(NamedTuple):
    arguments: dict[str, str]  # the type of each, but for the row
    body: Statements
    passes: list[Pass]  # those that are not nested come first
    kept: list[Kept]
    types: dict[str, str]  # of the variables that have one value for each row

    @property
    def stages(self) -> list[Statements]:
        """The body, in the parts that lie before, between and after the passes of every row."""
        stages: list[Statements] = [[]]
        for statement in self.body:
            if pass_run_by(statement) is None:
                stages[-1].append(statement)
            else:
                stages.append([])
        return stages


def holds_formulas(source: str) -> bool:
    """The other files of fastact.formulas hold primitives, constants or tools."""
    return bool({"@cython.cfunc", "@row_algorithm"} & set(source.splitlines()))


def records(nodes: Iterable[ast.AST]) -> dict[str, dict[str, str]]:
    """The type of each field of each class."""
    return {n.name: dict(_annotations(n.body)) for n in nodes if isinstance(n, ast.ClassDef)}


def is_algorithm(node: ast.AST) -> bool:
    decorators = node.decorator_list if isinstance(node, ast.FunctionDef) else []
    return any(ast.unparse(decorator) == "row_algorithm" for decorator in decorators)


def pass_run_by(statement: ast.AST) -> int | None:
    match statement:
        case ast.Assign(value=ast.Call(ast.Name("run_pass"), [ast.Constant(int(number))])):
            return number
    return None


def names_in(nodes: Iterable[ast.AST], context: type = ast.expr_context) -> list[str]:
    """In order, and once each. A context of `ast.Load` or `ast.Store` narrows them."""
    names = (node for node in _nodes(nodes) if isinstance(node, ast.Name))
    return list(dict.fromkeys(name.id for name in names if isinstance(name.ctx, context)))


def split(name: str, algorithms: Mapping[str, ast.FunctionDef], writes: bool = True) -> Algorithm:
    """Unless it `writes`, a last pass that does nothing else is left out."""
    _, *parameters = algorithms[name].args.args
    arguments = {p.arg: ast.unparse(p.annotation or ast.Name("vec")) for p in parameters}
    body = _expanded(algorithms[name], algorithms)
    usual = [statement for statement in body if isinstance(statement, ast.With)]
    if not writes and usual and not any(_reductions(usual[-1].body)):
        body = [statement for statement in body if statement is not usual[-1]]
        usual.pop()
    nested = [node for node in _nodes(body) if isinstance(node, ast.With) and node not in usual]
    blocks = usual + nested
    reductions = [tuple(_reductions(block.body)) for block in blocks]
    steps = _Steps([block.body for block in usual])

    outside = _replaced(body, {block: ast.Pass() for block in blocks})
    per_row = names_in(outside, ast.Store) + [r.name for found in reductions for r in found]
    types = {name: kind for name, kind in arguments.items() if kind != "Entries"}
    types |= dict.fromkeys(per_row, "vec") | dict(_annotations(outside))

    passes, calls = [], {}
    for number, block in enumerate(blocks):
        step = steps.spelled_out(block.body, number if block in usual else None)
        results = [reduction.name for reduction in reductions[number]]
        variables = tuple(n for n in names_in(step, ast.Load) if n in types and n not in results)
        passes.append(Pass(step, reductions[number], variables, block in nested))
        given = "".join(f", {name}={name}" for name in variables)
        calls[block] = _like(block, f"[{', '.join(results)}] = run_pass({number}{given})")
    return Algorithm(arguments, _replaced(body, calls), passes, steps.kept, types)


def _expanded(definition: ast.FunctionDef, algorithms: Mapping[str, ast.FunctionDef]) -> Statements:
    """The body or, if that is one call of another algorithm, the other's with those arguments."""
    body = definition.body[bool(ast.get_docstring(definition)) :]
    match getattr(body[0], "value", None):
        case ast.Call(ast.Name(name)) as call if name in algorithms:
            names = (parameter.arg for parameter in algorithms[name].args.args)
            given = dict(zip(names, call.args, strict=False))
            given |= {str(keyword.arg): keyword.value for keyword in call.keywords}
            body = _expanded(algorithms[name], algorithms)
            uses = (node for node in _nodes(body) if isinstance(node, ast.Name))
            return _replaced(body, {use: given[use.id] for use in uses if use.id in given})
    return body


def _annotations(statements: Statements) -> Iterator[tuple[str, str]]:
    for node in _nodes(statements):
        if isinstance(node, ast.AnnAssign):
            yield ast.unparse(node.target), ast.unparse(node.annotation)


def _as_reduction(statement: ast.AST) -> tuple[str, str, ast.expr] | None:
    """Its result, its kind and its term."""
    match statement:
        case ast.Assign([ast.Name(name)], ast.Call(ast.Name(kind), [term])) if kind in REDUCTIONS:
            return name, kind, term
    return None


def _reductions(statements: Statements, condition: str = "True") -> Iterator[Reduction]:
    for statement in statements:
        if isinstance(statement, ast.If):
            yield from _reductions(statement.body, ast.unparse(statement.test))
        elif found := _as_reduction(statement):
            yield Reduction(found[0], found[1], condition)


class _Steps:
    """The steps of the passes that every row takes, and what they hand on to each other."""

    def __init__(self, bodies: list[Statements]) -> None:
        self.bodies = bodies
        self.source = {
            name: number
            for number, body in reversed(list(enumerate(bodies)))
            for name in names_in(body, ast.Store)
            if name not in (reduction.name for reduction in _reductions(body))
        }
        last_use = {name: n for n, body in enumerate(bodies) for name in self.inherited(body)}
        self.kept = [Kept(name, self.source[name], last) for name, last in last_use.items()]

    def inherited(self, statements: Statements) -> list[str]:
        own = names_in(statements, ast.Store)
        return [n for n in names_in(statements, ast.Load) if n in self.source and n not in own]

    def spelled_out(self, body: Statements, number: int | None) -> Statements:
        """A nested pass has no number. What was kept may be gone by the time that it runs."""
        terms = {}
        for node in _nodes(body):
            if found := _as_reduction(node):
                name, kind, term = found
                adding = f"{REDUCTIONS[kind]}({name}, i, {ast.unparse(term)})"
                terms[node] = _like(node, f"{name} = {adding}")
        keeping = [
            _like(body[-1], f"keep(i, {index}, {kept.name})")
            for index, kept in enumerate(self.kept)
            if kept.first_pass == number
        ]
        return self.recalling(body, number is not None) + _replaced(body, terms) + keeping

    def recalling(self, statements: Statements, may_be_kept: bool) -> Statements:
        """What gives them the values that they inherit: from where those are kept, or anew."""
        lines: Statements = []
        for name in self.inherited(statements):
            anew = _needed_for(name, self.bodies[self.source[name]])
            anew = self.recalling(anew, may_be_kept) + anew
            if may_be_kept:
                index = [kept.name for kept in self.kept].index(name)
                choice = _like(anew[-1], f"if is_kept(i, {index}): {name} = kept(i, {index})")
                choice.orelse = anew  # type: ignore[attr-defined]
                anew = [choice]
            lines += anew
        return lines


def _needed_for(name: str, body: Statements) -> Statements:
    """Those of the statements that go into its value, less their reductions."""
    body = _replaced(body, {node: ast.Pass() for node in _nodes(body) if _as_reduction(node)})
    wanted, needed = {name}, []
    for statement in reversed(body):
        if wanted & set(names_in([statement], ast.Store)):
            wanted |= set(names_in([statement], ast.Load))
            needed.append(statement)
    return needed[::-1]


def _like(original: ast.AST, source: str) -> ast.stmt:
    """A statement that a debugger shows at the original's line."""
    (statement,) = ast.parse(source).body
    return ast.increment_lineno(statement, getattr(original, "lineno", 1) - 1)


def _replaced(statements: Statements, replacements: Mapping[Any, ast.AST]) -> Statements:
    """A copy. `deepcopy` takes the nodes in its memo for ones that it has copied already."""
    return deepcopy(statements, {id(old): new for old, new in replacements.items()})


def _nodes(statements: Iterable[ast.AST]) -> Iterator[ast.AST]:
    return (node for statement in statements for node in ast.walk(statement))
