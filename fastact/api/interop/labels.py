"""Alignment by label, for pandas and xarray, whose labels are both pandas indexes."""

from typing import Any

import numpy as np
import pandas as pd

from fastact.api.call import Call
from fastact.api.geometry import spread


def positions(call: Call, name: str, labels: Any, wanted: Any) -> Any:
    """The indexer that puts an operand's labels in the wanted order, or None if they are in it.

    Labels that are missing or extra raise, where those libraries would fill in NaN or drop them.
    """
    if labels.equals(wanted):
        return None
    if len(labels) == len(wanted) and labels.is_unique and wanted.is_unique:
        indexer = labels.get_indexer(wanted)
        if (indexer >= 0).all():
            return indexer
    raise ValueError(
        f"{call.name}: the labels of {name} do not match those of the other operands:"
        f" {labels[:5].tolist()} against {wanted[:5].tolist()}, showing at most five"
    )


def are_names(labels: Any) -> bool:
    """Whether a loss's labels are text or categories, and so cannot be positions."""
    dtypes = labels.dtypes if isinstance(labels, pd.DataFrame) else [getattr(labels, "dtype", None)]
    if all(isinstance(dtype, pd.CategoricalDtype) for dtype in dtypes):
        return True
    if all(getattr(dtype, "kind", "O") in "biuf" for dtype in dtypes):
        return False
    return any(isinstance(label, str) for label in np.asarray(labels, object).flat)


def with_class_positions(call: Call, name: str, classes: Any) -> Call:
    """The same call on plain arrays, with each label replaced by its place in `classes`."""
    if not classes.is_unique:
        raise ValueError(f"{call.name}: {name} holds names, but two classes of logits share one")
    geometry, names = call.geometry(), np.asarray(call.arrays[name], object)
    found = classes.get_indexer(names.ravel()).reshape(names.shape)
    unknown = spread(found < 0, geometry.arrays[name], geometry.ndim)
    if "sample_weight" in call.arrays:
        weights = np.asarray(call.arrays["sample_weight"])
        unknown = unknown & (spread(weights, geometry.arrays["sample_weight"], geometry.ndim) != 0)
    if unknown.any():
        raise ValueError(
            f"{call.name}: {name} holds {names.flat[unknown.argmax()]!r}, which is not among the"
            f" classes of logits: {classes[:5].tolist()}, showing at most five"
        )
    return call.with_arrays(**{name: found})
