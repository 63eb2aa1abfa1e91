"""Running a row algorithm on a block, whose groups take each stage and each pass together.

One group's work is a long chain of operations, which the next group's can then overlap.
"""

import ast
from functools import partial
from itertools import pairwise
from typing import Any

from fastact.catalogue import Extent, Kernel, Kind, Operand, Role
from fastact.formulas.rows.passes import Algorithm, names_in, pass_run_by
from fastact.jit.loops.access import Row, as_positions
from fastact.jit.loops.axes import Addresses
from fastact.jit.loops.interpreter import Scope, formula, run
from fastact.jit.loops.records import FIRST, Record
from fastact.jit.loops.sweep import Sweep
from fastact.jit.tracer.memory import read_one
from fastact.jit.tracer.values import Value, alike, each, map_state


class Program:
    """An algorithm, with the arguments that all rows have in `common`."""

    def __init__(
        self, kernel: Kernel, algorithm: Algorithm, codes: dict[str, str], addresses: Addresses
    ) -> None:
        self.kernel, self.algorithm = kernel, algorithm
        places = dict(zip(codes, addresses, strict=True))
        self.parameters = {
            p.name: read_one(codes[p.name], places[p.name]) for p in kernel.parameters
        }
        operands = {o.key: o.key if o.key in codes else None for o in kernel.formula_operands}
        self.names = dict(zip(operands | self.parameters, algorithm.arguments, strict=True))
        self.common = self._named(operands | self.parameters)

    def run_block(self, block: Row) -> None:
        body, stages = self.algorithm.body, self.algorithm.stages
        starts = [i for i, statement in enumerate(body) if pass_run_by(statement) is not None]
        records: Scope = {}

        def run_stage(number: int, g: Value) -> None:
            row = block.group(g)
            own = map_state(partial(Record.of_group, g), records) if number else self._read(row)
            helpers = {"row": row, "run_pass": partial(self._run_nested_pass, row)}
            scope = run(stages[number], self.common | own | helpers)
            if number == len(starts):
                return self._write(row, scope.get("return"))
            changed = {*names_in(stages[number], ast.Store), *(() if number else own)}
            for name in names_in(body[starts[number] :], ast.Load):
                if name in changed and name in scope:
                    records[name] = map_state(partial(Record.holding, g), scope[name])

        each(block.groups, partial(run_stage, 0))
        for number in range(len(starts)):
            records |= Sweep(self.kernel, self.algorithm, number, block).on_block(
                self.common, records
            )
            each(block.groups, partial(run_stage, number + 1))

    def run_lone_row(self, row: Row) -> None:
        """Its variables can stay in registers."""
        scope = self.common | self._read(row) | {"row": row}

        def run_pass(number: int, **variables: Any) -> list[Value]:
            return Sweep(self.kernel, self.algorithm, number, row).on_lone_row(scope | variables)

        self._write(row, run(self.algorithm.body, scope | {"run_pass": run_pass}).get("return"))

    def _run_nested_pass(self, row: Row, number: int, **variables: Any) -> list[Value]:
        records = map_state(partial(Record.holding, FIRST), variables)
        results = Sweep(self.kernel, self.algorithm, number, row).on_block(self.common, records)
        return [result[FIRST] for result in results.values()]

    def _named(self, values: Scope) -> Scope:
        """By the algorithm's names for them, instead of the kernel's."""
        return {self.names[key]: value for key, value in values.items()}

    def _read(self, row: Row) -> Scope:
        """The arguments that a group's rows have values of their own for."""
        kernel, parameters = self.kernel, self.parameters
        given = (operand for operand in kernel.row_parameters if operand.key in row.codes)
        own = {operand.name: parameters[operand.name] * _per_row(row, operand) for operand in given}
        for divisor, quotient in pairwise(kernel.parameters):
            if quotient.dividend and divisor.name in own:
                dividend = (parameters | own).get(quotient.dividend, 1.0)
                own[quotient.name] = formula("tempered")(dividend, own[divisor.name])
        operands = (o for o in kernel.formula_operands if o.extent is Extent.ROW)
        return self._named({operand.key: _per_row(row, operand) for operand in operands} | own)

    def _write(self, row: Row, results: Any) -> None:
        results = results if isinstance(results, tuple) else (results,)
        for operand, result in zip(self.kernel.row_results, results, strict=False):
            if operand.key in row.codes:
                row.per_row(operand.key).write(result)


def _per_row(row: Row, operand: Operand) -> Any:
    is_given = operand.key in row.codes
    if operand.role is Role.OUTPUT:
        return is_given
    values = row.per_row(operand.key).read() if is_given else Value(*alike(1.0))
    values = as_positions(row, values) if operand.kind is Kind.INDEX else values
    return row.spread(values) if is_given else values
