"""Where a block's variables wait from one stage or pass to the next."""

from typing import Any

from llvmlite import ir

from fastact.jit.tracer.memory import load
from fastact.jit.tracer.values import WORD, Value, splat, trace

# Of a block. With more, a kernel would outgrow a thread's stack of 64 KiB.
MOST_GROUPS, MOST_MEMBERS = 8, 32
FIRST = Value(WORD(0))


class Record:
    """A value of one type for each group. The static methods leave constants as they are."""

    def __init__(self, kind: ir.Type, count: int = MOST_GROUPS) -> None:
        builder = trace().builder
        with builder.goto_entry_block():
            self._first = builder.alloca(kind, WORD(count))
            self.address = Value(builder.ptrtoint(self._first, WORD))

    def __getitem__(self, group: Value) -> Value:
        return Value(trace().builder.load(self._pointer(group)))

    def __setitem__(self, group: Value, value: Value) -> None:
        trace().builder.store(value.llvm, self._pointer(group))

    def _pointer(self, group: Value) -> ir.Value:
        return trace().builder.gep(self._first, [group.llvm])

    @staticmethod
    def holding(group: Value, number: Any) -> Any:
        if not isinstance(number, Value):
            return number
        record = Record(number.llvm.type)
        record[group] = number
        return record

    @staticmethod
    def of_group(group: Value, record: Any) -> Any:
        return record[group] if isinstance(record, Record) else record

    @staticmethod
    def of_row(row: Value, record: Any) -> Any:
        """That of one row, in every lane."""
        if isinstance(record, Record) and isinstance(record._first.allocated_type, ir.VectorType):
            return splat(load(record.address + row * (trace().bits // 8), trace().real))
        return Record.of_group(row // trace().lanes, record)
