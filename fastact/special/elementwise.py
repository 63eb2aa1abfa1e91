"""The functions that are ufuncs in SciPy, or take a ufunc's keywords."""

from collections.abc import Callable
from functools import update_wrapper
from typing import Any, TypeVar, cast

import numpy as np
from numpy.dtypes import Float16DType
from numpy.typing import ArrayLike

from fastact import dispatch
from fastact.api.dtypes import FLOAT64
from fastact.api.entry import way_in
from fastact.catalogue import KERNEL
from fastact.special.originals import Function, follows_array_api, is_labelled, is_plain, original

if dispatch.COMPILED:
    from fastact.compiled.binding.shortcut import Shortcut
    from fastact.special import ufuncs

Public = TypeVar("Public", bound=Function)

# What fastact calls each of them.
KERNEL_NAMES = {
    "expit": "sigmoid",
    "log_expit": "log_sigmoid",
    "logit": "logit",
    "softplus": "softplus",
}
# The arguments that each one's way in takes between x and `out`.
_BETWEEN = {"expit": (None,), "log_expit": (None,), "logit": (None,), "softplus": (None, 1.0)}
_WAYS_IN = {name: way_in(kernel) for name, kernel in KERNEL_NAMES.items()}

# Besides arrays, these go through a ufunc like SciPy's, which gives the result SciPy's kind and
# type. Masked arrays, and the classes of pandas and xarray, are added as they are met.
_UFUNC_KINDS: set[type] = {np.matrix, np.memmap, list, tuple, float, int, bool}
_UFUNC_KINDS.update(np.dtype(letter).type for letter in np.typecodes["AllInteger"] + "?efd")


def _with_shortcut(function: Public) -> Public:
    if not dispatch.COMPILED:
        return function
    name = function.__name__
    kernel, ufunc = KERNEL[KERNEL_NAMES[name]], getattr(ufuncs, name)
    # The letters of the other types that give float64.
    widened = "iIlLqQ?" if name == "softplus" else "bBhHiIlLqQ?e"
    shortcut = Shortcut(
        function, kernel, _WAYS_IN[name], _BETWEEN[name], widened, ufunc, _UFUNC_KINDS
    )
    return cast(Public, update_wrapper(shortcut, function))


@_with_shortcut
def expit(x: ArrayLike, /, out: Any = None, **kwargs: Any) -> Any:
    """``1 / (1 + exp(-x))``, which is `fastact.sigmoid`. The keywords are a ufunc's."""
    return _apply("expit", _widened, x, out, kwargs)


@_with_shortcut
def log_expit(x: ArrayLike, /, out: Any = None, **kwargs: Any) -> Any:
    """``log(expit(x))``, which is `fastact.log_sigmoid`. The keywords are a ufunc's."""
    return _apply("log_expit", _widened, x, out, kwargs)


@_with_shortcut
def logit(x: ArrayLike, /, out: Any = None, **kwargs: Any) -> Any:
    """``log(x / (1 - x))``. The keywords are a ufunc's."""
    return _apply("logit", _widened, x, out, kwargs)


@_with_shortcut
def softplus(x: ArrayLike, **kwargs: Any) -> Any:
    """``log(1 + exp(x))``. The keywords are a ufunc's."""
    out = kwargs.pop("out", None)
    return _apply("softplus", as_for_exp, x, out, kwargs)


def _apply(
    name: str, promoted: Callable[[Any], Any], x: Any, out: Any, keywords: dict[str, Any]
) -> Any:
    """Compute it, unless SciPy is there to take what fastact would refuse or give another type."""
    if not is_plain(x):
        if _is_new_to_ufuncs(x):
            _UFUNC_KINDS.add(type(x))
            return _call(globals()[name], x, out, keywords)
        if _may_differ_from_scipy(x) and (theirs := original(name)):
            return _call(theirs, x, out, keywords)
    try:
        return _as_ufunc(name, promoted(x), out, keywords)
    except TypeError:
        if not (theirs := original(name)):
            raise
    return _call(theirs, x, out, keywords)


def _is_new_to_ufuncs(x: Any) -> bool:
    is_masked = type(x).__name__ == "MaskedArray" and isinstance(x, np.ndarray)
    return dispatch.COMPILED and type(x) not in _UFUNC_KINDS and (is_masked or is_labelled(x))


def _may_differ_from_scipy(x: Any) -> bool:
    """Whether fastact's adapter for it might give another kind or type than SciPy does."""
    return is_labelled(x) or isinstance(x, np.matrix) or follows_array_api()


def _call(function: Function, x: Any, out: Any, keywords: dict[str, Any]) -> Any:
    return function(x, **keywords) if out is None else function(x, out=out, **keywords)


def _as_ufunc(name: str, x: Any, out: Any, keywords: dict[str, Any]) -> Any:
    kernel, between = _WAYS_IN[name], _BETWEEN[name]
    if not keywords and (out is None or (type(out) is np.ndarray and out.shape == np.shape(x))):
        return kernel(x, *between, out)
    if keywords.get("dtype") is not None:
        x = np.positive(x, dtype=keywords["dtype"], casting=keywords.get("casting", "same_kind"))
    return np.positive(kernel(x, *between, None), out=out, **keywords)


def _widened(x: Any) -> Any:
    return x.astype(FLOAT64) if type(getattr(x, "dtype", None)) is Float16DType else x


def as_for_exp(x: Any) -> Any:
    """NumPy's exp gives a narrow integer the narrowest float type that holds it."""
    dtype = getattr(x, "dtype", None)
    if isinstance(dtype, np.dtype) and dtype.kind in "iu" and dtype.itemsize < 4:
        return x.astype(np.result_type(dtype, np.float16))
    return x
