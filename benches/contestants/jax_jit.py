"""JAX: jax.nn under jax.jit, differentiated by jax.vjp, with and without a donated result."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial

import jax
import jax.numpy as jnp
from jax import Array, nn

from case import BETA, CAP, LOSSES, ROWWISE, SLOPE, THRESHOLD, Case
from fastact.catalogue import GATES
from operands import Operands
from timing import Call

jax.config.update("jax_platforms", "cpu")
jax.config.update("jax_enable_x64", True)
jax.config.update("jax_cpu_enable_async_dispatch", False)  # spares a hand-over to another thread


def sparsemax(x: Array, axis: int) -> Array:
    ranked = jnp.sort(x, axis, descending=True)
    counts = jnp.cumsum(jnp.ones_like(x), axis)
    return nn.relu(x - ((jnp.cumsum(ranked, axis) - 1) / counts).max(axis, keepdims=True))


def mean_loss(case: Case, logits: Array, labels: Array, *weights: Array) -> Array:
    if case.function == "sigmoid_cross_entropy":
        positive, shares = labels * weights[0] if weights else labels, jnp.ones_like(logits)
        losses = (positive + 1 - labels) * nn.softplus(logits) - positive * logits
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
}
FROM_OUTPUT: dict[str, Callable] = {
    "relu": lambda grad, y: jnp.where(y > 0, grad, 0),
    "leaky_relu": lambda grad, y: jnp.where(y > 0, grad, 0.01 * grad),
    "elu": lambda grad, y: jnp.where(y > 0, grad, grad * (y + 1)),
    "selu": lambda grad, y: grad * jnp.where(y > 0, 1.0507009873554805, y + 1.7580993408473768),
    "sigmoid": lambda grad, y: grad * y * (1 - y),
    "tanh": lambda grad, y: grad * (1 - y * y),
    "softmax": lambda grad, y: y * (grad - (grad * y).sum(-1, keepdims=True)),
    "softmin": lambda grad, y: y * ((grad * y).sum(-1, keepdims=True) - grad),
    "log_softmax": lambda grad, y: grad - jnp.exp(y) * grad.sum(-1, keepdims=True),
}


def _forward(function: str, axis: int) -> Callable:
    if function in GATES and function != "glu":
        activation = _forward(GATES[function], axis)
        return lambda gate, up: activation(gate) * up
    found = FORWARD.get(function) or getattr(nn, function)
    return partial(found, axis=axis) if function in ROWWISE else found


@cache
def _jitted(case: Case, columns: tuple[int, int, int] | None) -> tuple[Callable, Callable]:
    forward = partial(mean_loss, case)
    if case.function not in LOSSES:
        forward = _forward(case.function, case.axis)
    elif not case.alone:
        forward = jax.value_and_grad(forward)

    def compute(
        x: Array, grad: Array, second: Array, bias: Array, keep: Array, *weights: Array
    ) -> object:
        x = x if columns is None else x[..., slice(*columns)]
        x = x if case.scale == 1 else x * case.scale
        x = x if bias is None else x + bias
        x = x if keep is None else jnp.where(keep, x, -jnp.inf)
        inputs = (x,) if second is None else (x, second)
        if case.direction == "forward":
            by_name = {"b": weights[0]} if weights and second is None else {}
            return forward(*inputs, **by_name) if by_name else forward(*inputs, *weights)
        if case.direction == "from_output":
            return FROM_OUTPUT[case.function](grad, x)
        y, pull_back = jax.vjp(forward, *inputs)
        grads = pull_back(jnp.broadcast_to(grad, y.shape))
        return grads[0] if second is None else grads

    def overwrite(previous: object, *arrays: Array) -> object:
        return compute(*arrays)

    return jax.jit(compute), jax.jit(overwrite, donate_argnums=0, keep_unused=True)


def calls(case: Case, data: Operands) -> Iterator[Call]:
    # JAX has no views. It slices inside the compiled function, and has its arrays already.
    x, columns = data.x, None
    if data.wide is not None:
        x, columns = data.wide, data.columns.indices(data.wide.shape[-1])
    arrays = jax.tree.map(
        jnp.array, (x, data.grad, data.second, data.bias, data.keep, *data.weights)
    )
    allocating, donating = _jitted(replace(case, sigma=2), columns)
    result = allocating(*arrays)
    # jax.block_until_ready walks a tree, which would double the time of a small call.
    wait = jax.block_until_ready if isinstance(result, tuple) else type(result).block_until_ready

    def reusing() -> object:
        nonlocal result
        result = wait(donating(result, *arrays))
        return result

    yield Call(lambda: wait(allocating(*arrays)))
    if case.layout != "no out":
        yield Call(reusing)
