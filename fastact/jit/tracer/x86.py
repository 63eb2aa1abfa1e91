"""Instructions of AVX2 and AVX-512 that LLVM would not choose by itself."""

from collections.abc import Callable, Sequence

from llvmlite import ir

from fastact.jit.machine import ISA, REGISTER_BYTES
from fastact.jit.tracer.values import (
    WORD,
    Number,
    Value,
    alike,
    call,
    constant,
    joined,
    parts,
    trace,
)

_INT32 = ir.IntType(32)
_CURRENT_ROUNDING = _INT32(4)


def has(*isas: str) -> bool:
    """Scalars are left to LLVM, which may yet vectorise them or run them on a GPU."""
    return trace().lanes > 1 and ISA in isas


def register_lanes() -> int:
    return 8 * REGISTER_BYTES // trace().bits


def _by_registers(apply: Callable[..., Value], *operands: Number) -> Value:
    split = [parts(Value(operand), register_lanes()) for operand in alike(*operands)]
    return joined([apply(*(part.llvm for part in each)) for each in zip(*split, strict=True)])


def _suffix() -> str:
    return f"{'pd' if trace().bits == 64 else 'ps'}.{8 * REGISTER_BYTES}"


def instruction(name: str, *operands: Number) -> Value:
    """Apply "min" or "max" or, with AVX-512, "scalef" or "getexp"."""
    register = ir.VectorType(trace().real, register_lanes())
    if name in ("scalef", "getexp"):
        family = "avx512.mask"
        options = [register(ir.Undefined), ir.IntType(register.count)(-1), _CURRENT_ROUNDING]
    elif ISA == "avx512":
        family, options = "avx512", [_CURRENT_ROUNDING]
    else:
        family, options = "avx", []
    symbol = f"llvm.x86.{family}.{name}.{_suffix()}"
    return _by_registers(lambda *each: call(symbol, register, [*each, *options]), *operands)


def lookup(table: Sequence[float], key: Value) -> Value:
    """The table fills one register or, with AVX-512, two. The integer key's low bits choose."""
    width = register_lanes()
    register = ir.VectorType(trace().real, width)
    low, *high = (
        constant(register(list(table[i : i + width]))) for i in range(0, len(table), width)
    )
    name = f"avx512.vpermi2var.{_suffix()}" if high else _permutation()
    return _by_registers(lambda each: call(f"llvm.x86.{name}", register, [low, each, *high]), key)


def permuted(vector: Value, sources: Value) -> Value:
    """These lanes of the vector, which are known only at run time. Any CPU will do."""
    builder, result = trace().builder, vector.llvm
    if has("avx512") and trace().lanes == register_lanes():
        return call(f"llvm.x86.{_permutation()}", result.type, [result, sources.llvm])
    for lane in map(WORD, range(trace().lanes)):
        number = builder.extract_element(vector.llvm, builder.extract_element(sources.llvm, lane))
        result = builder.insert_element(result, number, lane)
    return Value(result)


def _permutation() -> str:
    """Of one register."""
    if ISA == "avx512":
        return f"avx512.permvar.{'df' if trace().bits == 64 else 'sf'}.512"
    return "avx2.permps"


def can_mask(itemsize: int) -> bool:
    """Whether a load or a store can leave out lanes, and touch no memory for them."""
    return has("avx512") or (has("avx2") and itemsize >= 4)


def load_some(lanes: Value, address: Value, vector: ir.Type) -> Value:
    """The other lanes are 0."""
    return call(_masked("load", vector), vector, [*_place(lanes, address, vector), vector(None)])


def store_some(lanes: Value, address: Value, value: Value) -> None:
    vector = value.llvm.type
    call(_masked("store", vector), ir.VoidType(), [value.llvm, *_place(lanes, address, vector)])


def _place(lanes: Value, address: Value, vector: ir.Type) -> list[ir.Value]:
    """A pointer, its alignment, and the lanes to use."""
    return [trace().builder.inttoptr(address.llvm, vector.as_pointer()), _INT32(1), lanes.llvm]


def _masked(name: str, vector: ir.Type) -> str:
    return f"llvm.masked.{name}.v{vector.count}{vector.element.intrinsic_name}.p0"
