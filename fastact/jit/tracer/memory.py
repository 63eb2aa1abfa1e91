"""Traced loads and stores, at any alignment and stride. Addresses are plain integers.

Types go by NumPy's codes: "f", "d", "e", "E" (bfloat16), "?", and "l" or "q" (int64). Integers
and booleans that stand for floats have a kind, a size and that float's code, as in "u2f". A ">" in
front says that the bytes are swapped.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from typing import Any

from llvmlite import ir

from fastact.jit.tracer import x86
from fastact.jit.tracer.functions import call_shared
from fastact.jit.tracer.values import (
    DOUBLE,
    FLOAT,
    WORD,
    Number,
    Value,
    alike,
    call,
    choose,
    each,
    first_lanes,
    smaller,
    splat,
    trace,
    where,
)

_INT8, _INT16, _INT32 = ir.IntType(8), ir.IntType(16), ir.IntType(32)
STORED_AS = {"f": FLOAT, "d": DOUBLE, "e": _INT16, "E": _INT16, "?": _INT8, "l": WORD, "q": WORD}
STORED_AS |= {f"{k}{n}{f}": ir.IntType(8 * n) for k in "biu" for n in (1, 2, 4, 8) for f in "fdeE"}
STORED_AS |= {f">{code}": kind for code, kind in STORED_AS.items()}
ITEMSIZE = {c: {FLOAT: 4, DOUBLE: 8}.get(kind) or kind.width // 8 for c, kind in STORED_AS.items()}


def load(address: Value, kind: ir.Type = WORD) -> Value:
    builder = trace().builder
    return Value(builder.load(builder.inttoptr(address.llvm, kind.as_pointer()), align=1))


def store(address: Value, value: Value) -> None:
    builder = trace().builder
    builder.store(value.llvm, builder.inttoptr(address.llvm, value.llvm.type.as_pointer()), align=1)


def words(address: Value, count: int) -> tuple[Value, ...]:
    return tuple(load(address + 8 * i) for i in range(count))


def on_stack(kind: ir.Type, count: int = 1) -> Value:
    """The address of room for `count` values."""
    builder = trace().builder
    with builder.goto_entry_block():
        return Value(builder.ptrtoint(builder.alloca(ir.ArrayType(kind, count)), WORD))


def prefetch(address: Value) -> None:
    """Into the nearest cache. Any address will do."""
    pointer = address.cast("inttoptr", _INT8.as_pointer()).llvm
    call("llvm.prefetch.p0", ir.VoidType(), [pointer, _INT32(0), _INT32(3), _INT32(1)])


@dataclass
class Strip:
    """The `count` elements, at least one, that go into the lanes of a vector."""

    code: str
    address: Value
    stride: Any  # these two may be constants
    count: Any

    @classmethod
    def whole(cls, code: str, address: Value) -> "Strip":
        return cls(code, address, ITEMSIZE[code], trace().lanes)

    def read(self) -> Value:
        """Spare lanes are 0 or repeat another, so they hold nothing slow or invalid."""
        element = STORED_AS[self.code]
        vector = trace().vector(element)

        def gather() -> Value:
            buffer = on_stack(vector)
            emit = partial(_gather, self.code)
            call_shared(f"gather_{element}", emit, self.address, self.stride, self.count, buffer)
            return load(buffer, vector)

        def strided() -> Value:
            return choose(self.stride == 0, lambda: splat(load(self.address, element)), gather)

        def partly() -> Value:
            masked = partial(x86.load_some, first_lanes(self.count), self.address, vector)
            return choose(self._can_mask(), masked, strided)

        stored = choose(self._is_whole(), lambda: load(self.address, vector), partly, likely=True)
        return widen(self.code, stored)

    def write(self, value: Number) -> None:
        stored = narrow(self.code, Value(*alike(value)))

        def scatter() -> None:
            buffer = on_stack(stored.llvm.type)
            store(buffer, stored)
            _copy(self.code, self.count, buffer, ITEMSIZE[self.code], self.address, self.stride)

        def partly() -> None:
            masked = partial(x86.store_some, first_lanes(self.count), self.address, stored)
            choose(self._can_mask(), masked, scatter)

        choose(self._is_whole(), lambda: store(self.address, stored), partly, likely=True)

    def _is_whole(self) -> Any:
        is_full, is_dense = self.count == trace().lanes, self.stride == ITEMSIZE[self.code]
        if is_dense is True and isinstance(is_full, Value) and self._can_mask():
            return False  # a mask costs less than the test
        return is_full & is_dense

    def _can_mask(self) -> Number:
        return x86.can_mask(ITEMSIZE[self.code]) and self.stride == ITEMSIZE[self.code]


def _copy(
    code: str, count: Value, source: Value, source_step: Number, target: Value, target_step: Number
) -> None:
    kind = STORED_AS[code]
    each(count, lambda i: store(target + i * target_step, load(source + i * source_step, kind)))


def _from_lanes(code: str, addresses: Iterable[Value]) -> Value:
    """Unlike a load of elements that were stored singly, this does not wait for the stores."""
    vector = trace().vector(STORED_AS[code])(ir.Undefined)
    for lane, address in enumerate(addresses):
        number = load(address, STORED_AS[code])
        vector = trace().builder.insert_element(vector, number.llvm, WORD(lane))
    return Value(vector)


def _gather(code: str, address: Value, stride: Value, count: Value, buffer: Value) -> None:
    def whole() -> None:
        store(
            buffer, _from_lanes(code, accumulate([stride] * (trace().lanes - 1), initial=address))
        )

    def part() -> None:
        store(buffer, splat(load(address, STORED_AS[code])))
        _copy(code, count, address, stride, buffer, ITEMSIZE[code])

    choose(count == trace().lanes, whole, part, likely=True)


def copied_by_lanes(code: str, address: Value, stride: Value, count: Value, most: int) -> Value:
    """The address of a copy of 1 to `most` elements, read singly and stored as vectors."""
    lanes = trace().lanes
    copy = on_stack(trace().vector(STORED_AS[code]), most // lanes)

    def copy_vector(i: Value) -> None:
        indices = (smaller(count - 1, i * lanes + lane) for lane in range(lanes))
        vector = _from_lanes(code, (address + stride * index for index in indices))
        store(copy + i * (lanes * ITEMSIZE[code]), vector)

    each((count + (lanes - 1)) // lanes, copy_vector)
    return copy


def read_one(code: str, address: Value) -> Value:
    """One element, in every lane."""
    return widen(code, splat(load(address, STORED_AS[code])))


# Without F16C, LLVM would call a routine that Numba lacks, so float16 is then converted by hand.
_REBIAS = (127 - 15) << 23  # from float16's exponent to float32's
_HALF_NORMAL = 2.0**-14
_HALF_INFINITY, _HALF_NAN, _BRAIN_NAN = 0x7C00, 0x7E00, 0x7FC0


def widen(code: str, stored: Value) -> Value:
    """Numbers get the type that is computed. Masks and indices stay as they are."""
    if code[0] == ">":
        return widen(code[1:], _swapped(code, stored))
    if code[0] in "biu":
        whole = (stored != 0).cast("zext", _INT32) if code[0] == "b" else stored
        number = whole.cast("uitofp" if code[0] == "u" else "sitofp", trace().real)
        return widen(code[-1], narrow(code[-1], number))
    if code in "eEf":
        return _as_float32(code, stored).cast("fpext", trace().real)
    return stored.cast("fptrunc", trace().real) if code == "d" else stored


def _as_float32(code: str, stored: Value) -> Value:
    if code == "E":
        return (stored.cast("zext", _INT32) << 16).cast("bitcast", FLOAT)
    if code == "e" and x86.has("avx2", "avx512"):
        return stored.cast("bitcast", ir.HalfType()).cast("fpext", FLOAT)
    if code == "e":
        bits = stored.cast("zext", _INT32)
        size = bits & 0x7FFF
        normal = (size << 13) + _REBIAS
        normal = where(size >= _HALF_INFINITY, normal + _REBIAS, normal)
        subnormal = (normal + (1 << 23)).cast("bitcast", FLOAT) - _HALF_NORMAL
        unsigned = where(size < 0x400, subnormal.cast("bitcast", _INT32), normal)
        return (unsigned | (bits - size) << 16).cast("bitcast", FLOAT)
    return stored


def narrow(code: str, value: Value) -> Value:
    """Round to nearest, ties to even."""
    if code[0] == ">":
        return _swapped(code, narrow(code[1:], value))
    if code == "d":
        return value.cast("fpext", DOUBLE)
    if code == "f":
        return value.cast("fptrunc", FLOAT)
    if getattr(value.llvm.type, "element", value.llvm.type) == DOUBLE:
        value = _rounded_to_odd(value).cast("fptrunc", FLOAT)
    if code == "e" and x86.has("avx2", "avx512"):
        return value.cast("fptrunc", ir.HalfType()).cast("bitcast", _INT16)
    bits = value.cast("bitcast", _INT32)
    size = bits & 0x7FFFFFFF
    if code == "E":
        rounded = _shift_rounding(size, 16)
    else:
        # Counted in float16's smallest steps, a subnormal is rounded by adding 2**23.
        steps = size.cast("bitcast", FLOAT) * 2.0**24 + 2.0**23
        subnormal = steps.cast("bitcast", _INT32) & 0x7FF
        normal = smaller(_shift_rounding(size - _REBIAS, 13), _HALF_INFINITY)
        rounded = where(size < _REBIAS + (1 << 23), subnormal, normal)
    rounded = where(size > 0x7F800000, _BRAIN_NAN if code == "E" else _HALF_NAN, rounded)
    return (rounded | (bits >> 16) & 0x8000).cast("trunc", _INT16)


def _rounded_to_odd(value: Value) -> Value:
    """cext/conversions.cpp says why."""
    bits, dropped = value.cast("bitcast", WORD), (1 << 40) - 1
    return ((bits | (bits & dropped) + dropped) & ~dropped).cast("bitcast", DOUBLE)


def _swapped(code: str, stored: Value) -> Value:
    bits = stored.cast("bitcast", ir.IntType(8 * ITEMSIZE[code])).llvm
    name = f"llvm.bswap.v{bits.type.count}{bits.type.element}"
    return call(name, bits.type, [bits]).cast("bitcast", STORED_AS[code])


def _shift_rounding(bits: Value, places: int) -> Value:
    return (bits + ((bits >> places) & 1) + ((1 << places - 1) - 1)) >> places
