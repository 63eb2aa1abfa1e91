"""The entry points as the installed header declares them, and what their arguments' names mean."""

import re
from typing import NamedTuple

import ml_dtypes
import numpy as np

import fastact

DTYPES = {"f32": np.float32, "f64": np.float64, "f16": np.float16, "bf16": ml_dtypes.bfloat16}
SIZES = ("n", "batch", "outer", "rows", "len", "channels", "cols", "classes", "inner", "segments")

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
    "cap": 2.5,
    "label_smoothing": 0.25,
    "temperature": 1.5,
    "grad": -3.0,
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
        """Less `loss`, which is one number."""
        return [name for name in self.arguments if name not in (*self.scalars, "loss")]

    @property
    def scalars(self):
        return [name for name, kind in self.arguments.items() if not kind.endswith("*")]

    @property
    def nullable(self):
        if "loss" in self.arguments:
            return set(self.buffers[2:])
        has_all = self.name.endswith("_full") or "x_batch_stride" in self.arguments
        return {"mask", *["bias", "temperature", "b", "sign"] * has_all}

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
        return {name: PARAMETERS[name] for name in self.scalars if name in PARAMETERS}

    def dtype(self, buffer):
        kind = self.arguments[buffer].removeprefix("const ").strip(" *")
        types = {"uint8_t": np.uint8, "int64_t": np.int64, "float": np.float32}
        return np.dtype(types.get(kind, DTYPES[self.suffix]))

    def axes(self, buffer):
        """The names of the sizes that make up a buffer's shape. `offsets` has one more element."""
        if "segments" in self.sizes:
            is_by_segment = buffer in ("y", "grad") and "logsumexp" in self.name
            middle = "segments" if is_by_segment else "len"
            return ["segments"] if buffer == "offsets" else ["outer", middle, "inner"]
        per_column = "bias", "weight", "dweight", "pos_weight"
        if buffer in per_column and f"{buffer}_stride" not in self.arguments:
            return [size for size in self.sizes if size in ("channels", "cols", "classes")]
        per_row = ["labels", "sample_weight", "temperature", "sign"]
        per_row += ["losses"] * ("softmax" in self.name)
        per_row += ["y", "grad"] * bool(re.search("logsumexp|softmax_entropy", self.name))
        if buffer in per_row:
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
