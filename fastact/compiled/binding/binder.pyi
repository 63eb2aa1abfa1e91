from collections.abc import Callable, Iterable
from contextvars import ContextVar
from typing import Any

from fastact.catalogue import Function

def follow(override: ContextVar[str], default: str) -> None: ...
def register(
    kinds: Iterable[type],
    unwrap: Callable[[Any, Any, bool], Any],
    wrap: Callable[[Any, Any], Any],
    note_written: Callable[[Any], None] | None = None,
) -> None: ...
def quick_way(function: Function, general: Callable[..., Any]) -> Callable[..., Any]: ...
