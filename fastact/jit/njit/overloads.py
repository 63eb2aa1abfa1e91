"""What a call of a public function becomes inside `@njit` code, given its arguments' types."""

import inspect
from collections.abc import Callable
from typing import Any

from fastact.catalogue import Axis, Function
from fastact.jit.compiler import define, jitable
from fastact.jit.njit.arguments import Arguments
from fastact.jit.njit.helpers import HELPERS
from fastact.jit.njit.loss_writer import LossWriter
from fastact.jit.njit.segment_writer import SegmentWriter
from fastact.jit.njit.sequences import conversion
from fastact.jit.njit.writer import Writer


def implementation(
    function: Function, public: Callable[..., Any], positional: Any, keywords: Any
) -> Any:
    """`public` may have fewer arguments than the catalogue, and another name for the first."""
    # Numba cannot compile keyword-only parameters, and has no use for annotations.
    signature = inspect.Signature(
        [
            inspect.Parameter(p.name, p.POSITIONAL_OR_KEYWORD, default=p.default)
            for p in inspect.signature(public).parameters.values()
            if p.kind is not p.VAR_KEYWORD
        ]
    )
    first, own_first = next(iter(signature.parameters)), function.arguments[0]
    arguments = Arguments(function, signature.bind(*positional, **keywords), {first: own_first})
    preamble = [f"{own_first} = {first}"] * (first != own_first)
    preamble += [conversion(name, kind) for name, kind in arguments.sequences.items()]
    for parameter in function.parameters:
        if parameter.name not in signature.parameters:
            preamble += [f"{parameter.name} = {parameter.default}"]

    def written(form: Function, *lines: str, **names: Any) -> Any:
        kind = LossWriter if form.is_loss else Writer
        writer = (SegmentWriter if form.axis is Axis.SEGMENTS else kind)(form, arguments)
        body = [*lines, *writer.lines]
        return define(function.name, str(signature)[1:-1], body, **HELPERS, **writer.names, **names)

    form = arguments.function
    if not form.soft:
        return written(form, *preamble)
    logits, labels = (operand.name for operand in form.inputs[:2])
    if not arguments.ndim(labels) == arguments.ndim(logits) > 0:
        return written(form, *preamble)
    # A column of indices has as many dimensions as probabilities do.
    by_index = f"return by_index({', '.join(signature.parameters)})"
    switch = f"if {labels}.shape != {logits}.shape: {by_index}"
    return written(form.soft, *preamble, switch, by_index=jitable(written(form)))
