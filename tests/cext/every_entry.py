"""Builds every_entry.c against a library, and compares its results with another's."""

import re

import ml_dtypes
import numpy as np

from abi import DTYPES, ENTRIES
from programs import HERE, link_flags, run


def _tables():
    """The values that fill inputs, repeated as often as it takes. Their counts are primes."""
    rng = np.random.default_rng(0)
    yield "labels", np.int64([0, 0, -100, 0, 0])
    yield "mask", np.uint8(rng.random(101) < 0.8)
    for suffix, dtype in DTYPES.items():
        wide = rng.choice([-1, 1], 200) * np.geomspace(1e-6, 800, 200)
        special = [0, -0.0, np.inf, -np.inf, np.nan, 1e-40, -1e-310, 3e38, -3e38]
        anything = rng.permutation([*rng.normal(0, 3, 300), *wide, *special])
        with np.errstate(all="ignore"):
            yield f"anything_{suffix}", anything.astype(dtype)
        yield f"one_{suffix}", np.ones(1, dtype)
        yield f"ordinary_{suffix}", rng.normal(0, 2, 211).astype(dtype)
        yield f"fractions_{suffix}", rng.uniform(0.1, 1, 223).astype(dtype)


def _works_on_rows(entry):
    return bool(
        {"len", "classes"} & {*entry.sizes} or "mask" in entry.inputs or "dweight" in entry.outputs
    )


def _table(entry, name):
    if name in ("labels", "mask"):
        return name
    if name == "targets" and "loss" in entry.arguments and "softmax" in entry.name:
        return "first_class"
    if entry.dtype(name) == np.float32 and entry.suffix != "f32":
        return "fractions_f32"
    if name in ("x", "gate", "a", "logits"):
        # One NaN would hide all else in its row.
        return f"{'ordinary' if _works_on_rows(entry) else 'anything'}_{entry.suffix}"
    return f"fractions_{entry.suffix}"


def _argument(entry, name):
    if name in entry.parameters:
        return str(entry.parameters[name])
    if name in entry.sizes:
        return f"s.{name}"
    if name == "loss":
        return "&(double){0}"
    if name == "mask" and _table(entry, entry.inputs[1]) == "first_class":
        return "NULL"
    if name not in entry.buffers:
        return "s.rows * s.stride" if name.endswith("_batch_stride") else "s.stride"
    if name == "offsets":
        return f"offsets({entry.buffers.index(name)}, s)"
    axes = [f"s.{axis}" for axis in entry.axes(name)]
    count = " * ".join(axes)
    if f"{name}_stride" in entry.arguments:
        count = f"({' * '.join(axes[:-1])} - 1) * s.stride + s.cols"
    place = f"{entry.buffers.index(name)}, {entry.dtype(name).itemsize} * ({count})"
    if name in entry.outputs:
        return f'output({place}, "{entry.dtype(name).name}")'
    if _table(entry, name) == "first_class":
        return f"first_class({place}, s, one_{entry.suffix}, sizeof one_{entry.suffix})"
    return f"input({place}, {_table(entry, name)}, sizeof {_table(entry, name)})"


def _source():
    for name, values in _tables():
        yield f"static const unsigned char {name}[] = {{{str(list(values.tobytes()))[1:-1]}}};"
    for entry in ENTRIES:
        arguments = ", ".join(_argument(entry, name) for name in entry.arguments)
        yield f"static fastact_status try_{entry.symbol}(Shape s) {{"
        yield f"    return {entry.symbol}({arguments});\n}}"
    yield "static const Entry ENTRIES[] = {"
    for entry in ENTRIES:
        yield f'    {{"{entry.symbol}", {len(entry.sizes[:3])}, try_{entry.symbol}}},'
    yield "    {0}};"


def build(folder, library, compiler="cc", flags=()):
    folder.mkdir(exist_ok=True)
    (folder / "entries.inc").write_text("\n".join(_source()))
    program = folder / "every_entry"
    run(
        compiler, *flags, HERE / "every_entry.c", f"-I{folder}", *link_flags(library), "-o", program
    )
    return program


def results(folder, *command, isa, **variables):
    """Each entry point with each of its outputs, from a command that runs every_entry."""
    length = 509  # takes in every input value, with whole vectors and a remainder
    assert run(*command, "*", length, length, folder / "results", **variables).strip() == isa
    entries, found = {entry.symbol: entry for entry in ENTRIES}, []
    with open(folder / "results", "rb") as file:
        while line := file.readline():
            symbol, size, dtype = line.decode().split()
            found.append((entries[symbol], np.frombuffer(file.read(int(size)), dtype)))
    return found


def _tolerance(entry, values):
    """A number of ULP, and the size below which a result's ULP stops shrinking."""
    if "softmax" in entry.name and "backward" not in entry.name and "entropy" not in entry.name:
        return 16, 0
    if re.match("(log_)?softm.._backward_full", entry.name):
        return 16, 10  # when cold, one entry takes its row, and terms of grad / temperature cancel
    if _works_on_rows(entry):
        return 128, np.abs(values[np.isfinite(values)]).max(initial=0)  # sums that can cancel
    if re.match("logaddexp|logdiffexp|softplus_inverse", entry.name):
        return 14, 1
    slope_crosses_zero = re.match("(gelu|geglu|silu|swi|mish|hard_swish).*backward", entry.name)
    return 14, 0.25 if slope_crosses_zero or "hard_sigmoid" in entry.name else 0


def assert_agree(actual, expected):
    """Two results that are each within their error bound are within twice that of each other."""
    for (entry, ours), (_, theirs) in zip(actual, expected, strict=True):
        info = ml_dtypes.finfo(ours.dtype)
        eps, tiny = float(info.eps), float(info.smallest_subnormal)
        ours, theirs = ours.astype(np.float64), theirs.astype(np.float64)
        ulps, floor = _tolerance(entry, theirs)
        ulps = 2 if info.bits == 16 else ulps
        np.testing.assert_allclose(
            ours, theirs, rtol=ulps * eps, atol=ulps * max(eps * floor, tiny), err_msg=entry.symbol
        )
