"""Everything that can be timed, by name.

A contestant is a function of a case and its operands. It yields a `Call` for each way in which it
can do the case, or none if it cannot. Its time is that of its fastest way.
"""

from collections.abc import Callable, Iterator
from pkgutil import resolve_name

from case import Case
from operands import Operands
from timing import Call

INTERFACES = {
    "fastact": "python_api:function",
    "ufunc": "python_api:ufunc",
    "numba-backend": "numba_api:backend",
    "numba": "numba_api:ufunc",
    "njit": "numba_api:inside_njit",
    "special": "python_api:scipy_style",
    "autograd": "autograd:with_fastact",
    "fastact.torch": "autograd:with_fastacts_loss",
    "c": "c_api:from_c",
    "cffi": "c_api:from_cffi",
    "cuda": "gpu:function",
    "held": "held:function",
    "array-ufunc": "python_api:ufunc_of_slopes",
    "reduce": "python_api:reduced_by_ufunc",
}
PEERS = {
    "torch": "pytorch:calls",
    "onnxruntime": "onnx_runtime:calls",
    "jax": "jax_jit:calls",
    "numpy": "numpy_in_place:calls",
    "scipy": "scipy_special:calls",
    "xnnpack": "xnnpack:calls",
    "vectorize": "textbook:calls",
}
YARDSTICKS = {
    "copy": "roof:calls",
    "its-own": "held:its_own",
    "eager": "autograd:eager",
    "torch.nn": "autograd:with_pytorchs_loss",
    "scipy.special": "scipy_special:as_users_call_it",
    "logsumexp": "python_api:its_logsumexp",
    "temporary": "python_api:with_a_temporary",
    "numpy.reduce": "python_api:reduced_by_numpy",
    "prelu": "python_api:prelu_of_slopes",
    "device-copy": "gpu:copy",
    "serial": "python_api:serial",
    "in-pieces": "python_api:in_pieces",
    "as-float32": "python_api:as_float32",
    "in-c-order": "python_api:in_c_order",
    "unmasked": "python_api:unmasked",
    "plain-values": "python_api:plain_values",
    "kernel": "c_api:kernel_alone",
}
CONTESTANTS = INTERFACES | PEERS | YARDSTICKS


def load(name: str) -> Callable[[Case, Operands], Iterator[Call]]:
    """Raises ModuleNotFoundError if this machine lacks what the contestant needs."""
    return resolve_name(f"{__name__}.{CONTESTANTS[name]}")
