"""The functions that work along an axis."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastact.api.dtypes import is_float, is_python_number, is_whole
from fastact.functions import rows
from fastact.functions import softmax as softmaxes
from fastact.protocol import Array
from fastact.special.elementwise import as_for_exp
from fastact.special.originals import follows_array_api, is_labelled, is_plain, original

Axes = int | tuple[int, ...] | None


def softmax(x: ArrayLike, axis: Axes = None) -> Any:
    """``exp(x) / sum(exp(x))`` along `axis`, or by default over the whole array."""
    x, is_computed = _prepared(x)
    if not is_computed and (theirs := original("softmax")):
        return theirs(x, axis)
    return softmaxes.softmax(as_for_exp(np.asarray(x)), axis)


def log_softmax(x: ArrayLike, axis: Axes = None) -> Any:
    """``log(softmax(x, axis))``, without its underflow."""
    x, is_computed = _prepared(x)
    if not is_computed and (theirs := original("log_softmax")):
        return theirs(x, axis)
    return softmaxes.log_softmax(as_for_exp(np.asarray(x)), axis)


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
    a, is_computed = _prepared(a, keeps_subclass=True)
    if b is not None:
        b, is_b_computed = _prepared(b, keeps_subclass=True)
        is_computed &= is_b_computed
    if not is_computed and (theirs := original("logsumexp")):
        return theirs(a, axis, b, keepdims, return_sign)
    if b is not None:
        a, b = _promoted(a, b)
    x = np.atleast_1d(np.asarray(a))
    result = rows.logsumexp(x, axis, b=b, keepdims=bool(keepdims), return_sign=bool(return_sign))
    if return_sign and (not x.size or (b is not None and not np.size(b))):
        return result[0], np.sign(result[0])
    return result


def _prepared(value: Any, keeps_subclass: bool = False) -> tuple[Any, bool]:
    """The value, and whether it is fastact's to compute rather than SciPy's.

    A sequence comes back as an array, so that neither converts it again. `keeps_subclass` says
    that SciPy's function would compute with the methods of a subclass of ndarray.
    """
    if type(value) is not np.ndarray and not is_plain(value):
        if keeps_subclass and isinstance(value, np.ndarray):
            return value, False
        if follows_array_api() and not is_labelled(value):
            return value, False
    array = np.asarray(value)
    is_computed = is_float(array.dtype) or is_whole(array.dtype)
    if isinstance(value, list | tuple) or (is_computed and not is_python_number(value)):
        return array, is_computed
    return value, is_computed


def _promoted(*values: Any) -> list[Array]:
    """By NumPy's rule, in which integers have a say."""
    arrays = [np.asarray(value) for value in values]
    if not all(array.dtype.kind == "f" or is_whole(array.dtype) for array in arrays):
        return arrays
    weak = (v if is_python_number(v) else array for v, array in zip(values, arrays, strict=True))
    dtype = np.result_type(*weak, 1.0)
    return [array.astype(dtype, copy=False) for array in arrays]
