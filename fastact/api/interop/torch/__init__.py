"""The adapter for PyTorch's tensors. It checks a call, and sends it one of three ways.

- `memory` runs it on the tensors' own memory. The binder does the same for the commonest calls.
- `autograd` records it as a node, whose forward and backward come in here anew.
- `tracing` hands it to one of the `operators`, if a compiler, a transform, a mode or a subclass
  expects to see it. The operator's kernel comes in here anew, with plain tensors.
"""

import torch
from torch import Tensor
from torch.autograd import forward_ad

# The first release that works with NumPy 2.
if torch.__version__ < "2.3.0a0":
    raise ImportError(
        f"fastact needs PyTorch 2.3 or later, not {torch.__version__}. Upgrade it, or pass NumPy"
        " arrays"
    )

import numpy as np

from fastact.api.call import Call, Proceed, Results
from fastact.api.interop.torch import autograd, memory, operators, promotion, tracing, watchers
from fastact.api.interop.torch import binding as binding
from fastact.import_hooks import import_after


def run(call: Call, proceed: Proceed) -> Results:
    # Where the compiler gets this far, it would try to trace what follows. `is_compiling` would
    # count other threads too.
    is_being_traced = torch.compiler.is_dynamo_compiling()
    return (torch.compiler.disable(_run) if is_being_traced else _run)(call, proceed)


def _run(call: Call, proceed: Proceed) -> Results:
    for value in *call.arrays.values(), *call.out:
        if isinstance(value, torch.fx.Proxy):
            return tracing.add_to_graph(call, value)
    tensors = memory.tensors_of(call)
    for name, tensor in tensors:
        _check(call, name, tensor)
    call = promotion.by_pytorchs_rules(call)
    records = torch.is_grad_enabled() and any(tensor.requires_grad for _, tensor in tensors)
    if records:
        autograd.check(call)
    values = [tensor for _, tensor in tensors]
    if watchers.need_operator(values) or (watchers.want_operator(values) and tracing.takes(call)):
        return tracing.run(call)
    return autograd.run(call) if records else memory.run(call, proceed)


def _check(call: Call, name: str, tensor: Tensor) -> None:
    prefix = f"{call.name}: {name}"
    if forward_ad.unpack_dual(tensor).tangent is not None:
        raise autograd.no_forward_mode(prefix)
    is_on_known_device = tensor.is_cpu or tensor.is_cuda or tensor.is_meta
    if tensor.layout != torch.strided or tensor.is_nested or not is_on_known_device:
        raise TypeError(
            f"{prefix} must be a dense tensor on the CPU or a CUDA device,"
            f" not {tensor.layout} on {tensor.device}"
        )
    if name == "out" and tensor._is_zerotensor():
        raise TypeError(f"{prefix} has no memory of its own; pass a clone")
    if name == "out" and not memory.may_write(tensor):
        raise ValueError(f"{prefix} is an inference tensor; pass a clone, or enter inference mode")
    if tensor.is_cpu and tensor.dtype == torch.bfloat16 and not memory.HAS_BFLOAT16:
        raise ImportError(
            f"{prefix} is bfloat16, which needs ml_dtypes; run `pip install ml_dtypes`"
        )
    if not (tensor.dtype == torch.bfloat16 or hasattr(np, memory.type_name(tensor))):
        raise TypeError(f"{prefix} must be of a float, integer or boolean type, not {tensor.dtype}")


operators.register()
import_after("torch._dynamo", f"{__name__}.dynamo")
