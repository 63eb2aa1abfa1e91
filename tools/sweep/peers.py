"""The same functions in other libraries. Each adapter gives None for a kernel that one lacks."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oracle.cases import Case

Array = NDArray[Any]

ONNX_NODES = {
    "relu": ("Relu", {}),
    "leaky_relu": ("LeakyRelu", {}),
    "hard_sigmoid": ("HardSigmoid", {"alpha": 1 / 6}),
    "hard_swish": ("HardSwish", {}),
    "softsign": ("Softsign", {}),
    "exponential": ("Exp", {}),
    "elu": ("Elu", {}),
    "selu": ("Selu", {}),
    "celu": ("Celu", {}),
    "sigmoid": ("Sigmoid", {}),
    "tanh": ("Tanh", {}),
    "mish": ("Mish", {}),
    "gelu": ("Gelu", {}),
    "gelu_tanh": ("Gelu", {"approximate": "tanh"}),
    "softplus": ("Softplus", {}),
}


def pytorch(case: Case, x: Array) -> Array | None:
    from oracle.pytorch import FUNCTIONS, differentiate

    if case.name not in FUNCTIONS:
        return None
    function = FUNCTIONS[case.name]
    y, dx = differentiate(lambda t: function(t, *case.parameters), np.ones_like(x), x)
    return y if case.part == "value" else dx


def jax(case: Case, x: Array) -> Array | None:
    import jax

    functions = vars(jax.nn) | {
        "exponential": jax.numpy.exp,
        "softsign": jax.nn.soft_sign,
        "gelu": partial(jax.nn.gelu, approximate=False),
        "gelu_tanh": partial(jax.nn.gelu, approximate=True),
    }
    if case.name not in functions:
        return None
    function = functions[case.name]
    return np.asarray(
        jax.jit(function if case.part == "value" else jax.vmap(jax.grad(function)))(x)
    )


def onnxruntime(case: Case, x: Array) -> Array | None:
    import onnxruntime
    from onnx import TensorProto, helper

    if case.part != "value" or case.name not in ONNX_NODES:
        return None
    operator, attributes = ONNX_NODES[case.name]
    ends = [[helper.make_tensor_value_info(name, TensorProto.FLOAT, [None])] for name in "xy"]
    node = helper.make_node(operator, ["x"], ["y"], **attributes)
    graph = helper.make_graph([node], case.name, *ends)
    model = helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", 20)])
    return onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"x": x})[0]


PEERS = {"pytorch": pytorch, "jax": jax, "onnxruntime": onnxruntime}


@np.errstate(all="ignore")
def inputs(case: Case, stride: int) -> Array:
    """Every `stride`-th float32, but only where it and the true result are normal numbers.

    The peers promise nothing at infinity, and some flush subnormal numbers by design.
    """
    x = np.arange(0, 2**32, stride, dtype=np.uint32).view(np.float32)
    info = np.finfo(np.float32)
    sizes = abs(np.stack([x, case.truth(x)]))
    return x[((sizes >= info.smallest_normal) & (sizes <= info.max)).all(axis=0)]
