"""Instructions of AVX2 and AVX-512 that LLVM would not choose by itself."""

from collections.abc import Sequence

from llvmlite import ir

from fastact.jit.machine import ISA
from fastact.jit.tracer.values import BIT, Number, Value, alike, call, trace

_INT32 = ir.IntType(32)
_REGISTER_BITS = {"avx2": 256, "avx512": 512}
_CURRENT_ROUNDING = _INT32(4)


def has(*isas: str) -> bool:
    """Scalars are left to LLVM, which may yet vectorise them or run them on a GPU."""
    return trace().lanes > 1 and ISA in isas


def instruction(name: str, a: Number, b: Number) -> Value:
    """Apply "min", "max" or, with AVX-512, "scalef", a register at a time."""
    builder, real, lanes = trace()
    width = _REGISTER_BITS[ISA] // trace().bits
    kind = f"{name}.{'pd' if trace().bits == 64 else 'ps'}.{_REGISTER_BITS[ISA]}"
    register = ir.VectorType(real, width)
    if name == "scalef":
        symbol = f"avx512.mask.{kind}"
        options = [register(ir.Undefined), ir.IntType(width)(-1), _CURRENT_ROUNDING]
    elif ISA == "avx512":
        symbol, options = f"avx512.{kind}", [_CURRENT_ROUNDING]
    else:
        symbol, options = f"avx.{kind}", []
    operands = alike(a, b)

    def on_lanes(first: int, count: int) -> ir.Value:
        if count == width:
            parts = [builder.shuffle_vector(x, x, _lanes(first, count)) for x in operands]
            return call(f"llvm.x86.{symbol}", register, parts + options).llvm
        half = count // 2
        low, high = on_lanes(first, half), on_lanes(first + half, half)
        return builder.shuffle_vector(low, high, _lanes(0, count))

    return Value(on_lanes(0, lanes))


def has_lookup() -> bool:
    """For vectors of one register, as those of rows are."""
    return has("avx512") and trace().lanes * trace().bits == 512


def lookup(table: Sequence[float], key: Value) -> Value:
    _, real, lanes = trace()
    low, high = (trace().vector(real)(list(half)) for half in (table[:lanes], table[lanes:]))
    symbol = f"llvm.x86.avx512.vpermi2var.{'pd' if trace().bits == 64 else 'ps'}.512"
    return call(symbol, low.type, [low, key.llvm, high])


def load_first(count: Value, address: Value, otherwise: Value) -> Value:
    """Load the first `count` lanes, and touch no memory beyond them."""
    vector = otherwise.llvm.type
    return call(_masked("load", vector), vector, [*_place(count, address, vector), otherwise.llvm])


def store_first(count: Value, address: Value, value: Value) -> None:
    vector = value.llvm.type
    call(_masked("store", vector), ir.VoidType(), [value.llvm, *_place(count, address, vector)])


def _place(count: Value, address: Value, vector: ir.Type) -> list[ir.Value]:
    """A pointer, its alignment, and the lanes to use."""
    builder, _, lanes = trace()
    mask = (-1 >> (64 - count)).cast("trunc", ir.IntType(lanes))
    pointer = builder.inttoptr(address.llvm, vector.as_pointer())
    return [pointer, _INT32(1), builder.bitcast(mask.llvm, trace().vector(BIT))]


def _masked(name: str, vector: ir.Type) -> str:
    return f"llvm.masked.{name}.v{vector.count}{vector.element.intrinsic_name}.p0"


def _lanes(first: int, count: int) -> ir.Value:
    return ir.VectorType(_INT32, count)(list(range(first, first + count)))
