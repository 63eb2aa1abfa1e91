"""What a loss adds to the source of a call: its weights, its tally and its reduction."""

from typing import Any

from numba import types

from fastact.catalogue import Axis, Kind, Operand
from fastact.jit.njit.writer import Writer

_BAD_TARGETS = {
    (Kind.INDEX, Axis.ONE): "a label is neither a class nor ignore_index",
    (Kind.FLOAT, Axis.ONE): "labels has the shape of logits, so each row must be probabilities",
    (Kind.FLOAT, Axis.NONE): "targets must lie from 0 to 1",
}


class LossWriter(Writer):
    @property
    def reduction(self) -> Any:
        return self.arguments.constant("reduction", "mean", "sum", "none")

    def outputs(self) -> dict[str, str]:
        """`out` receives the gradient alone."""
        loss, *gradients = self.function.outputs
        variables = self.room_for(gradients)
        if self.reduction == "none":
            variables[loss.key] = self.new(loss.key, *self.shape_of(loss))
        else:
            del self.tables[loss.key]  # the kernel's sums may take that key, with all axes kept
        return variables

    @property
    def scalable(self) -> list[str]:
        """The arrays of weights whose scale a mean does not depend on."""
        names = (o.name for o in self.inputs if o.in_divisor and self.reduction == "mean")
        return [name for name in names if self.arguments.is_array(name)]

    def check_values(self, operand: Operand) -> None:
        name, is_array = operand.name, self.arguments.is_array(operand.name)
        fault = f"{name} must be finite and not negative"
        if operand.signed_unless_mean:
            fault += ' for a mean; reduction="sum" and "none" take negative weights'
        if name in self.scalable:  # as given, since they need not fit the type of the loop
            self.lines += [f"{name}_is_usual = are_usual({name})"]
            self.fail_if(f"not ({name}_is_usual or are_nonnegative({name}))", fault)
        elif operand.in_divisor and self.reduction == "mean":
            self.fail_if(f"not 0 <= {name} < inf", fault)
            self.lines += [f"{name}_in = np.{self.real}(usual_scalar(np.float64({name})))"]
        elif operand.signed_unless_mean:
            valid = f"are_finite({name}_in)" if is_array else f"abs({name}_in) < inf"
            self.fail_if(f"not {valid}", f"{name} must be finite")
        else:
            super().check_values(operand)

    def finish(
        self, sources: dict[str, str], outputs: dict[str, str], scalars: dict[str, str]
    ) -> None:
        function, real, reduction = self.function, f"np.{self.real}", self.reduction
        targets = function.inputs[1]
        if reduction != "none" and self.arguments.ndim("grad"):
            raise self.arguments.refuse('grad is an array, so it needs reduction="none"')
        if targets.distribution:
            fault = "probabilities over one class have no loss; use sigmoid_cross_entropy"
            self.fail_if(f"{function.principal}.shape[axis] == 1", fault)
        ignoring = self.ignoring()
        del self.tables[function.principal]  # they always fit, and a tally may take a stand-in
        key = function.kernel.row_results[0].key
        if key not in outputs:
            is_one_row = self.row_ndim == self.ndim
            outputs[key] = self.new(key, "collapsed(shape_, axes_)", 0 if is_one_row else self.ndim)

        if self.scalable:
            self.tally_in_range(sources | ignoring, outputs[key])
        else:
            self.tally(sources | ignoring, outputs[key])
        fault = _BAD_TARGETS[targets.kind, function.axis]
        if reduction != "mean" and any(operand.in_divisor for operand in self.inputs):
            fault += f", or the weights add up to more than {self.real} can hold"
        self.fail_if("not abs(divisor_) < inf", fault)
        self.lines += ["divisor_ = 1.0"] * (reduction != "mean")
        self.lines += [f"grad_ = {real}(grad_ / divisor_ if divisor_ else 0.0)"]
        self.run(function, sources | outputs | scalars | ignoring)
        loss = f"{real}({_total(outputs[key])} / divisor_ if divisor_ else 0.0)"
        loss = outputs["loss"] if reduction == "none" else loss
        self.lines += [f"return {loss}, {outputs.get('dlogits')}"]

    def ignoring(self) -> dict[str, str]:
        """The operands that stand for `ignore_index`."""
        ignores = "ignore_index" in self.arguments.given
        if ignores and not isinstance(self.arguments.given["ignore_index"], types.Integer):
            raise self.arguments.refuse("ignore_index must be an integer")
        if self.function.inputs[1].kind is not Kind.INDEX:
            self.fail_if(f"{ignores}", "ignore_index needs labels that are indices")
        index = "ignore_index" if ignores else 0
        return {"ignores": f"np.int64({ignores})", "ignore_index": f"np.int64({index})"}

    def tally(self, operands: dict[str, str], sums: str) -> None:
        """Set `divisor_`, which is NaN if a target is invalid."""
        key = self.function.kernel.row_results[0].key
        self.run(self.function.tally or self.function, operands | {key: sums})
        self.lines += [f"divisor_ = {_total(sums)}"]

    def tally_in_range(self, operands: dict[str, str], sums: str) -> None:
        """Tally once more if the weights need scaling. In a loop, the tally is compiled once."""
        usual = [*(f"{name}_is_usual" for name in self.scalable), "is_usual_divisor(divisor_)"]
        self.lines += ["is_scaled_ = False", "while True:"]
        with self.indented():
            self.tally(operands, sums)
            self.lines += [f"if is_scaled_ or ({' and '.join(usual)}): break"]
            self.scale_weights(operands)
            self.lines += ["is_scaled_ = True"]

    def scale_weights(self, operands: dict[str, str]) -> None:
        """So that the divisor is about 1, by the method of fastact.api.weights.in_range."""
        names, count = self.scalable, len(self.scalable)
        self.lines += [f"{name}_wide = raised({name})" for name in names]
        self.lines += ["wide_sums = np.empty(collapsed(shape_, axes_))", "lacking_ = 0"]
        # Each kind is tallied beside the signs of the other. If there are two, a last trial finds
        # what their product lacks, which they share equally.
        self.lines += [f"for trial_ in range({count + (count > 1)}):"]
        with self.indented():
            wide = self.in_float64(operands)
            for i, name in enumerate(names):
                wide[name] = f"({name}_wide if trial_ in ({i}, {count}) else signs({name}))"
            self.tally(wide, "wide_sums")
            self.lines += ["exponent_ = -frexp(divisor_)[1]"]
            for i, name in enumerate(names):
                rescaled = f"scaled({name}_wide, exponent_, np.float64)"
                self.lines += [f"if trial_ == {i}: {name}_wide = {rescaled}"]
            self.lines += [f"if trial_ == {count}: lacking_ = exponent_ // 2"]
        self.lines += [f"{n}_in = scaled({n}_wide, lacking_, np.{self.real})" for n in names]

    def in_float64(self, operands: dict[str, str]) -> dict[str, str]:
        wide = dict(operands)
        for operand in self.inputs:
            if operand.kind in (Kind.FLOAT, Kind.WIDE) and self.real != types.float64:
                wide[operand.key] = f"np.asarray({wide[operand.key]}).astype(np.float64)"
        wide[self.function.principal] = "np.float64(0)"  # of the logits, only the type counts
        return wide


def _total(sums: str) -> str:
    return f"np.float64({sums})" if sums.endswith("_scalar") else f"total({sums})"
