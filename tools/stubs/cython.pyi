"""What the formulas use of Cython's pure-Python mode, which ships no types for it."""

from collections.abc import Callable
from typing import TypeAlias, TypeVar

_Function = TypeVar("_Function", bound=Callable[..., object])

void: TypeAlias = None
compiled: bool

def cfunc(function: _Function) -> _Function: ...
