"""The functions that run an elementwise kernel."""

from collections.abc import Iterator
from dataclasses import replace
from math import inf

from .activations import ACTIVATION, ACTIVATIONS, GATES, Activation
from .schema import Axis, Domain, Extent, Function, Kernel, Operand, Option, Role, gradient

X = Operand(
    "x", Role.PRINCIPAL, doc="Floats keep their type. Integers and booleans become float64."
)
GRAD = Operand("grad", Role.PEER, doc="The gradient of the forward's output. It broadcasts.")
FORWARD_INPUT = X._replace(doc="The forward's input.")
FORWARD_OUTPUT = Operand("y", Role.PRINCIPAL, doc="The forward's output.")
BIAS = Operand(
    "bias",
    Role.BIAS,
    optional=True,
    shifts="1",
    doc="Added to x first, in the same pass. It broadcasts to x.",
)
Y, DX = Operand("y", Role.OUTPUT), gradient("x")

WEIGHT = Operand(
    "weight",
    extent=Extent.ROW,
    doc="The slopes. They broadcast to x, or are 1-D and lie along axis.",
)
CHANNEL_AXIS = Option(
    "axis",
    None,
    "int | str | None",
    "Needed when x has more than two dimensions and a 1-D weight has several entries, because"
    " PyTorch then means axis 1, and ONNX the last.",
)


def _activation(activation: Activation) -> Iterator[Function]:
    name, parameters = activation.name, activation.parameters

    def function(kernel: Kernel, doc: str) -> Function:
        positional = tuple(parameter.name for parameter in parameters)
        return Function(kernel.name, "activations", kernel, doc, positional=positional)

    bound = "exact" if activation.exact else f"within {activation.forward_ulp} ULP"
    yield function(
        Kernel(name, (X, BIAS, Y), parameters, smooth=activation.smooth),
        f"``{name}(x) = {activation.definition}``.\n\nThe result is {bound}.",
    )
    corner = f"\n\nWhere it jumps, the derivative is taken to be {activation.corner}."
    operands = GRAD, FORWARD_INPUT, BIAS, DX
    yield function(
        Kernel(f"{name}_backward", operands, parameters, smooth=activation.smooth),
        f"The gradient of `{name}`: ``grad * {name}'(x)``.{corner if activation.corner else ''}",
    )
    if activation.from_output:
        # With a negative factor, the sign of y no longer tells which side x was on.
        invertible = tuple(p._replace(domain=Domain.NONNEGATIVE) for p in parameters)
        yield function(
            Kernel(f"{name}_backward_from_output", (GRAD, FORWARD_OUTPUT, DX), invertible),
            f"The gradient of `{name}` from its output, for callers that overwrote x.",
        )


def _gated(name: str, activation: str) -> tuple[Function, Function]:
    gate = Operand("gate", Role.PRINCIPAL, doc="Goes through the activation.")
    up = Operand("up", Role.PEER, doc="It and gate may be the halves of one projection.")
    slopes = gradient("gate"), gradient("up")
    smooth = ACTIVATION[activation].smooth
    forward = Kernel(name, (gate, up, Y), smooth=smooth)
    backward = Kernel(f"{name}_backward", (GRAD, gate, up, *slopes), smooth=smooth)
    doc = f"The gradients of `{name}`: ``(dgate, dup)``, each of the arguments' broadcast shape."
    return (
        Function(name, "gated", forward, f"``{activation}(gate) * up``."),
        Function(backward.name, "gated", backward, doc),
    )


def _of_two_logarithms(
    name: str, doc: str, poles: str = "", identity: float | None = None
) -> tuple[Function, Function]:
    a, b = X._replace(name="a"), Operand("b", Role.PEER, doc="It and a broadcast together.")
    slopes = gradient("a"), gradient("b")
    forward = Kernel(name, (a, b, Y), smooth=True, identity=identity)
    backward = Kernel(f"{name}_backward", (GRAD, a, b, *slopes), smooth=True)
    backward_doc = (
        f"The gradients of `{name}`: ``(da, db)``, each of the arguments' broadcast shape.\n\n"
        f"Where a and b are both -inf, both are 0, as in `logsumexp_backward`. {poles}"
    )
    return (
        Function(name, "logaddexp", forward, doc),
        Function(backward.name, "logaddexp", backward, backward_doc.strip()),
    )


def _on_halves(function: Function, doc: str, *operands: Operand) -> Function:
    axis = Option("axis", -1, "int | str", "The axis along which x is cut in two.")
    changes = {"options": (axis,), "positional": ("axis",), "own_operands": operands}
    return replace(function, doc=doc, axis=Axis.HALVES, **changes)  # type: ignore[arg-type]


def _functions() -> dict[str, Function]:
    found = {f.name: f for activation in ACTIVATIONS for f in _activation(activation)}
    found["relu"] = replace(found["relu"], saves=("y",))
    found["prelu"] = Function(
        "prelu",
        "prelu",
        Kernel("prelu", (X, WEIGHT, BIAS, Y)),
        "``prelu(x) = x if x > 0, else weight * x``.",
        Axis.CHANNELS,
        (CHANNEL_AXIS,),
    )
    found |= {f.name: f for gate in GATES.items() for f in _gated(*gate)}
    sums = _of_two_logarithms(
        "logaddexp", "``log(exp(a) + exp(b))``, without overflow.", identity=-inf
    )
    differences = _of_two_logarithms(
        "logdiffexp",
        "``log(exp(a) - exp(b))``, without overflow or cancellation.\n\n"
        "It is -inf where a equals b, also at -inf. It is NaN where b > a, or both are +inf.",
        poles="Where they are equal and finite, both are infinite, unless `grad` is 0.",
    )
    found |= {f.name: f for f in sums + differences}

    whole = X._replace(halves=("up", "gate"))
    found["glu"] = _on_halves(
        found["glu"], "``first * sigmoid(second)``, of the two halves of x along `axis`.", whole, Y
    )
    found["glu_backward"] = _on_halves(
        found["glu_backward"],
        "The gradient of `glu`, with the shape of its input x.",
        GRAD._replace(role=Role.INPUT),
        whole,
        DX._replace(halves=("dup", "dgate")),
    )

    for suffix in "", "_backward":
        tanh_forms = found[f"gelu_tanh{suffix}"], found.pop(f"geglu_tanh{suffix}")
        for name, form in zip((f"gelu{suffix}", f"geglu{suffix}"), tanh_forms, strict=True):
            found[name] = replace(found[name], approximated=replace(form, name=name))
    return found


FUNCTIONS = tuple(_functions().values())
