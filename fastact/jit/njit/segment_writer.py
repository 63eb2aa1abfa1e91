"""The source of a call on segments: loops over them, around calls of the dense function."""

from numba import types

import fastact
from fastact.catalogue import Extent, Kind, Operand
from fastact.jit.njit.partition import HELPERS, SHORT_SEGMENT
from fastact.jit.njit.writer import Writer

TOO_MANY = 1 << 60  # offsets, whose size in bytes would overflow


class SegmentWriter(Writer):
    def on_arrays(self) -> None:
        function, x = self.function, self.function.principal
        if not self.ndim:
            raise self.arguments.refuse(f"{x} must be an array with an axis")
        if not isinstance(self.arguments.given.get("axis", types.intp), types.Integer):
            raise self.arguments.refuse("in @njit code, axis must be an integer")
        self.names |= HELPERS | {"dense": getattr(fastact, function.kernel.name)}
        self.lines += [f"add_axis(0, axis, {self.ndim})", f"axis_ = axis % {self.ndim}"]
        self.partition(length=f"{x}.shape[axis_]")
        ((_, result),) = self.outputs().items()
        floats = [operand for operand in self.inputs if operand.kind is not Kind.PARTITION]
        for operand in floats:
            self.input_by_segment(operand, result)

        (output,) = function.outputs
        self.lines += [f"{output.name}_view = {output.name}_ = {self.axis_first(result)}"]
        is_reordered = output.extent is Extent.ENTRY and "segment_ids" in self.arguments.given
        if is_reordered:
            self.lines += [f"if places_.size: {output.name}_ = {x}_.copy()"]
        self.loops(floats, output)
        if is_reordered:
            self.lines += [
                f"if places_.size: put_back({output.name}_, places_, {output.name}_view)"
            ]
        self.lines += [f"return {result}"]

    def loops(self, inputs: list[Operand], output: Operand) -> None:
        """Short segments of one length are the rows of one call. Each other has its own."""
        keeps = ", keepdims=True" * ("num_segments" in self.function.scalars)
        self.lines += ["segments_, bounds_ = by_length(offsets_)"]
        self.lines += [f"for length_ in range({SHORT_SEGMENT + 1}):"]
        with self.indented():
            self.lines += ["chosen_ = segments_[bounds_[length_] : bounds_[length_ + 1]]"]
            self.lines += [
                "if not chosen_.size: continue",
                "starts_ = starts_of(offsets_, chosen_)",
            ]
            blocks = ", ".join(f"side_by_side({o.name}_, {', '.join(_places(o))})" for o in inputs)
            block = f"dense({blocks}, 0{keeps})"
            self.lines += [f"apart_again({block}, {_places(output)[0]}, {output.name}_)"]
        self.lines += [f"for segment_ in segments_[bounds_[{SHORT_SEGMENT + 1}] :]:"]
        with self.indented():
            self.lines += ["first_, last_ = offsets_[segment_], offsets_[segment_ + 1]"]
            self.lines += [f"dense({', '.join(map(_part, inputs))}, 0{keeps}, out={_part(output)})"]

    def partition(self, length: str) -> None:
        """Its lines leave `offsets_`, and `places_`, which is empty if the entries are in order."""
        arguments = self.arguments
        given = [operand.name for operand in self.inputs if operand.kind is Kind.PARTITION]
        if len(given) != 1:
            raise arguments.refuse("pass either segment_ids or offsets")
        (name,) = given
        if arguments.ndim(name) != 1 or not isinstance(arguments.element(name), types.Integer):
            raise arguments.refuse(f"{name} must be a 1-D array of integers")
        count = "-1"
        if "num_segments" in arguments.given:
            count = "np.int64(num_segments)"
            if not isinstance(arguments.given["num_segments"], types.Integer):
                raise arguments.refuse("num_segments must be an integer")
            self.fail_if(f"{count} < 0", "num_segments must not be negative")
        self.lines += [f"{name}_in = as_int64({name})"]
        if name == "offsets":
            fault = "offsets must start at 0, never fall, and end at the length of the axis"
            self.fail_if(f"not are_offsets(offsets_in, {length})", fault)
            self.fail_if(f"-1 < {count} != offsets.size - 1", "num_segments does not fit offsets")
            self.lines += ["offsets_, places_ = offsets_in, offsets_in[:0]"]
            return
        self.fail_if(f"{name}.size != {length}", f"{name} must have the length of the axis")
        self.lines += [f"least_, largest_ = extremes({name}_in)"]
        if arguments.element(name).signed:
            self.fail_if("least_ < 0", f"{name} must not be negative")
        self.lines += [f"if least_ < 0: largest_ = {TOO_MANY}"]  # an unsigned id has wrapped around
        self.fail_if(f"-1 < {count} <= largest_", f"{name} must be less than num_segments")
        if "num_segments" in self.function.scalars:
            fault = "there is no room for a result for each id up to the largest"
            self.fail_if(f"largest_ >= {TOO_MANY}", f"{fault}. Number the segments first")
        else:
            self.lines += [f"largest_ = renumber({name}_in, largest_)"]
        self.lines += [f"offsets_, places_ = counting_sort({name}_in, max({count}, largest_ + 1))"]

    def shape_of(self, output: Operand) -> tuple[str, int]:
        x = self.function.principal
        if output.extent is Extent.ENTRY:
            return f"{x}.shape", self.ndim
        lengths = (
            f"offsets_.size - 1 if axis_ == {a} else {x}.shape[{a}]" for a in range(self.ndim)
        )
        return f"({', '.join(lengths)},)", self.ndim

    def axis_first(self, array: str) -> str:
        return array if self.ndim == 1 else f"np.swapaxes({array}, 0, axis_)"

    def input_by_segment(self, operand: Operand, result: str) -> None:
        """With the axis first, and each segment's entries together."""
        name, value = operand.name, f"np.asarray({operand.name})"
        if self.arguments.element(name) != self.real:
            value += f".astype(np.{self.real})"
        self.lines += [f"{name}_in = {value}"]
        if result.endswith("_out"):
            is_hazard = (
                "clashes" if operand.extent is self.function.outputs[0].extent else "overlaps"
            )
            self.lines += [f"if {is_hazard}({name}_in, {result}): {name}_in = {name}_in.copy()"]
        value = f"{name}_in"
        if name != self.function.principal:
            value = f"np.broadcast_to({value}, {self.shape_of(operand)[0]})"
        self.lines += [f"{name}_ = {self.axis_first(value)}"]
        if operand.extent is Extent.ENTRY and "segment_ids" in self.arguments.given:
            self.lines += [f"if places_.size: {name}_ = put_together({name}_, places_)"]


def _part(operand: Operand) -> str:
    is_per_row = operand.extent is Extent.ROW
    return f"{operand.name}_[{'segment_ : segment_ + 1' if is_per_row else 'first_:last_'}]"


def _places(operand: Operand) -> tuple[str, str]:
    """Where the chosen segments start in it, and how long they are there."""
    return ("chosen_", "1") if operand.extent is Extent.ROW else ("starts_", "length_")
