from typing import Any

import numpy as np

from fastact.catalogue import Kernel

def make_ufunc(
    kernel: Kernel, name: str, doc: str, letters: str, bfloat16: np.dtype[Any] | None
) -> np.ufunc: ...
def refuse_types(ufunc: np.ufunc, letters: str) -> None: ...
