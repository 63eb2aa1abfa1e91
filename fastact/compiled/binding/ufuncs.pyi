from typing import Any

import numpy as np

from fastact.catalogue import Kernel

def make_ufunc(kernel: Kernel, doc: str, bfloat16: np.dtype[Any] | None) -> np.ufunc: ...
