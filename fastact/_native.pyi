# The module also implements fastact.backends.protocol.Backend.
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

import numpy as np

from fastact.catalogue import Kernel
from fastact.operations.base import Operation

def follow(override: ContextVar[str], default: str) -> None: ...
def fast_path(operation: Operation) -> Callable[..., Any]: ...
def make_ufunc(kernel: Kernel, doc: str, bfloat16: np.dtype[Any] | None) -> np.ufunc: ...
