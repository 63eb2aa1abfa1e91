from collections.abc import Callable
from typing import Any

from fastact.catalogue import Kernel

class Shortcut:
    def __init__(
        self,
        general: Callable[..., Any],
        kernel: Kernel,
        way_in: Callable[..., Any],
        between: tuple[Any, ...],
        widened: str,
        ufunc: Callable[..., Any],
        kinds: set[type],
    ) -> None: ...
    def __call__(self, *arguments: Any, **keywords: Any) -> Any: ...
