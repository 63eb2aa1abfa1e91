"""Alignment by label, for pandas and xarray, whose labels are both pandas indexes."""

from typing import Any

from fastact.api.call import Call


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
