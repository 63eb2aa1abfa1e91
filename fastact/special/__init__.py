"""A stand-in for `scipy.special`, with SciPy's signatures, defaults and types.

The functions in `__all__` run on fastact's kernels. Every other name is SciPy's own object.

>>> from fastact.special import softmax
>>> softmax([[0.0, 0.0], [0.0, 0.0]])  # as in SciPy, the default is all axes
array([[0.25, 0.25],
       [0.25, 0.25]])
"""

from typing import Any

from fastact.special import stand_ins as stand_ins
from fastact.special.elementwise import expit, log_expit, logit, softplus
from fastact.special.patching import Patch
from fastact.special.rows import log_softmax, logsumexp, softmax

# isort: split
from fastact.special import scipy_names  # last, so that it lies just before this in sys.modules

__all__ = ["expit", "log_expit", "log_softmax", "logit", "logsumexp", "softmax", "softplus"]


def patch() -> Patch:
    """Make SciPy's functions, and `np.logaddexp`, run on fastact's kernels in the whole process.

    Libraries that are already imported follow. The patch lasts until every handle is undone, by
    its `undo()` or by the end of its `with` block.
    """
    return Patch()


def __getattr__(name: str) -> Any:
    return globals().setdefault(name, scipy_names.find(name))
