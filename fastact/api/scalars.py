"""Checks of the arguments that are not arrays."""

import ctypes
import math
import operator
import sys
from array import array
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from numbers import Real
from typing import Any

import numpy as np

from fastact.api.dtypes import DType, compute_type
from fastact.catalogue import Domain, Function

REDUCTIONS = ("mean", "sum", "none")


def refuse_tracer(function: str, name: str, value: Any) -> None:
    for module, kind, library in (
        ("jax.core", "Tracer", "JAX"),
        ("autograd.tracer", "Box", "autograd"),
    ):
        if isinstance(value, getattr(sys.modules.get(module), kind, ())):
            raise TypeError(
                f"{function}: {name} is being traced by {library}, which cannot see into fastact's"
                f" compiled code. Call fastact outside the traced function, or use {library}'s own"
                " functions in it"
            )


def real_number(function: str, name: str, value: Any) -> float:
    if isinstance(value, Real):
        try:
            return float(value)
        except OverflowError:
            return -math.inf if value < 0 else math.inf
    refuse_tracer(function, name, value)
    if getattr(value, "requires_grad", False) and sys.modules["torch"].is_grad_enabled():
        raise ValueError(f"{function}: {name} requires grad, but a parameter gets no gradient")
    is_scalar = getattr(value, "ndim", None) == 0 and hasattr(value, "item")
    if is_scalar and not np.any(getattr(value, "_mask", False)) and isinstance(value.item(), Real):
        return float(value.item())
    raise TypeError(f"{function}: {name} must be a real number, not {type(value).__name__}")


def parameter_values(
    function: Function, options: Mapping[str, Any], dtype: DType
) -> Sequence[float]:
    """The kernel's parameters as it sees them, which is rounded to the compute type."""
    values = [
        value
        if type(value := options.get(p.name, p.default)) is float
        else real_number(function.name, p.name, value)
        for p in function.kernel.parameters
        if not p.dividend
    ]
    return _seen(function, array("d", values).tobytes(), dtype)  # as floats, -0.0 would equal 0.0


@lru_cache(256)
def _seen(function: Function, packed: bytes, dtype: DType) -> tuple[float, ...]:
    given, values = {"1": 1.0}, iter(array("d", packed))
    seen: list[float] = []
    for name, _, domain, dividend, _ in function.kernel.parameters:
        if not dividend:
            value = next(values)
        elif seen[-1] == 0:
            seen.append(math.inf)
            continue
        else:
            divisor = next(reversed(given))
            name, value = f"{dividend} / {divisor}", given[dividend] / given[divisor]
        seen.append(checked(function.name, name, value, domain, dtype, seen, [*given.values()]))
        given[name] = value
    return tuple(seen)


def checked(
    function: str,
    name: str,
    value: float,
    domain: Domain,
    dtype: DType,
    seen: Sequence[float] = (),
    given: Sequence[float] = (),
) -> float:
    """The value as a kernel sees it. The earlier parameters come both `seen` and as `given`."""
    if _allows(domain, result := rounded(value, dtype), seen):
        return result
    found = f"{value}"
    if _allows(domain, value, given):
        found += f", which is {result} in {compute_type(dtype)}"
    raise ValueError(f"{function}: {name} must be {domain.text}, not {found}")


def rounded(value: float, dtype: DType) -> float:
    return value if dtype.itemsize == 8 else ctypes.c_float(value).value


def _allows(domain: Domain, value: float, earlier: Sequence[float]) -> bool:
    lowest = earlier[-1] if domain.lowest is None else domain.lowest
    return lowest <= value <= domain.highest and (domain.has_zero or value != 0)


def wants_tanh(function: str, approximate: Any) -> bool:
    if isinstance(approximate, (bool, np.bool_)):  # older `torch.compile` cannot trace a union
        return bool(approximate)
    if approximate == "tanh":
        return True
    raise ValueError(
        f"{function}: approximate must be 'none', 'tanh', True or False, not {approximate!r}"
    )


def flag(function: str, name: str, value: Any) -> bool:
    if not isinstance(value, (int, np.bool_, np.integer)):  # as above, not a union
        raise TypeError(f"{function}: {name} must be True or False, not {type(value).__name__}")
    return bool(value)


def integer(function: str, name: str, value: Any) -> int:
    if not isinstance(value, bool):
        with suppress(TypeError):
            return operator.index(value)
    raise TypeError(f"{function}: {name} must be an integer, not {value!r}")


def length(function: str, name: str, value: Any) -> Any:
    """An integer that is not negative, or the symbol that stands for one in PyTorch's compiler."""
    if isinstance(value, getattr(sys.modules.get("torch"), "SymInt", ())):
        return value
    if (value := integer(function, name, value)) < 0:
        raise ValueError(f"{function}: {name} must not be negative, but is {value}")
    return value


def reduction(function: str, value: Any) -> str:
    if not isinstance(value, str) or value not in REDUCTIONS:
        raise ValueError(f"{function}: reduction must be 'mean', 'sum' or 'none', not {value!r}")
    return value
