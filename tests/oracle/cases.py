"""An elementwise kernel with its parameters: how to call it, and what it must give."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

import fastact
from fastact.catalogue import ACTIVATION, ACTIVATIONS, KERNEL, Domain
from oracle.activations import reference_for
from oracle.arithmetic import cast, compute_type, finfo, from_mpmath, wide_type, widen
from oracle.ulp import ulp_errors

SUFFIXES = {"value": "", "slope": "_backward", "slope_from_output": "_backward_from_output"}

# Written out here, so that no edit to the catalogue can loosen them.
BOUNDS = {"value": 4, "slope": 6, "slope_from_output": 6}
BOUNDS_16_BIT = {"value": 0.51, "slope": 0.51, "slope_from_output": 1}
CROSSES_ZERO = {"gelu", "gelu_tanh", "silu", "swish", "mish", "hard_swish"}


class Verdict(NamedTuple):
    error: float  # the worst, in ULP
    input: float  # where it is
    broken: dict[str, float]  # for each rule that is broken ("nan", "range", "sign"), an input

    def __or__(self, other):
        worse = other if other.error > self.error else self
        return worse._replace(broken=other.broken | self.broken)


@dataclass(frozen=True)
class Case:
    name: str  # of the activation
    part: str  # a key of SUFFIXES
    parameters: tuple[float, ...]

    @classmethod
    def default(cls, name, part="value"):
        parameters = ACTIVATION[name].parameters
        return cls(name, part, tuple(0.75 if p.default is None else p.default for p in parameters))

    @property
    def kernel(self):
        return self.name + SUFFIXES[self.part]

    def __str__(self):
        return self.kernel

    def __call__(self, x, grad=None, **keywords):
        function = getattr(fastact, self.kernel)
        if self.part == "value":
            return function(x, *self.parameters, **keywords)
        return function(np.ones_like(x) if grad is None else grad, x, *self.parameters, **keywords)

    def bound(self, dtype):
        if np.dtype(dtype).itemsize == 2:
            return BOUNDS_16_BIT[self.part]
        if (self.name, self.part) == ("softcap", "value"):
            return 5
        return 0 if self.part == "value" and ACTIVATION[self.name].exact else BOUNDS[self.part]

    def variations(self, values):
        """This case with each parameter in turn set to each of `values` in its domain."""
        for index, parameter in enumerate(KERNEL[self.kernel].parameters):
            for value in values:
                parameters = (*self.parameters[:index], value, *self.parameters[index + 1 :])
                if self._allows(parameter.domain, value, parameters):
                    yield replace(self, parameters=parameters)

    def _allows(self, domain, value, parameters):
        if KERNEL[self.kernel].parameters[-1].domain is Domain.NOT_BELOW_PREVIOUS:
            return parameters[-2] <= parameters[-1]
        finite = np.isfinite(value)
        return {
            Domain.ANY: True,
            Domain.FINITE: finite,
            Domain.POSITIVE: finite and value > 0,
            Domain.NONNEGATIVE: finite and value >= 0,
            Domain.NONZERO: finite and value != 0,
        }[domain]

    def _reference(self, dtype, precise=False, round_inner=False):
        compute = compute_type(dtype)
        parameters = [widen(cast([p], compute), precise) for p in self.parameters]
        return reference_for(self.name)(compute, round_inner), parameters

    @np.errstate(all="ignore")
    def corners(self, dtype):
        reference, parameters = self._reference(dtype)
        return cast(reference.corners(*parameters), dtype).ravel()

    @np.errstate(all="ignore")
    def evaluate(self, x, precise=False, round_inner=False):
        """The reference at inputs that are not NaN, in its own arithmetic."""
        reference, parameters = self._reference(x.dtype, precise, round_inner)
        wide = widen(x, precise)
        return getattr(reference, self.part)(wide, *parameters).astype(wide.dtype)

    @np.errstate(all="ignore")
    def truth(self, x, precise=False, round_inner=False):
        """The true results, with a gradient of 1. NaN for a NaN, or where nothing is promised."""
        true = np.full(x.shape, np.nan, np.longdouble if precise else wide_type(x.dtype))
        numbers = ~np.isnan(x)
        true[numbers] = from_mpmath(self.evaluate(x[numbers], precise, round_inner))
        return true

    @np.errstate(all="ignore")
    def floor(self, x):
        """The least size whose ULP is the unit of error: 0, but for a zero crossing."""
        if self.part == "slope" and self.name in CROSSES_ZERO:
            reference, parameters = self._reference(x.dtype, round_inner=True)
            argument = reference.argument(widen(x), *parameters)
            return np.where((argument >= -3.5) & (argument <= -0.25), 0.25, 0)
        if (self.name, self.part) == ("softplus_inverse", "value"):
            (beta,) = self._reference(x.dtype)[1]
            return np.where(abs(widen(x) * beta - 0.8) <= 0.5, 1 / beta, 0)
        return np.full(x.shape, 0.25 if self.name == "hard_sigmoid" else 0.0)

    def range(self, dtype):
        """The limits of the results, rounded to `dtype`."""
        known = self == Case.default(self.name)
        limits = ACTIVATION[self.name].range if known else (-np.inf, np.inf)
        return cast(cast(limits, compute_type(dtype)), dtype)

    @np.errstate(all="ignore")
    def _errors(self, x, got, true, precise=False):
        """In ULP, from the true result or, if nearer, the one for a rounded inner argument."""
        floor = self.floor(x)
        errors = ulp_errors(got, true, floor)
        if set(self.parameters) - {1}:
            errors = np.minimum(errors, ulp_errors(got, self.truth(x, precise, True), floor))
        return np.where(np.isnan(true) & ~np.isnan(x), 0, errors)

    @np.errstate(all="ignore")
    def _broken_rules(self, x, got, true):
        low, high = self.range(got.dtype)
        promised, wide = np.isnan(x) | ~np.isnan(true), got.astype(true.dtype)
        breaks = {
            "nan": np.isnan(got) != np.isnan(x),
            "range": (got < low) | (got > high),
            "sign": ((wide < 0) & (true >= 0)) | ((wide > 0) & (true <= 0)),
        }
        if (self.part == "slope" or self.name == "softplus_inverse") and breaks["sign"].any():
            breaks["sign"] &= self.floor(x) == 0
        culprits = {rule: x[broken & promised] for rule, broken in breaks.items()}
        return {rule: float(inputs[0]) for rule, inputs in culprits.items() if inputs.size}

    def judge(self, x, got, second_opinions=4):
        """The fast reference picks out the largest errors, and mpmath measures them."""
        true = self.truth(x)
        broken = self._broken_rules(x, got, true)
        count = min(second_opinions, x.size)
        suspects = np.argpartition(self._errors(x, got, true), -count)[-count:]
        x, got = x[suspects], got[suspects]
        errors = self._errors(x, got, self.truth(x, precise=True), precise=True)
        return Verdict(float(errors.max()), float(x[errors.argmax()]), broken)

    def check(self, x, got=None):
        """Fail unless the results keep the bound and the rules. By default they are fastact's."""
        if got is None:
            with np.errstate(all="raise"):
                got = self(x)
            assert got.dtype == x.dtype
        label = f"{self}{self.parameters} in {got.dtype}"
        error, at, broken = self.judge(x, got)
        assert error <= self.bound(got.dtype), f"{label} is {error:.4g} ULP off at {at!r}"
        assert not broken, f"{label} breaks these rules, at these inputs: {broken}"


CASES = tuple(
    Case.default(activation.name, part)
    for activation in ACTIVATIONS
    for part, suffix in SUFFIXES.items()
    if activation.name + suffix in KERNEL
)

ORDINARY_PARAMETERS = (0.0, 0.3, -0.3, 1.702, -2.5, 100.0)


def extreme_parameters(dtype):
    info = finfo(compute_type(dtype))
    sizes = (info.smallest_subnormal, info.smallest_normal, 1e-20, 1e20, info.max, np.inf)
    return [sign * float(size) for size in sizes for sign in (1, -1)]
