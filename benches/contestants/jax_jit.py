"""JAX: jax.nn under jax.jit, differentiated by jax.vjp, with and without a donated result."""

from collections.abc import Callable, Iterator
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, nn

from case import BETA, CAP, LOSSES, ROWWISE, SLOPE, THRESHOLD, Case
from contestants.adapters import in_memory_order, memory_order
from fastact.catalogue import GATES
from operands import Operands
from timing import Call

jax.config.update("jax_platforms", "cpu")
jax.config.update("jax_enable_x64", True)
jax.config.update("jax_cpu_enable_async_dispatch", False)  # spares a hand-over to another thread


def sparsemax(x: Array, axis: int) -> Array:
    """By Michelot's iteration, which is many times faster here than a sort."""
    z = (x - jax.lax.stop_gradient(x.max(axis, keepdims=True))).astype(
        jnp.promote_types(x.dtype, "float32")
    )
    fixed = jax.lax.stop_gradient(z)

    def threshold(z: Array, last: Array) -> Array:
        kept = z > last
        total = jnp.where(kept, z, 0).sum(axis, keepdims=True)
        return (total - 1) / kept.sum(axis, keepdims=True, dtype=z.dtype)

    lowest = jnp.full_like(fixed.max(axis, keepdims=True), -1)
    last, _ = jax.lax.while_loop(
        lambda pair: (pair[1] > pair[0]).any(),
        lambda pair: (pair[1], jnp.maximum(pair[1], threshold(fixed, pair[1]))),
        (lowest, threshold(fixed, lowest)),
    )
    return nn.relu(z - threshold(z, last)).astype(x.dtype)


def softmax_entropy(x: Array, axis: int) -> Array:
    log_p = nn.log_softmax(x, axis)
    return -(jnp.exp(log_p) * log_p).sum(axis)


def mean_loss(case: Case, logits: Array, labels: Array, *weights: Array) -> Array:
    if case.function == "sigmoid_cross_entropy":
        positive, shares = labels * weights[0] if weights else labels, jnp.ones_like(logits)
        losses = (positive + 1 - labels) * nn.softplus(logits) - positive * logits
    elif case.soft:
        losses = -(labels * nn.log_softmax(logits, case.axis)).sum(case.axis)
    else:
        picked = jnp.take_along_axis(logits, jnp.expand_dims(labels, case.axis), case.axis)
        picked = picked.squeeze(case.axis)
        if case.smoothing:
            picked += case.smoothing * (logits.mean(case.axis) - picked)
        losses = nn.logsumexp(logits, case.axis) - picked
        shares = weights[0][labels] if weights else None
    if not weights:
        return losses.mean()
    shares *= weights[1].reshape(-1, *[1] * (losses.ndim - 1))
    return (losses * shares).sum() / shares.sum()


# What jax.nn lacks, or has under another name or with other defaults.
FORWARD: dict[str, Callable] = {
    "step": lambda x: (x > 0).astype(x.dtype),
    "identity": jnp.copy,
    "linear": lambda x: SLOPE * x,
    "relu_squared": lambda x: nn.relu(x) ** 2,
    "threshold": lambda x: jnp.where(x > THRESHOLD, x, 0),
    "hard_shrink": lambda x: jnp.where(abs(x) > 0.5, x, 0),
    "soft_shrink": lambda x: x - jnp.clip(x, -0.5, 0.5),
    "softsign": nn.soft_sign,
    "exponential": jnp.exp,
    "tanh_shrink": lambda x: x - jnp.tanh(x),
    "swish": lambda x: x * nn.sigmoid(BETA * x),
    "gelu": partial(nn.gelu, approximate=False),
    "gelu_tanh": partial(nn.gelu, approximate=True),
    "prelu": lambda x, weight: jnp.where(x > 0, x, weight * x),
    "softmin": lambda x, axis: nn.softmax(-x, axis),
    "sparsemax": sparsemax,
    "hardmax": lambda x, axis: nn.one_hot(x.argmax(axis), x.shape[axis], dtype=x.dtype, axis=axis),
    "softcap": lambda x: CAP * jnp.tanh(x / CAP),
    "logit": lambda x: jnp.log(x / (1 - x)),
    "softplus_inverse": lambda x: jnp.log(jnp.expm1(x)),
    "logaddexp": jnp.logaddexp,
    "logdiffexp": lambda a, b: a + jnp.log(-jnp.expm1(b - a)),
    "softmax_entropy": softmax_entropy,
}
FROM_OUTPUT: dict[str, Callable] = {
    "relu": lambda grad, y: jnp.where(y > 0, grad, 0),
    "leaky_relu": lambda grad, y: jnp.where(y > 0, grad, 0.01 * grad),
    "elu": lambda grad, y: jnp.where(y > 0, grad, grad * (y + 1)),
    "selu": lambda grad, y: grad * jnp.where(y > 0, 1.0507009873554805, y + 1.7580993408473768),
    "sigmoid": lambda grad, y: grad * y * (1 - y),
    "tanh": lambda grad, y: grad * (1 - y * y),
    "softmax": lambda grad, y, axis: y * (grad - (grad * y).sum(axis, keepdims=True)),
    "softmin": lambda grad, y, axis: y * ((grad * y).sum(axis, keepdims=True) - grad),
    "log_softmax": lambda grad, y, axis: grad - jnp.exp(y) * grad.sum(axis, keepdims=True),
}


def _operation(case: Case) -> Callable | None:
    """The forward function, or the one that starts from the output."""
    if case.function in LOSSES:
        loss = partial(mean_loss, case)
        return loss if case.alone else jax.value_and_grad(loss)
    if case.takes("up"):
        activation = _operation(Case(GATES[case.function]))
        return lambda gate, up: activation(gate) * up
    found = FORWARD.get(case.function) or getattr(nn, case.function, None)
    if case.direction == "from_output":
        found = FROM_OUTPUT.get(case.function)
    return found and (
        partial(found, axis=case.axis) if case.function in (*ROWWISE, "glu") else found
    )


def _compute(
    case: Case, x: Array, grad: Array, second: Array, bias: Array, keep: Array, *weights: Array
) -> object:
    operation = _operation(case)

    def forward(x: Array, *others: Array) -> object:
        x = x if case.scale == 1 else x * case.scale
        x = x if bias is None else x + bias
        x = x if keep is None else jnp.where(keep, x, -jnp.inf)
        if weights and not others:
            return operation(x, b=weights[0])
        return operation(x, *others, *weights)

    inputs = (x,) if second is None else (x, second)
    if case.direction == "forward":
        return forward(*inputs)
    if case.direction == "from_output":
        return operation(grad, x)
    y, pull_back = jax.vjp(forward, *inputs)
    grads = pull_back(jnp.broadcast_to(grad, y.shape))
    return grads[0] if second is None else grads


@in_memory_order
def calls(case: Case, data: Operands) -> Iterator[Call]:
    """JAX has no views. It gets the same memory, and slices or transposes that under `jit`."""
    if _operation(case) is None:
        return
    whole = data.x if data.wide is None else data.wide
    given = (whole, data.grad, data.second, data.bias, data.keep, *data.weights)
    orders = [None if array is None else memory_order(array) for array in given]
    arrays = [
        None if array is None else jnp.array(array.transpose(order))
        for array, order in zip(given, orders, strict=True)
    ]
    out_order = memory_order(data.out)

    def take(array: Array | None, order: tuple[int, ...], source: np.ndarray) -> Array | None:
        if array is None:
            return None
        is_index = source is data.keep or (case.has_labels and source is data.second)
        array = array.transpose(np.argsort(order))
        return array if is_index else array.astype(case.working_type)

    def give(result: Array) -> Array:
        is_whole = result.shape == data.out.shape
        return result.astype(case.out_type).transpose(out_order) if is_whole else result

    def compute(*arrays: Array) -> object:
        x, *others = map(take, arrays, orders, given)
        x = x if data.wide is None else x[..., data.columns]
        return jax.tree.map(give, _compute(case, x, *others))

    def restore(result: np.ndarray) -> np.ndarray:
        return result.transpose(np.argsort(out_order)) if result.size == data.out.size else result

    allocating = jax.jit(compute)
    donating = jax.jit(lambda _, *arrays: compute(*arrays), donate_argnums=0, keep_unused=True)
    result = allocating(*arrays)
    # jax.block_until_ready walks a tree, which would double the time of a small call.
    wait = jax.block_until_ready if isinstance(result, tuple) else type(result).block_until_ready

    def reusing() -> object:
        nonlocal result
        result = wait(donating(result, *arrays))
        return result

    yield Call(lambda: wait(allocating(*arrays)), restore=restore)
    if case.out != "no out":
        yield Call(reusing, restore=restore)
