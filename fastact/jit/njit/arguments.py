"""What the types of a call's arguments say, inside `@njit` code."""

import inspect
from typing import Any

from numba import TypingError, types

from fastact.catalogue import Function, Kind
from fastact.jit.njit.sequences import row_type


class Arguments:
    """`function` is the form that they select. Those that are None or left out are not `given`."""

    def __init__(
        self, function: Function, bound: inspect.BoundArguments, names: dict[str, str]
    ) -> None:
        self.function = function
        self.given: dict[str, Any] = {}
        self.nones = set()
        for parameter in bound.signature.parameters.values():
            name = names.get(parameter.name, parameter.name)
            kind = bound.arguments.get(parameter.name, parameter.default)
            kind = kind.value if isinstance(kind, types.Omitted) else kind
            if kind is None or isinstance(kind, types.NoneType):
                self.nones.add(name)
            elif isinstance(kind, types.Type):
                self.given[name] = kind
        # A tuple or list of numbers counts as an array, and `sequences` has its own type.
        self.sequences: dict[str, Any] = {}
        for name in (operand.name for operand in function.inputs):
            if (row := row_type(self.given.get(name))) is not None:
                self.sequences[name], self.given[name] = self.given[name], row
        if self.constant("approximate", False, "none", "tanh", True) in ("tanh", True):
            self.function = function.approximated or function
        if self.constant("return_sign", False, True):
            self.function = function.signed or function
        if function.alone and "grad" in self.nones:
            self.function = function.alone
        self.inputs = [
            o
            for o in function.inputs
            if (self.is_array(o.name) if o.or_scalar else o.name in self.given or not o.optional)
        ]
        self.real = self._real_type()
        for name in (scalar.name for scalar in function.parameters):
            is_array = name in function.scalars_or_arrays and self.is_array(name)
            if not is_array and not _is_real(self.given.get(name, types.float64)):
                raise self.refuse(f"{name} must be a real number")

    def refuse(self, fault: str) -> TypingError:
        return TypingError(f"{self.function.name}: {fault}")

    def constant(self, name: str, default: Any, *others: Any) -> Any:
        value = getattr(self.given[name], "literal_value", None) if name in self.given else default
        if value not in (default, *others):
            raise self.refuse(f"{name} must be one of the constants {(default, *others)}")
        return value

    def is_array(self, name: str) -> bool:
        return isinstance(self.given.get(name), types.Array)

    def ndim(self, name: str) -> int:
        return self.given[name].ndim if self.is_array(name) else 0

    def element(self, name: str) -> Any:
        return self.given[name].dtype if self.is_array(name) else self.given.get(name)

    def _is_like_a_mask(self, name: str) -> bool:
        """As a scalar or in a tuple or list, an integer is just a short way to write a float."""
        is_written_out = name in self.sequences or not self.is_array(name)
        refused = types.Boolean if is_written_out else types.Boolean | types.Integer
        return isinstance(self.element(name), refused)

    def _real_type(self) -> Any:
        """Numba's literals are float64, so a scalar counts only as the function's own input."""
        deciding = []
        for operand in self.inputs:
            name, element = operand.name, self.element(operand.name)
            if isinstance(element, types.BaseTuple | types.List | types.ListType):
                raise self.refuse(f"{name} must be an array, or a flat tuple or list of numbers")
            if operand.kind is Kind.MASK:
                if not isinstance(element, types.Boolean | types.Integer):
                    raise self.refuse(f"{name} must be a boolean array, or one of 0 and 1")
            elif not _is_real(element):
                raise self.refuse(f"{name} must be float32, float64, integer or boolean")
            elif operand.floats_only and self._is_like_a_mask(name):
                raise self.refuse(
                    f"{name} is added to {self.function.principal}, so it must hold floats. Pass a"
                    f" mask that keeps or hides entries as {self.function.mask}"
                )
            elif name in self.function.deciding:
                deciding += [element] * self.is_array(name)
        deciding = deciding or [self.element(self.function.principal)]
        floats = {element for element in deciding if isinstance(element, types.Float)}
        return types.float32 if floats == {types.float32} else types.float64


def _is_real(kind: Any) -> bool:
    return isinstance(kind, types.Integer | types.Boolean) or kind in (types.float32, types.float64)
