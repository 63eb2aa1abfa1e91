"""Builds every_entry.c against a library, and reads the results that it writes."""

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
        yield f"ordinary_{suffix}", rng.normal(0, 2, 211).astype(dtype)
        yield f"fractions_{suffix}", rng.uniform(0.1, 1, 223).astype(dtype)


def works_on_rows(entry):
    return bool(
        {"len", "classes"} & {*entry.sizes} or "mask" in entry.inputs or "dweight" in entry.outputs
    )


def _table(entry, name):
    if name in ("labels", "mask"):
        return name
    if name in ("x", "gate", "logits"):
        # One NaN would hide all else in its row.
        return f"{'ordinary' if works_on_rows(entry) else 'anything'}_{entry.suffix}"
    return f"fractions_{entry.suffix}"


def _argument(entry, name):
    if name in entry.parameters:
        return str(entry.parameters[name])
    if name in entry.sizes:
        return f"s.{name}"
    if name not in entry.buffers:
        return "s.rows * s.stride" if name == "mask_batch_stride" else "s.stride"
    axes = [f"s.{axis}" for axis in entry.axes(name)]
    count = " * ".join(axes)
    if f"{name}_stride" in entry.arguments:
        count = f"({' * '.join(axes[:-1])} - 1) * s.stride + s.cols"
    place = f"{entry.buffers.index(name)}, {entry.dtype(name).itemsize} * ({count})"
    if name in entry.outputs:
        return f"output({place})"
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
        yield f'    {{"{entry.symbol}", {len(entry.sizes)}, try_{entry.symbol}}},'
    yield "    {0}};"


def build(folder, library, compiler="cc", flags=()):
    (folder / "entries.inc").write_text("\n".join(_source()))
    program = folder / "every_entry"
    run(
        compiler, *flags, HERE / "every_entry.c", f"-I{folder}", *link_flags(library), "-o", program
    )
    return program


def read_results(path):
    entries = {entry.symbol: entry for entry in ENTRIES}
    with open(path, "rb") as file:
        while line := file.readline():
            symbol, size = line.decode().split()
            entry = entries[symbol]
            yield entry, np.frombuffer(file.read(int(size)), DTYPES[entry.suffix])
