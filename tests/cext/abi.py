"""The entry points as the installed header declares them, and what their arguments' names mean."""

import re
from typing import NamedTuple

import ml_dtypes
import numpy as np

import fastact

DTYPES = {"f32": np.float32, "f64": np.float64, "f16": np.float16, "bf16": ml_dtypes.bfloat16}
SIZES = ("n", "batch", "outer", "rows", "len", "channels", "cols", "classes", "inner")

# Valid everywhere, and unlike the defaults and each other, so that a mix-up shows.
PARAMETERS = {
    "threshold": 0.25,
    "value": -2.0,
    "slope": 0.375,
    "offset": 0.625,
    "negative_slope": 0.125,
    "min_val": -0.75,
    "max_val": 1.5,
    "lambd": 0.875,
    "b": 3.0,
    "alpha": 1.25,
    "beta": 1.75,
    "scale": 0.5,
    "label_smoothing": 0.25,
    "ignore_index": -100,
    "causal": 1,
    "mean": 1,
}


class Entry(NamedTuple):
    symbol: str
    arguments: dict[str, str]  # each name's C type

    @property
    def name(self):
        return self.symbol.removeprefix("fastact_").rpartition("_")[0]

    @property
    def suffix(self):
        return self.symbol.rpartition("_")[2]

    @property
    def buffers(self):
        return [name for name, kind in self.arguments.items() if kind.endswith("*")]

    @property
    def outputs(self):
        return [name for name in self.buffers if not self.arguments[name].startswith("const")]

    @property
    def inputs(self):
        return [name for name in self.buffers if name not in self.outputs]

    @property
    def sizes(self):
        return [name for name in self.arguments if name in SIZES]

    @property
    def parameters(self):
        return {name: PARAMETERS[name] for name in self.arguments if name in PARAMETERS}

    def dtype(self, buffer):
        return np.dtype({"mask": np.uint8, "labels": np.int64}.get(buffer, DTYPES[self.suffix]))

    def axes(self, buffer):
        """The names of the sizes that make up a buffer's shape."""
        if buffer in ("bias", "weight", "dweight") and f"{buffer}_stride" not in self.arguments:
            return ["channels" if "channels" in self.sizes else "cols"]
        if buffer in ("labels", "losses") or ("logsumexp" in self.name and buffer in ("y", "grad")):
            return [size for size in self.sizes if size not in ("len", "cols", "classes")]
        return self.sizes


def declarations():
    """Each function of the header: its result's type, its name, and its arguments' types."""
    for result, name, arguments in re.findall(
        r"^(\w.*?) ?(fastact_\w+)\(([^)]*)\);", fastact.cdef(), re.M
    ):
        pairs = re.findall(r"\s*([^,]*?[ *])(\w+)(?:,|$)", arguments)
        yield result, name, {argument: kind.strip() for kind, argument in pairs}


ENTRIES = [
    Entry(name, arguments)
    for _, name, arguments in declarations()
    if name.rpartition("_")[2] in DTYPES
]
