from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

from fastact.catalogue import Function

def follow(override: ContextVar[str], default: str) -> None: ...
def quick_way(function: Function, general: Callable[..., Any]) -> Callable[..., Any]: ...
