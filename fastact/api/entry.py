"""The way in, for every public function: the compiled binder if it takes the call, else this."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any, cast

from fastact import dispatch
from fastact.api import interop, losses, segments
from fastact.api.call import Call, Results
from fastact.api.compute import bind, execute
from fastact.catalogue import FUNCTION, Axis, Function
from fastact.protocol import Array, Pair


def way_in(name: str, form: str = "") -> Callable[..., Array]:
    """A function of the catalogue's `arguments`, all by position. `form` is a field of it."""
    return way_into(getattr(FUNCTION[name], form) if form else FUNCTION[name])


@cache
def way_into(function: Function) -> Callable[..., Any]:
    if not dispatch.COMPILED or (function.is_loss and not function.tally):
        # Not a `partial`, for which `torch.compile` takes no stand-in.
        return lambda *arguments: general_way(function, *arguments)
    from fastact.compiled.binding.binder import quick_way

    return quick_way(function, partial(general_way, function))


def way_in_to_pair(name: str, form: str = "") -> Callable[..., Pair]:
    """The same, typed for two results."""
    return cast(Callable[..., Pair], way_in(name, form))


def general_way(function: Function, *arguments: Any) -> Any:
    results = proceed(as_call(function, *arguments))
    return results if len(results) > 1 else results[0]


def as_call(function: Function, *arguments: Any) -> Call:
    arrays, options, out = {}, {}, arguments[-1]
    for operand, value in zip(function.inputs, arguments):  # noqa: B905
        if value is not None or not operand.optional:
            arrays[operand.name] = value
    for place, name in enumerate(function.scalars, len(function.inputs)):
        options[name] = arguments[place]
    for name in function.scalars_or_arrays:
        if isinstance(options[name], (list, tuple)) or getattr(options[name], "ndim", 0) > 0:
            arrays[name], options[name] = options[name], 1.0
    return Call(function, arrays, options, _one_per_result(function, out))


def proceed(call: Call) -> Results:
    if adapter := interop.find_adapter(call):
        return adapter(call, resume)
    if call.function.axis is Axis.SEGMENTS:
        results = segments.compute(call)
    else:
        results = losses.compute(call) if call.function.is_loss else execute(bind(call))
    return tuple(map(_delivered, results, call.out))


def resume(call: Call) -> Results:
    """What an adapter has unwrapped comes in anew, and so may take the quick way."""
    results = way_into(call.function)(*call.arguments())
    return results if len(call.out) > 1 else (results,)


def _delivered(result: Array, out: Any) -> Any:
    """A new 0-d array goes back as a NumPy scalar."""
    return out if out is not None else result if result.ndim else result[()]


def _one_per_result(function: Function, out: Any) -> Results:
    count = len(function.outputs)
    if out is None:
        return (None,) * count
    if function.is_loss:
        if count == 1:
            raise ValueError(f"{function.name}: out receives dlogits, so grad must not be None")
        return None, out
    if not isinstance(out, tuple) and count == 1:
        return (out,)
    if isinstance(out, tuple) and len(out) == count:
        return out
    names = ", ".join(operand.name for operand in function.outputs)
    expected = f"{function.name}: out must hold one array for each of ({names})"
    if isinstance(out, tuple):
        raise ValueError(f"{expected}, not {len(out)}")
    raise TypeError(f"{expected}, as a tuple")
