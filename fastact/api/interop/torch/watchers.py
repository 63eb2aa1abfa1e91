"""Who else has to see a call. They see operators, and nothing that works on a tensor's memory."""

from collections.abc import Sequence

import torch
from torch import Tensor

PLAIN_TENSORS = {Tensor, torch.nn.Parameter}

is_transformed = torch._C._are_functorch_transforms_active  # by vmap, grad or their kin

_PROXY_MODE = torch._C._TorchDispatchModeKey.PROXY


def are_present() -> bool:
    """Whether there is a trace, a transform or a dispatch mode, whatever the tensors."""
    if torch._C._len_torch_dispatch_stack() or torch._C._is_tracing() or is_transformed():
        return True
    # Such a trace has a function mode too, which is far quicker to ask about.
    return bool(torch._C._is_torch_function_mode_enabled()) and _is_traced()


def need_operator(tensors: Sequence[Tensor]) -> bool:
    """Whether there are no values to work on, or a trace would take the result for a constant."""
    return _is_traced() or is_transformed() or not all(map(_has_values, tensors))


def want_operator(tensors: Sequence[Tensor]) -> bool:
    """Whether a subclass or a mode, such as a counter of operations, would miss the call."""
    if torch._C._len_torch_dispatch_stack():
        return True
    subclassed = [tensor for tensor in tensors if type(tensor) not in PLAIN_TENSORS]
    return bool(subclassed) and bool(torch.overrides.has_torch_function(subclassed))


def is_constant(tensor: Tensor) -> bool:
    """Whether it has values that no trace or transform follows."""
    return not _is_traced() and _has_values(tensor)


def may_read(tensor: Tensor) -> bool:
    """Whether `item` gives its value, and no trace would take that for a constant."""
    return type(tensor) is Tensor and not are_present() and _has_values(tensor)


def _is_traced() -> bool:
    return (
        torch._C._is_tracing()
        or torch._C._get_dispatch_mode(_PROXY_MODE) is not None
        or bool(torch._ops._len_torch_dispatch_stack_pre_dispatch())
    )


def _has_values(tensor: Tensor) -> bool:
    """A fake tensor has none, and a wrapper around others has none of its own."""
    if tensor.is_meta or type(tensor).__torch_dispatch__ is not Tensor.__torch_dispatch__:
        return False
    try:
        return bool(tensor.data_ptr()) or not tensor.numel() or bool(tensor._is_zerotensor())
    except RuntimeError:
        return False
