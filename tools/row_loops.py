"""What the templates of the row loops need to know: each algorithm's passes, as Cython source."""

import ast
import runpy
from collections.abc import Iterable, Iterator
from copy import deepcopy
from functools import cached_property
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple

from catalogue import FORMS, Extent, Kernel, Kind, Operand, Parameter, Role

# By its path, because importing fastact needs a backend, which the build has yet to make.
passes = SimpleNamespace(
    **runpy.run_path(str(Path(__file__).parents[1] / "fastact/formulas/rows/passes.py"))
)
ANY_EXTRAS = "layout.extras"
Records = dict[str, dict[str, str]]  # the type of each field of each


class Copy(NamedTuple):
    """What one compiled copy of a sweep can meet. It lacks the code for all else."""

    across: bool
    extras: str = "0"  # a bit for each slot
    has_repeats: bool = False
    has_halves: bool | None = False  # the 16-bit types. None is either

    @property
    def is_general(self) -> bool:
        return self.has_halves is None

    @property
    def condition(self) -> str:
        terms = [f"layout.across == {self.across}"]
        terms += [f"IS_TUNED and has_halves == {self.has_halves}"] * (not self.is_general)
        terms += [f"layout.extras == {self.extras}"] * (self.extras != ANY_EXTRAS)
        terms += ["not layout.has_repeats"] * (not self.has_repeats)
        return " and ".join(terms)

    @property
    def case(self) -> str:
        """The fields of its `Case`, but for the last."""
        storage = {
            False: "NATIVE",
            True: "STORAGE_F16 if layout.job.storage == STORAGE_F16 else STORAGE_BF16",
            None: "NATIVE if DOUBLE else layout.job.storage",
        }
        return f"{self.across}, {self.extras}, {self.has_repeats}, {storage[self.has_halves]}"


class Rows(NamedTuple):
    records: Records
    functions: list[str]  # the source of those that the algorithms call
    programs: dict[Kernel, list["Program"]]  # the first that suits a job's operands takes it

    @property
    def every_program(self) -> list["Program"]:
        return [program for programs in self.programs.values() for program in programs]


def read(files: Iterable[Path], kernels: Iterable[Kernel]) -> Rows:
    nodes = [node for file in files for node in ast.parse(file.read_text("utf-8")).body]
    records = passes.records(nodes)
    algorithms = {node.name: node for node in nodes if passes.is_algorithm(node)}
    functions = [n for n in nodes if isinstance(n, ast.FunctionDef) and n.name not in algorithms]
    programs = {k: list(_programs(k, algorithms, records)) for k in kernels if k.rowwise}
    return Rows(records, [*map(ast.unparse, functions)], programs)


def _programs(kernel: Kernel, algorithms: dict, records: Records) -> Iterator["Program"]:
    """One for each optional operand that changes the passes, and then one for all given."""
    keys = {operand.key for operand in kernel.operands}
    fullest = passes.split(*_with_source(kernel, keys, algorithms))
    deciding = []
    for operand in (operand for operand in kernel.operands if operand.optional):
        without = passes.split(*_with_source(kernel, keys - {operand.key}, algorithms))
        if len(without.passes) != len(fullest.passes) or operand.selects:
            name = f"{kernel.name}_without_{operand.name}"
            yield Program(name, kernel, without, records, given=(), absent=(operand,))
            deciding.append(operand)
    yield Program(kernel.name, kernel, fullest, records, given=tuple(deciding), absent=())


def _with_source(kernel: Kernel, given: set[str], algorithms: dict) -> tuple[str, dict, bool]:
    name, writes = kernel.algorithm(given)
    return name, algorithms, writes


class Program:
    """An algorithm, with its arguments bound to a kernel's operands and parameters."""

    def __init__(
        self,
        name: str,
        kernel: Kernel,
        algorithm: passes.Algorithm,
        records: Records,
        given: tuple[Operand, ...],
        absent: tuple[Operand, ...],
    ) -> None:
        self.name, self.kernel, self.algorithm, self.records = name, kernel, algorithm, records
        self.given, self.absent = given, absent
        self.passes, self.stages = algorithm.passes, algorithm.stages
        self.usual = [number for number, each in enumerate(self.passes) if not each.is_nested]
        self.reductions = [r.name for each in self.passes for r in each.reductions]
        bound = zip(algorithm.arguments, kernel.formula_operands + kernel.parameters, strict=True)
        self.arguments = dict(bound)
        self.views = {
            n: o for n, o in self.arguments.items() if algorithm.arguments[n] == "Entries"
        }
        self.mask = next((o for o in kernel.operands if o.kind is Kind.MASK and not o.unused), None)

    def slot(self, operand: Operand) -> int:
        return self.kernel.operands.index(operand)

    @property
    def cursor_views(self) -> list[str]:
        operands = [f"operands[{self.slot(operand)}]" for operand in self.views.values()]
        return operands + ["flags"] * bool(self.mask) + ["visible"] * self.may_be_causal

    def reading(self, name: str) -> str:
        """An expression for a parameter or a per-row operand, in the group at hand."""
        source = self.arguments[name]
        if not isinstance(source, Operand):
            return self._parameter(source, f"usual_{name}")
        slot, is_given = self.slot(source), f"block.data[{self.slot(source)}] != NULL"
        if source.kind is Kind.INDEX:
            return f"read_positions(row, {slot})"
        if slot >= self.kernel.first_output:
            return is_given
        storage = "NATIVE" if source.kind is Kind.WIDE else "storage"
        return f"read_per_row(row, {slot}, {storage}) if {is_given} else <vec>1.0"

    def _parameter(self, parameter: Parameter, usual: str) -> str:
        """It may have a value for each row, or be divided by one that has."""
        names = [each.name for each in self.kernel.parameters]
        varying = names[names.index(parameter.name) - bool(parameter.dividend)]
        for operand in (o for o in self.kernel.row_parameters if o.name == varying):
            own = f"read_per_row(row, {self.slot(operand)}, NATIVE)"
            own += f" * job.parameters[{names.index(varying)}]"
            if parameter.dividend:
                values = {name: f"job.parameters[{k}]" for k, name in enumerate(names)}
                own = f"tempered({values.get(parameter.dividend, '1.0')}, {own})"
            return f"{own} if unlikely(block.data[{self.slot(operand)}] != NULL) else {usual}"
        return usual

    def bits(self, operands: Iterable[Operand]) -> int:
        return sum(1 << self.slot(operand) for operand in set(operands))

    @property
    def may_be_causal(self) -> bool:
        return any(form.kernel is self.kernel and "causal" in form.scalars for form in FORMS)

    def copies(self, overlaps: bool) -> list[Copy]:
        """The first that suits a job takes it. Each costs a few tenths of a second to compile."""
        repeats = any(o.extent is Extent.COLUMN or o.selects for o in self.views.values())
        repeats &= not any(operand.selects for operand in self.absent)
        is_attention = self.kernel.name == "softmax"
        general = [Copy(across, ANY_EXTRAS, True, has_halves=None) for across in (False, True)]
        plain = [Copy(across=False), Copy(across=True, has_repeats=repeats)]
        is_common = self.kernel.is_common and not any(operand.selects for operand in self.given)
        # A bias that broadcasts with x is as common down the columns as along the rows.
        peers = [o for o in self.kernel.extras if o.role is Role.PEER and not o.selects]
        for peer in peers * is_common:
            plain += [Copy(across, f"1 << {self.slot(peer)}", across) for across in (False, True)]
        if not overlaps:
            return plain + [Copy(True, ANY_EXTRAS)] * is_attention + general
        if not is_common:
            return plain[:1]
        single = [*(self.slot(operand) for operand in self.kernel.extras), "VISIBLE_SLOT"]
        masked = [Copy(False, f"1 << {slot}") for slot in single] * is_attention
        masked += [Copy(False, ANY_EXTRAS)] * self.may_be_causal
        return [*plain, Copy(across=False, has_halves=True), *masked, general[0]]

    def is_given(self, operand: Operand) -> str:
        if not operand.optional or operand in self.given + self.absent:
            return str(operand not in self.absent)
        if operand in self.kernel.extras:
            return f"case.extras >> {self.slot(operand)} & 1"
        return f"block.data[{self.slot(operand)}] != NULL"

    @cached_property
    def variables(self) -> dict[str, str]:
        """The fields of a group's record: all that one stage hands to a pass or another stage."""
        in_stages = [name for stage in self.stages for name in passes.names_in(stage)]
        shared = [name for name in in_stages if in_stages.count(name) > 1]
        names = self.reductions + [name for each in self.passes for name in each.variables] + shared
        return {name: self.algorithm.types[name] for name in names if name in self.algorithm.types}

    @property
    def record_vecs(self) -> int:
        """At most, since a `bool` may be padded to the size of one."""
        return sum(len(self.records.get(kind, [kind])) for kind in self.variables.values())

    def fields(self, number: int) -> Iterator[tuple[str, str]]:
        """The path and the type of each value that a pass reads from the record."""
        for name in self.passes[number].variables:
            kind = self.variables[name]
            if kind in self.records:
                yield from ((f"{name}.{field}", own) for field, own in self.records[kind].items())
            else:
                yield name, kind

    def operands_of(self, number: int) -> list[Operand]:
        """Those that a pass uses if it finds all that was kept for it."""
        step = [s for s in self.passes[number].step if not ast.unparse(s).startswith("if is_kept(")]
        named = [self.views[name] for name in passes.names_in(step) if name in self.views]
        return named + [self.mask] * bool(self.mask)

    def fetched_earlier(self, number: int) -> list[Operand]:
        earlier = [operand for before in range(number) for operand in self.operands_of(before)]
        return [operand for operand in self.views.values() if operand in earlier]

    def written_next(self, number: int) -> list[Operand]:
        following = self.operands_of(number + 1) if number + 1 in self.usual else []
        return [operand for operand in following if self.slot(operand) >= self.kernel.first_output]

    def inputs_of(self, stage: int) -> dict[str, Operand]:
        """The parameters and per-row operands that this stage or its pass is the first to need."""

        def needed(stage: int) -> list[str]:
            following = self.passes[stage].variables if stage in self.usual else ()
            return [*passes.names_in(self.stages[stage]), *following]

        earlier = {name for before in range(stage) for name in needed(before)}
        wanted = set(needed(stage)) - earlier - set(self.views)
        return {name: source for name, source in self.arguments.items() if name in wanted}

    def has_stage(self, stage: int) -> bool:
        return bool(self.stages[stage] or self.inputs_of(stage))

    def place(self, name: str) -> str:
        return f"record.{name}" if name in self.variables else name

    def stage_source(self, stage: int) -> str:
        return self._source(self.stages[stage], {})

    def step_source(self, number: int) -> str:
        own = enumerate(self.passes[number].reductions)
        return self._source(self.passes[number].step, {r.name: f"partials[{k}]" for k, r in own})

    def condition(self, reduction: passes.Reduction, record: str, row: str) -> str:
        places = {name: f"{record}.{name}" for name in self.variables} | {"row": f"&{row}"}
        return self._source(ast.parse(reduction.condition).body, places)

    def _source(self, statements: list[ast.stmt], places: dict[str, str]) -> str:
        views = {n: f"&row.operands[{self.slot(o)}]" for n, o in self.views.items()}
        places = {name: self.place(name) for name in self.variables} | views | places
        results = [self.slot(operand) for operand in self.kernel.row_results]
        module = _InCython(places, results).visit(ast.Module(deepcopy(statements), []))
        return ast.unparse(ast.fix_missing_locations(module))


class _InCython(ast.NodeTransformer):
    def __init__(self, places: dict[str, str], results: list[int]) -> None:
        self.places, self.results = places, results

    def visit_Name(self, name: ast.Name) -> ast.Name:
        return ast.Name(self.places.get(name.id, name.id))

    def visit_AnnAssign(self, statement: ast.AnnAssign) -> ast.AST:
        if statement.target.id in self.places:  # the record has declared it
            statement = ast.Assign([statement.target], statement.value)
        return self.generic_visit(statement)

    def visit_Assign(self, statement: ast.Assign) -> ast.AST:
        if (number := passes.pass_run_by(statement)) is None:
            return self.generic_visit(statement)
        return ast.parse(f"block.layout.run_pass(block, row.group, {number})").body[0]

    def visit_Return(self, statement: ast.Return) -> list[ast.stmt]:
        values = getattr(value := self.visit(statement.value), "elts", [value])
        writing = "if block.data[{0}]: write_per_row(row, {0}, {1})"
        lines = map(writing.format, self.results, map(ast.unparse, values))
        return ast.parse("\n".join(lines)).body
