"""Operands of another type than the call's. A kernel is compiled to convert them as it goes."""

from collections.abc import Mapping

from fastact.api.dtypes import DType, compute_type, is_float
from fastact.catalogue import Kernel, Kind, Operand

FEW = 1024  # elements. Casting them costs less than a kernel for their type takes to compile


def loop_types(
    kernel: Kernel, dtypes: Mapping[Operand, DType], dtype: DType
) -> dict[Operand, DType]:
    """The float type that each operand stands for, as `run_job` has it in cext/runtime/run.c."""
    wide = compute_type(dtype)
    floats = [operand for operand in dtypes if operand.kind is Kind.FLOAT]
    rounded = (dtypes[o] for o in floats if not o.unused and o not in kernel.row_results)
    if any(is_float(own) and own.type is not dtype.type for own in rounded):
        dtype = wide
    return dict.fromkeys(floats, dtype) | {o: wide for o in dtypes if o.kind is Kind.WIDE}


def code_of(own: DType, stands_for: DType) -> str:
    """As fastact.jit.tracer.memory names it."""
    code = own.char if is_float(own) else f"{own.kind}{own.itemsize}{stands_for.char}"
    return code if own.isnative else f">{code}"
