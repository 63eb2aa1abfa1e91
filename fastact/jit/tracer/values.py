"""Numbers that emit LLVM instructions instead of computing, and control flow over them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple, TypeAlias, TypeVar, cast

from llvmlite import ir

BIT, WORD = ir.IntType(1), ir.IntType(64)
FLOAT, DOUBLE = ir.FloatType(), ir.DoubleType()

Number: TypeAlias = "Value | float"  # a Python number is a constant
State = TypeVar("State")  # numbers, nested in tuples and dicts


class Trace(NamedTuple):
    """Where instructions go, and what `vec` is. With one lane, it is a plain scalar."""

    builder: ir.IRBuilder
    real: ir.Type
    lanes: int

    @property
    def bits(self) -> int:
        return 64 if self.real == DOUBLE else 32

    def vector(self, element: ir.Type) -> ir.Type:
        return ir.VectorType(element, self.lanes) if self.lanes > 1 else element


_trace: ContextVar[Trace] = ContextVar("fastact trace")
trace = _trace.get
# The block in which `constants_in_registers` makes them, and those that it has made.
_held: ContextVar[tuple[Any, Any]] = ContextVar("fastact constants", default=(None, None))


@contextmanager
def tracing(builder: ir.IRBuilder, double: bool, lanes: int = 1) -> Iterator[None]:
    token = _trace.set(Trace(builder, DOUBLE if double else FLOAT, lanes))
    try:
        yield
    finally:
        _trace.reset(token)


Operator: TypeAlias = Callable[[Number, Number], "Value"]


def _arithmetic(on_integers: str, on_floats: str = "") -> tuple[Operator, Operator]:
    def apply(a: Number, b: Number) -> "Value":
        x, y = alike(a, b)
        return Value(getattr(trace().builder, on_integers if _is_integer(x) else on_floats)(x, y))

    return apply, lambda a, b: apply(b, a)


def _comparison(symbol: str) -> Operator:
    def compare(a: Number, b: Number) -> "Value":
        x, y = alike(a, b)
        builder = trace().builder
        on_floats = builder.fcmp_unordered if symbol == "!=" else builder.fcmp_ordered
        return Value((builder.icmp_signed if _is_integer(x) else on_floats)(symbol, x, y))

    return compare


class Value:
    """A float, a signed integer or a truth value, in one lane or in all."""

    def __init__(self, llvm: ir.Value) -> None:
        self.llvm = llvm

    __add__, __radd__ = _arithmetic("add", "fadd")
    __sub__, __rsub__ = _arithmetic("sub", "fsub")
    __mul__, __rmul__ = _arithmetic("mul", "fmul")
    __truediv__, __rtruediv__ = _arithmetic("", "fdiv")
    __floordiv__, __rfloordiv__ = _arithmetic("udiv")  # these three ignore the sign
    __mod__, __rmod__ = _arithmetic("urem")
    __rshift__, __rrshift__ = _arithmetic("lshr")
    __and__, __rand__ = _arithmetic("and_")
    __or__, __ror__ = _arithmetic("or_")
    __lshift__, __rlshift__ = _arithmetic("shl")
    __lt__, __le__ = _comparison("<"), _comparison("<=")
    __gt__, __ge__ = _comparison(">"), _comparison(">=")
    __eq__, __ne__ = _comparison("=="), _comparison("!=")  # type: ignore[assignment]

    def __neg__(self) -> "Value":
        # Not `fneg`, which is newer than CUDA's dialect of LLVM.
        return 0 - self if _is_integer(self.llvm) else -0.0 - self

    def __abs__(self) -> "Value":
        return larger(self, -self)

    def __invert__(self) -> "Value":
        return Value(trace().builder.not_(self.llvm))

    def __bool__(self) -> bool:
        raise TypeError("this condition is known only at run time, so it needs `choose` or `where`")

    def cast(self, instruction: str, element: ir.Type) -> "Value":
        """Apply a conversion such as "bitcast" or "zext" to each lane."""
        target = trace().vector(element) if _is_vector(self.llvm) else element
        return Value(getattr(trace().builder, instruction)(self.llvm, target))


class Seldom(Value):
    """A truth value that is mostly false, so a branch on it is laid out for that."""


def _is_vector(value: ir.Value) -> bool:
    return isinstance(value.type, ir.VectorType)


def _element(value: ir.Value) -> ir.Type:
    return value.type.element if _is_vector(value) else value.type


def _is_integer(value: ir.Value) -> bool:
    return isinstance(_element(value), ir.IntType)


def splat(value: Value) -> Value:
    """The same value in every lane."""
    builder, _, lanes = trace()
    if lanes == 1 or _is_vector(value.llvm):
        return value
    empty = trace().vector(value.llvm.type)(ir.Undefined)
    first = builder.insert_element(empty, value.llvm, WORD(0))
    return Value(builder.shuffle_vector(first, empty, trace().vector(ir.IntType(32))(0)))


def shuffled(a: Value, b: Value, order: Iterable[int]) -> Value:
    """These lanes of the two vectors, where b's are numbered after a's."""
    sources = list(order)
    numbers = ir.VectorType(ir.IntType(32), len(sources))(sources)
    return Value(trace().builder.shuffle_vector(a.llvm, b.llvm, numbers))


def parts(vector: Value, width: int) -> list[Value]:
    """The vector, cut into ones of `width` lanes."""
    firsts = range(0, vector.llvm.type.count, width)
    return (
        [shuffled(vector, vector, range(i, i + width)) for i in firsts] if firsts[1:] else [vector]
    )


def joined(vectors: Sequence[Value]) -> Value:
    """One vector with the lanes of all. Their number is a power of two."""
    if not (half := len(vectors) // 2):
        return vectors[0]
    low, high = joined(vectors[:half]), joined(vectors[half:])
    return shuffled(low, high, range(2 * low.llvm.type.count))


def lane_numbers() -> Value:
    """Integers as wide as the floats."""
    numbers = list(range(trace().lanes))
    return Value(trace().vector(ir.IntType(trace().bits))(numbers if numbers[1:] else 0))


def as_lane_integer(word: Number) -> Value:
    return Value(*alike(word)).cast("trunc", ir.IntType(trace().bits))


def first_lanes(count: Number) -> Value:
    return lane_numbers() < as_lane_integer(count)


@contextmanager
def constants_in_registers() -> Iterator[None]:
    """The code within gets its float constants from before it, where LLVM cannot see their values.

    In Numba's code model a constant in memory needs an instruction for its address, and LLVM would
    leave that and the load inside a busy loop.
    """
    builder = trace().builder
    token, inside = _held.set((builder.block, {})), builder.append_basic_block("held")
    builder.branch(inside)
    builder.position_at_end(inside)
    try:
        yield
    finally:
        _held.reset(token)


def constant(floats: ir.Constant) -> ir.Value:
    """One float in every lane, or a table that fills one register of an x86 CPU."""
    builder, (before, held) = trace().builder, _held.get()
    if before is None or before.function is not builder.function:
        return splat(Value(floats)).llvm
    if str(floats) not in held:
        with builder.goto_block(before):
            held[str(floats)] = splat(_opaque(floats)).llvm
    return held[str(floats)]


def _opaque(floats: ir.Constant) -> Value:
    """By way of an empty piece of assembly."""
    builder, is_table = trace().builder, _is_vector(floats)
    kind = floats.type if is_table else ir.IntType(64 if floats.type == DOUBLE else 32)
    signature, registers = ir.FunctionType(kind, [kind]), "=v,0" if is_table else "=r,0"
    hidden = builder.asm(signature, "", registers, [builder.bitcast(floats, kind)], False)
    return Value(builder.bitcast(hidden, floats.type))


def _like(number: Number, *others: Number) -> ir.Value:
    """A constant takes its type from the others, and a scalar among vectors is repeated."""
    known = [other.llvm for other in (number, *others) if isinstance(other, Value)]
    by_default = {bool: BIT, int: WORD}.get(type(number), trace().real)
    element = _element(known[0]) if known else by_default
    if isinstance(number, float) and abs(number) not in (0, 1):  # which LLVM can simplify by
        return constant(element(number))
    value = number if isinstance(number, Value) else Value(element(number))
    wide = any(map(_is_vector, known)) or not isinstance(element, ir.IntType)
    return (splat(value) if wide else value).llvm


def alike(*numbers: Number) -> list[ir.Value]:
    """The numbers as LLVM values of one type."""
    return [_like(number, *numbers) for number in numbers]


def call(symbol: str, result: ir.Type, arguments: list[ir.Value]) -> Value:
    """Call an LLVM intrinsic or a C function."""
    builder = trace().builder
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return Value(builder.call(builder.module.declare_intrinsic(symbol, (), signature), arguments))


def where(condition: Number, a: Number, b: Number) -> Value:
    """`a if condition else b` in each lane, with both already computed."""
    return Value(trace().builder.select(*alike(condition), *alike(a, b)))


def smaller(a: Value, b: Number) -> Value:
    return where(b < a, b, a)


def larger(a: Value, b: Number) -> Value:
    return where(b > a, b, a)


def choose(
    condition: Number, yes: Callable[[], State], no: Callable[[], State], likely: bool | None = None
) -> State:
    """`yes() if condition else no()`, as a real branch."""
    if not isinstance(condition, Value):
        return yes() if condition else no()
    builder = trace().builder
    likely = False if isinstance(condition, Seldom) else likely
    with builder.if_else(condition.llvm, likely) as (if_so, if_not):
        with if_so:
            first, first_end = yes(), builder.block
        with if_not:
            second, second_end = no(), builder.block

    def merge(a: Number, b: Number) -> Number:
        if a is b:
            return a
        with builder.goto_block(first_end):
            x = _like(a, b)
        with builder.goto_block(second_end):
            y = _like(b, a)
        merged = builder.phi(x.type)
        merged.add_incoming(x, first_end)
        merged.add_incoming(y, second_end)
        return Value(merged)

    return map_state(merge, first, second)


def when(condition: Number, action: Callable[[], object], likely: bool | None = None) -> None:
    choose(condition, lambda: (action(), None)[1], lambda: None, likely)


def repeat(
    goes_on: Callable[[State], Value], body: Callable[[State], State], state: State
) -> State:
    """`while goes_on(state): state = body(state)`, as a real loop."""
    builder = trace().builder
    initial = map_state(_like, state)
    before = builder.block
    head, inside, after = (builder.append_basic_block(name) for name in ("while", "do", "done"))
    builder.branch(head)

    def carry(value: ir.Value) -> Value:
        carried = builder.phi(value.type)
        carried.add_incoming(value, before)
        return Value(carried)

    builder.position_at_end(head)
    state = map_state(carry, initial)
    builder.cbranch(goes_on(state).llvm, inside, after)

    builder.position_at_end(inside)
    following = map_state(_like, body(state), state)
    map_state(lambda old, new: old.llvm.add_incoming(new, builder.block), state, following)
    builder.branch(head).set_metadata("llvm.loop", _as_written(builder.module))
    builder.position_at_end(after)
    return state


def fold(count: Number, body: Callable[[Value, State], State], state: State) -> State:
    """`for i in range(count): state = body(i, state)`, as a real loop."""
    start: tuple[Any, State] = 0, state
    return repeat(lambda now: now[0] < count, lambda now: (now[0] + 1, body(*now)), start)[1]


def each(count: Number, body: Callable[[Value], None]) -> None:
    """`for i in range(count): body(i)`, as a real loop."""
    fold(count, lambda i, _: body(i), None)


def _as_written(module: ir.Module) -> ir.MDValue:
    """Marks a loop as not to be unrolled or vectorised, which would only slow the compiler."""
    option = module.add_metadata(["llvm.loop.disable_nonforced"])
    mark = module.add_metadata([str(len(module.metadata)), option])
    mark.operands = (mark, option)  # LLVM wants it to name itself
    return mark


def map_state(function: Callable[..., Any], first: State, *others: Any) -> State:
    """Apply a function to the numbers that several states have in common."""
    mapped: Any = None
    if isinstance(first, tuple):
        same_kind = getattr(first, "_make", tuple)
        mapped = same_kind(
            map_state(function, *parts) for parts in zip(first, *others, strict=True)
        )
    elif isinstance(first, dict):
        shared = [key for key in first if all(key in other for other in others)]
        mapped = {key: map_state(function, first[key], *(o[key] for o in others)) for key in shared}
    elif first is not None:
        mapped = function(first, *others)
    return cast(State, mapped)
