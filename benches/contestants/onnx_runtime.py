"""ONNX Runtime: a graph per function, with its buffers bound once. It has no backward passes."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import onnx.parser
import onnxruntime as ort
from onnxruntime.capi.onnxruntime_pybind11_state import Fail, InvalidGraph
from onnxruntime.capi.onnxruntime_pybind11_state import NotImplemented as NoKernel

from case import BETA, THRESHOLD, Case
from contestants.adapters import in_memory_order
from operands import Operands, empty
from timing import Call

ort.set_default_logger_severity(4)  # A type that it has no kernel for is no news.

TYPES = {"float32": "float", "float64": "double", "float16": "float16"}
TYPES |= {name: name for name in ("int8", "int32", "int64")}
# The nodes from x to y, in ONNX's text syntax. Where there are two forms, both are timed.
GRAPHS = {
    "relu": ["y = Relu(x)"],
    "relu6": ["y = Clip(x, zero, six)"],
    "leaky_relu": ["y = LeakyRelu(x)"],
    "threshold": [f"y = ThresholdedRelu<alpha={THRESHOLD}>(x)"],
    "hard_tanh": ["low = Neg(one) y = Clip(x, low, one)"],
    "hard_sigmoid": [f"y = HardSigmoid<alpha={1 / 6}>(x)"],
    "hard_swish": ["y = HardSwish(x)"],
    "hard_shrink": ["y = Shrink(x)"],
    "soft_shrink": ["y = Shrink<bias=0.5>(x)"],
    "softsign": ["y = Softsign(x)"],
    "exponential": ["y = Exp(x)"],
    "elu": ["y = Elu(x)"],
    "selu": ["y = Selu(x)"],
    "celu": ["y = Celu(x)"],
    "sigmoid": ["y = Sigmoid(x)"],
    "tanh": ["y = Tanh(x)"],
    "tanh_shrink": ["t = Tanh(x) y = Sub(x, t)"],
    "silu": ["y = com.microsoft.QuickGelu<alpha=1.0>(x)", "t = Sigmoid(x) y = Mul(x, t)"],
    "swish": [f"y = com.microsoft.QuickGelu<alpha={BETA}>(x)"],
    "mish": ["y = Mish(x)"],
    "gelu": ["y = Gelu(x)"],
    "gelu_tanh": ['y = Gelu<approximate="tanh">(x)', "y = com.microsoft.FastGelu(x)"],
    "softplus": ["y = Softplus(x)"],
    "logit": ["t = Sub(one, x) u = Div(x, t) y = Log(u)"],
    "softmax": ["y = Softmax<axis={axis}>(x)"],
    "log_softmax": ["y = LogSoftmax<axis={axis}>(x)"],
    "softmin": ["t = Neg(x) y = Softmax<axis={axis}>(t)"],
    "logsumexp": ["y = ReduceLogSumExp<keepdims=0>(x, axes)"],
    "hardmax": ["y = Hardmax<axis={axis}>(x)"],
}


def _session(case: Case, nodes: str, constants: dict[str, np.ndarray]) -> ort.InferenceSession:
    model = onnx.parser.parse_model(
        '<ir_version: 10, opset_import: ["": 22, "com.microsoft": 1]>'
        f"graph ({TYPES[case.dtype]}[] input) => ({TYPES[case.out_type]}[] output) {{ {nodes} }}"
    )
    for name, value in constants.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(value, name))
    options = ort.SessionOptions()
    options.intra_op_num_threads = case.threads
    return ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])


def _cast(name: str, source: str, target: str) -> str:
    code = onnx.helper.np_dtype_to_tensor_dtype(np.dtype(target))
    return f"Identity({name})" if source == target else f"Cast<to={code}>({name})"


def _first_nodes(case: Case, data: Operands) -> tuple[str, dict[str, np.ndarray]]:
    """The nodes from the graph's input to x, and the constants. It drops those that do nothing."""
    numbers = {"zero": 0, "one": 1, "six": 6, "scale": case.scale}
    constants = {name: np.array(value, case.working_type) for name, value in numbers.items()}
    constants["axes"] = np.array([case.axis])
    cast = f"cast = {_cast('input', case.dtype, case.working_type)}"
    scaled = "Identity(cast)" if case.scale == 1 else "Mul(cast, scale)"
    if not case.bias and data.keep is None:
        return f"{cast} x = {scaled}", constants
    constants["shift"] = (data.bias if case.bias else data.additive_mask).astype(case.working_type)
    return f"{cast} scaled = {scaled} x = Add(scaled, shift)", constants


def _call(session: ort.InferenceSession, case: Case, data: Operands) -> Call:
    if case.out == "no out":
        return Call(lambda: session.run(None, {"input": data.x})[0])

    # It has no strides, so what has any is copied in the call.
    x, y = (a if a.flags.c_contiguous else empty(a.shape, a.dtype) for a in (data.x, data.out))
    binding = session.io_binding()
    for bind, name, array in (binding.bind_input, "input", x), (binding.bind_output, "output", y):
        bind(name, "cpu", 0, array.dtype, array.shape, array.ctypes.data)
    run = partial(session.run_with_iobinding, binding)
    if x is data.x and y is data.out:
        return Call(lambda: run() or y)
    # A copy of an array to itself does nothing.
    return Call(lambda: np.copyto(x, data.x) or run() or np.copyto(data.out, y) or data.out)


@in_memory_order
def calls(case: Case, data: Operands) -> Iterator[Call]:
    if case.direction != "forward" or {case.dtype, case.out_type} - TYPES.keys() or case.weighted:
        return
    for nodes in GRAPHS.get(case.function, ()):
        first, constants = _first_nodes(case, data)
        last = f"output = {_cast('y', case.working_type, case.out_type)}"
        try:
            session = _session(case, f"{first} {nodes.format(axis=case.axis)} {last}", constants)
        except (NoKernel, InvalidGraph, Fail):
            continue
        yield _call(session, case, data)
