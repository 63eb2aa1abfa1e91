"""Every function that fastact offers, as data.

Loops, argument checks, C entry points, Python signatures, ufuncs, `@njit` calls, tests and the
reference pages all come from here. The build reads it too, so it imports nothing else of fastact.
"""

import copyreg
from dataclasses import replace

from . import elementwise, losses, rows, segments
from .activations import ACTIVATION, ACTIVATIONS, BACKWARD_ULP, FORWARD_ULP, GATES
from .schema import (
    MAX_POSITIONS,
    Axis,
    Domain,
    Extent,
    Fit,
    Function,
    Kernel,
    Kind,
    Operand,
    Parameter,
    Role,
)

__all__ = [
    "ACTIVATION",
    "ACTIVATIONS",
    "BACKWARD_ULP",
    "FORWARD_ULP",
    "GATES",
    "MAX_POSITIONS",
    "Axis",
    "Domain",
    "Extent",
    "Fit",
    "Function",
    "Kernel",
    "Kind",
    "Operand",
    "Parameter",
    "Role",
]

FUNCTIONS = elementwise.FUNCTIONS + rows.FUNCTIONS + losses.FUNCTIONS + segments.FUNCTIONS
FUNCTION = {function.name: function for function in FUNCTIONS}

# With the forms that their arguments can select.
_ALL_FORMS = tuple(form for function in FUNCTIONS for form in function.forms)
_TALLIES = dict.fromkeys(form.tally for form in _ALL_FORMS if form.tally)
FORMS = tuple(form for form in _ALL_FORMS if form not in _TALLIES)

# The kernels that users can call by name, in C and, if they are elementwise, as ufuncs.
KERNEL = {form.kernel.name: form.kernel for form in FORMS if not form.kernel.rowwise}
ROW_KERNEL = {form.kernel.name: form.kernel for form in FORMS if form.kernel.rowwise}
KERNELS, ROW_KERNELS = tuple(KERNEL.values()), tuple(ROW_KERNEL.values())

# For each form of a forward function, those of its backward, the one with the fewest results first.
BACKWARDS = {
    form: tuple(
        other
        for other in FUNCTION[f"{form.name}_backward"].forms
        if other.kernel.name == f"{form.kernel.name}_backward"
    )
    for form in FORMS
    if f"{form.name}_backward" in FUNCTION
}
# The backward that autograd takes instead, for a function that `saves` its result.
FROM_OUTPUT = {form: FUNCTION[f"{form.name}_backward_from_output"] for form in FORMS if form.saves}


def _with_array_parameters(kernel: Kernel) -> Kernel:
    inputs = [operand for operand in kernel.operands if operand.name in kernel.inputs]
    inputs += [Operand(parameter.name) for parameter in kernel.parameters]
    operands = (*inputs, *kernel.operands[kernel.first_output :])
    name = f"{kernel.name}_by_entry"
    return replace(kernel, name=name, operands=operands, parameters=(), alias_of=kernel.name)


# What a ufunc runs when its parameters are arrays.
BY_ENTRY = {kernel: _with_array_parameters(kernel) for kernel in KERNELS if kernel.parameters}

# Every compiled loop, the elementwise ones first. A job names one by its place here.
LOOPS = (
    *KERNELS,
    *BY_ENTRY.values(),
    *ROW_KERNELS,
    *(tally.kernel for tally in _TALLIES),
)
LOOP_INDEX = {kernel: index for index, kernel in enumerate(LOOPS)}


def form(index: int) -> Function:
    return _ALL_FORMS[index]


# They are compared by identity, so another process must get its own.
copyreg.pickle(Function, lambda function: (form, (_ALL_FORMS.index(function),)))
