"""The copies in which a row kernel is compiled. The first that suits some rows takes them."""

from collections.abc import Iterator
from typing import NamedTuple

from catalogue import Kernel

ANY_EXTRAS, ANY_TILE = "rows.extras", 0


class Copy(NamedTuple):
    """What a copy knows to be constant. It lacks the code for every other case."""

    tile_rows: int | str = ANY_TILE  # or 1, 2 or "LANES"
    extras: int | str = 0  # a bit for each slot
    causal: bool = False  # whether the rows may be
    may_divide: bool = False  # by a temperature of each row's own
    hopeful: bool = False  # it stops at the first rare value
    halves: bool = False  # for the 16-bit types, and only those
    plain: bool = True  # as `Rows.plain`, with room to `keep`
    on_every_isa: bool = False

    @property
    def condition(self) -> str:
        if not self.plain:
            return "True"
        terms = {
            "IS_TUNED": not self.on_every_isa,
            "plain": True,
            "halves" if self.halves else "not halves": True,
            f"rows.tile_rows == {self.tile_rows} and not rows.replay": self.tile_rows != ANY_TILE,
            f"rows.extras == {self.extras}": self.extras != ANY_EXTRAS,
            "not rows.causal": not self.causal,
            # Or it would try again what the first copy has just given up.
            "rows.causal": self == Copy(2, causal=True, hopeful=True),
            "not has_divisors": not self.may_divide,
            "(rows.scratch != NULL or not rows.keeps)": self.hopeful,
        }
        return " and ".join(term for term, applies in terms.items() if applies)

    @property
    def storage(self) -> str:
        if self.halves:
            return "STORAGE_F16 if rows.job.storage == STORAGE_F16 else STORAGE_BF16"
        return "NATIVE" if self.plain else "rows.job.storage"


def row_copies(kernel: Kernel) -> Iterator[Copy]:
    is_attention = kernel.hopeful and "bias" in kernel.slots
    if kernel.hopeful:
        yield from (Copy(tile_rows, hopeful=True) for tile_rows in (2, 1))
    elif kernel.paired:
        yield Copy(2)
    if is_attention:
        mask, bias = 1 << kernel.slots["where"], 1 << kernel.slots["bias"]
        for extras in 0, mask, bias, mask | bias:
            yield Copy(2, extras, causal=True, hopeful=True)
        yield from (Copy("LANES", extras) for extras in (mask, bias))
    if kernel.paired:
        yield from (Copy(on_every_isa=True), Copy(halves=True))
    if kernel.extras or not kernel.paired:
        yield Copy(extras=ANY_EXTRAS, causal="bias" in kernel.slots)
    if is_attention:
        yield from (Copy(may_divide=True), Copy(extras=ANY_EXTRAS, causal=True, halves=True))
    yield Copy(extras=ANY_EXTRAS, causal=True, may_divide=True, plain=False)
