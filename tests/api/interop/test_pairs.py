"""Every function, through every adapter and every pair, equals the plain call on the aligned
data, or raises before it writes."""

import itertools
import zlib
from importlib.util import find_spec

import numpy as np
import pytest

from fastact.catalogue import FUNCTIONS, Axis
from random_calls import random_call

pytestmark = pytest.mark.filterwarnings("ignore:the matrix subclass")

LABELS = list("abcdef")


def shuffled(array, labels, rng):
    """The same labelled values, in another order along each axis."""
    orders = [rng.permutation(length) for length in array.shape]
    return array[np.ix_(*orders)], [
        np.array(own)[order] for own, order in zip(labels, orders, strict=True)
    ]


def as_pandas(array, axes, rng, shuffle):
    import pandas as pd

    labels = [LABELS[:length] for length in array.shape]
    if array.ndim not in (1, 2):
        return array
    array, labels = shuffled(array, labels, rng) if shuffle else (array, labels)
    return (pd.Series if array.ndim == 1 else pd.DataFrame)(array, *labels)


def as_data_array(array, axes, rng, shuffle):
    import xarray as xr

    labels = [LABELS[:length] for length in array.shape]
    array, labels = shuffled(array, labels, rng) if shuffle and axes else (array, labels)
    result = xr.DataArray(
        array, [(f"dim{axis}", own) for axis, own in zip(axes, labels, strict=True)]
    )
    return result.T if shuffle else result


def as_variable(array, axes, rng, shuffle):
    import xarray as xr

    variable = xr.Variable([f"dim{axis}" for axis in axes], array)
    return variable.T if shuffle else variable


def as_dask(array, axes, rng, shuffle):
    import dask.array as da

    return da.from_array(array, [int(rng.integers(2, 5)) for _ in axes])


def as_tensor(array, axes, rng, shuffle):
    import torch

    return torch.tensor(array)


class Subclass(np.ndarray):
    pass


WRAPPERS = {
    "numpy": lambda array, *_: array,
    "numpy.list": lambda array, *_: array.tolist(),
    "numpy.masked": lambda array, *_: np.ma.array(array),
    "numpy.subclass": lambda array, *_: array.view(Subclass),
    "pandas": as_pandas,
    "xarray": as_data_array,
    "xarray.variable": as_variable,
    "dask": as_dask,
    "torch": as_tensor,
}
INSTALLED = [name for name in WRAPPERS if find_spec(name.split(".")[0])]
# Operands of the second kind are matched to those of the first by their labels.
ALIGNED = {
    ("pandas", "pandas"),
    ("xarray", "xarray"),
    ("xarray", "xarray.variable"),
    ("xarray.variable", "xarray.variable"),
}


def plain(result):
    if hasattr(result, "compute"):
        result = result.compute(scheduler="sync")
    return np.ma.filled(
        np.ma.asarray(result.numpy() if hasattr(result, "numpy") else result), np.nan
    )


@pytest.mark.parametrize(("first", "others"), [*itertools.product(INSTALLED, repeat=2)])
def test_pairs(first, others):
    rng = np.random.default_rng(zlib.crc32(f"{first} {others}".encode()))
    # The activations share one shape of call, so a mixed pair tries some of them.
    functions = [
        f for f in FUNCTIONS if first == others or f.module != "activations" or rng.random() < 0.1
    ]
    refused = []
    for function in functions + [f for f in FUNCTIONS if f.is_loss] * 4:
        call = random_call(function, rng, 2 if "pandas" in (first, others) else 3)
        # A length of 1 has no labels to align by, nor has an axis that x lacks.
        repeating = [k for k, a in call.arrays.items() if 1 in a.shape or None in call.axes[k]]
        wrapped = {
            name: WRAPPERS[first](array, call.axes[name], rng, False)
            if name == function.principal
            else WRAPPERS[others](
                array,
                call.axes[name],
                rng,
                (first, others) in ALIGNED and function.axis is not Axis.CHANNELS,
            )
            for name, array in call.arrays.items()
            if name not in repeating or not others.startswith(("pandas", "xarray"))
        }
        expected = call()
        out = np.full(expected[-1].shape, 7.0)
        gives_out = rng.random() < 0.25 and len(expected) == 1 + function.is_loss
        try:
            results = call(**wrapped, out=out if gives_out else None)
        except (TypeError, ValueError) as error:
            assert str(error).startswith(f"{function.name}: ")
            assert (out == 7).all()
            refused += [] if gives_out else [error]
            continue
        for result, wanted in zip(results, expected, strict=True):
            np.testing.assert_allclose(
                plain(result), wanted, 1e-12, 1e-12, err_msg=str(call), strict=True
            )
    is_mixed = first != others and "xarray" in first + others
    assert len(refused) < len(functions) if is_mixed else refused == []


@pytest.mark.parametrize("holder", [name for name in ("dask", "torch") if name in INSTALLED])
@pytest.mark.parametrize(
    "function", [f for f in FUNCTIONS if f.module != "activations"], ids=lambda f: f.name
)
def test_masks_mean_the_same_beside_other_arrays(function, holder, rng):
    for _ in range(4):
        call = random_call(function, rng)
        name = rng.choice([name for name in call.arrays if name != "offsets"])
        masked = np.ma.array(call.arrays[name], mask=rng.random(call.arrays[name].shape) < 0.3)
        if np.shape(call.arrays.get("labels", 0)) == np.shape(call.arrays[function.principal]):
            continue  # what remains of the probabilities would not sum to 1
        others = {k: WRAPPERS[holder](a, call.axes[k], rng, False) for k, a in call.arrays.items()}
        for result, wanted in zip(
            call(**others | {name: masked}), call(**{name: masked}), strict=True
        ):
            np.testing.assert_allclose(
                plain(result), plain(wanted), 1e-12, 1e-12, err_msg=str(call)
            )
