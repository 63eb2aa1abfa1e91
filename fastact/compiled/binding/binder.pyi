from collections.abc import Callable, Iterable
from contextvars import ContextVar
from typing import Any

from fastact.catalogue import Function

class Wrapper:
    def __init__(
        self, kinds: Iterable[type], unwrap: Callable[..., Any], wrap: Callable[..., Any]
    ) -> None: ...

def follow(override: ContextVar[str], default: str) -> None: ...
def quick_way(function: Function, general: Callable[..., Any]) -> Callable[..., Any]: ...
