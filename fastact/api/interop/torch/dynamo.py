"""What `torch.compile` sees in place of fastact's insides. It is imported when the compiler is.

The compiler traces a public function's few lines, down to its way in. For that it is given a
stand-in, which puts the whole call into the graph. The next stage runs that graph on fake tensors,
and so reaches the operator as any other trace does.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from fastact.api.entry import general_way, way_into
from fastact.api.interop.torch import autograd, schemas
from fastact.api.interop.torch.tracing import call_by_name

_CONSTANTS = type(None), bool, int, float, str


def _stand_in(name: str, input_count: int, number_places: tuple[int, ...]) -> Callable[..., Any]:
    def stand_in(*arguments: Any) -> Any:
        inputs = [_as_operand(value) for value in arguments[:input_count]]
        has_tensor = any(isinstance(value, Tensor) for value in arguments[:input_count])
        needs_values = any(isinstance(arguments[place], Tensor) for place in number_places)
        rest = [_as_scalar(value) for value in arguments[input_count:]]
        if has_tensor and not needs_values and _fits_in_graph([*inputs, *rest]):
            return call_by_name(name, *inputs, *rest)
        return _between_graphs(name, *arguments)

    return stand_in


def _as_operand(value: Any) -> Any:
    """A 0-d array stays, since as a tensor it would lose its say in the result's type."""
    return torch.from_numpy(value) if type(value) is np.ndarray and value.ndim else value


def _as_scalar(value: Any) -> Any:
    """The compiler takes NumPy's scalars, such as `1 / np.sqrt(width)`, for 0-d arrays."""
    if isinstance(value, (np.ndarray, np.generic)):
        return torch.as_tensor(value).item() if value.ndim == 0 else torch.as_tensor(value)
    return value


def _fits_in_graph(value: Any) -> bool:
    if isinstance(value, (list, tuple)):
        return all(_fits_in_graph(each) for each in value)
    return isinstance(value, (Tensor, *_CONSTANTS))


@torch.compiler.disable  # type: ignore[untyped-decorator]
def _between_graphs(name: str, *arguments: Any) -> Any:
    """For a call on NumPy's arrays, another library's, or a parameter that is a tensor."""
    return call_by_name(name, *arguments)


def _register() -> None:
    torch.compiler.allow_in_graph(call_by_name)
    for function, name in schemas.NAME.items():
        count = len(function.inputs)
        numbers = tuple(
            place
            for place, scalar in enumerate(function.scalars, count)
            if scalar not in function.scalars_or_arrays
        )
        substitute = torch.compiler.substitute_in_graph(
            way_into(function), skip_signature_check=True
        )
        substitute(_stand_in(name, count, numbers))


def _hide(*functions: Callable[..., Any]) -> None:
    """Between two graphs, the compiler would start anew on each Python function that is called."""
    frames = torch._C._dynamo.eval_frame
    if hasattr(frames, "_FrameExecStrategy"):
        with_callees = frames._FrameExecStrategy(frames._FrameAction.SKIP, frames._FrameAction.SKIP)
        for function in functions:
            frames.set_code_exec_strategy(function.__code__, with_callees)


if hasattr(torch.compiler, "substitute_in_graph"):  # from PyTorch 2.5
    _register()
    _hide(general_way, autograd.record)
