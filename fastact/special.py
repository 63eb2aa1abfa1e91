"""Those functions of `scipy.special` that fastact has, with SciPy's signatures, defaults and types.

>>> from fastact.special import softmax
>>> softmax([[0.0, 0.0], [0.0, 0.0]])  # as in SciPy, the default is all axes
array([[0.25, 0.25],
       [0.25, 0.25]])
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.dtypes import Float16DType
from numpy.typing import ArrayLike

from fastact.api.dtypes import FLOAT64, is_python_number, is_whole
from fastact.api.entry import way_in
from fastact.functions import rows
from fastact.functions import softmax as softmaxes
from fastact.protocol import Array

__all__ = ["expit", "log_expit", "log_softmax", "logit", "logsumexp", "softmax", "softplus"]

Axes = int | tuple[int, ...] | None

# A call on a scalar is all overhead, so these skip the public functions' own.
_sigmoid, _log_sigmoid, _logit, _softplus = map(
    way_in, ("sigmoid", "log_sigmoid", "logit", "softplus")
)


def expit(x: ArrayLike, /, out: Any = None, **kwargs: Any) -> Any:
    """``1 / (1 + exp(-x))``, which is `fastact.sigmoid`. The keywords are a ufunc's."""
    if out is None and not kwargs and type(getattr(x, "dtype", None)) is not Float16DType:
        return _sigmoid(x, None, None)
    return _as_ufunc(lambda x, out: _sigmoid(x, None, out), _widened(x), out, kwargs)


def log_expit(x: ArrayLike, /, out: Any = None, **kwargs: Any) -> Any:
    """``log(expit(x))``, which is `fastact.log_sigmoid`. The keywords are a ufunc's."""
    if out is None and not kwargs and type(getattr(x, "dtype", None)) is not Float16DType:
        return _log_sigmoid(x, None, None)
    return _as_ufunc(lambda x, out: _log_sigmoid(x, None, out), _widened(x), out, kwargs)


def logit(x: ArrayLike, /, out: Any = None, **kwargs: Any) -> Any:
    """``log(x / (1 - x))``. The keywords are a ufunc's."""
    if out is None and not kwargs and type(getattr(x, "dtype", None)) is not Float16DType:
        return _logit(x, None, None)
    return _as_ufunc(lambda x, out: _logit(x, None, out), _widened(x), out, kwargs)


def softplus(x: ArrayLike, **kwargs: Any) -> Any:
    """``log(1 + exp(x))``. The keywords are a ufunc's."""
    out = kwargs.pop("out", None)
    return _as_ufunc(lambda x, out: _softplus(x, None, 1.0, out), _as_for_exp(x), out, kwargs)


def softmax(x: ArrayLike, axis: Axes = None) -> Any:
    """``exp(x) / sum(exp(x))`` along `axis`, or by default over the whole array."""
    return softmaxes.softmax(_as_for_exp(np.asarray(x)), axis)


def log_softmax(x: ArrayLike, axis: Axes = None) -> Any:
    """``log(softmax(x, axis))``, without its underflow."""
    return softmaxes.log_softmax(_as_for_exp(np.asarray(x)), axis)


def logsumexp(
    a: ArrayLike,
    axis: Axes = None,
    b: ArrayLike | None = None,
    keepdims: bool = False,
    return_sign: bool = False,
) -> Any:
    """``log(sum(b * exp(a)))`` along `axis`, or by default over the whole array.

    With `return_sign`, it gives the logarithm of the sum's size, and the sum's sign.
    """
    x = np.asarray(a)
    if b is not None:
        x, b = _promoted(a, b)
    x = np.atleast_1d(x)
    result = rows.logsumexp(x, axis, b=b, keepdims=bool(keepdims), return_sign=bool(return_sign))
    if return_sign and (not x.size or (b is not None and not np.size(b))):
        return result[0], np.sign(result[0])
    return result


def _as_ufunc(function: Callable[..., Any], x: Any, out: Any, keywords: dict[str, Any]) -> Any:
    if not keywords and (out is None or (type(out) is np.ndarray and out.shape == np.shape(x))):
        return function(x, out)
    if keywords.get("dtype") is not None:
        x = np.positive(x, dtype=keywords["dtype"], casting=keywords.get("casting", "same_kind"))
    return np.positive(function(x, None), out=out, **keywords)


def _widened(x: Any) -> Any:
    return x.astype(FLOAT64) if type(getattr(x, "dtype", None)) is Float16DType else x


def _as_for_exp(x: Any) -> Any:
    """NumPy's exp gives a narrow integer the narrowest float type that holds it."""
    dtype = getattr(x, "dtype", None)
    if isinstance(dtype, np.dtype) and dtype.kind in "iu" and dtype.itemsize < 4:
        return x.astype(np.result_type(dtype, np.float16))
    return x


def _promoted(*values: Any) -> list[Array]:
    """By NumPy's rule, in which integers have a say."""
    arrays = [np.asarray(value) for value in values]
    if not all(array.dtype.kind == "f" or is_whole(array.dtype) for array in arrays):
        return arrays
    weak = (v if is_python_number(v) else array for v, array in zip(values, arrays, strict=True))
    dtype = np.result_type(*weak, 1.0)
    return [array.astype(dtype, copy=False) for array in arrays]
