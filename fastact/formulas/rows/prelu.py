"""prelu's backward. A row is all the entries that share one weight."""

from fastact.formulas.rectifiers import leaky_relu_backward
from fastact.formulas.rows.prelude import *


@row_algorithm
def prelu_backward(
    row: Row, grad: Entries, x: Entries, weight: vec, bias: Entries, dx: Entries
) -> vec:
    """dx = grad * (1 if z > 0, else weight) and dweight = sum(grad * min(z, 0)); z = x + bias."""
    with each_entry(row) as i:
        z = entry(x, i, 0.0)
        if is_given(bias):
            z = z + entry(bias, i, 0.0)
        incoming = entry(grad, i, 0.0)
        total = row_sum(chain(incoming, at_most(z, 0.0)))
        put(dx, i, leaky_relu_backward(incoming, z, weight))
    return total
