from collections.abc import Callable, Iterable
from typing import Any

class Wrapper:
    def __init__(
        self, kinds: Iterable[type], unwrap: Callable[..., Any], wrap: Callable[..., Any]
    ) -> None: ...
