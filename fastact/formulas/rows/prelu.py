"""prelu's backward. A row is all the entries that share one weight."""

import cython

if not cython.compiled:
    from fastact.formulas.rectifiers import leaky_relu_backward
    from fastact.formulas.rows.prelude import *


@cython.cfunc
def prelu_backward(
    row: Row, grad: Entries, x: Entries, weight: vec, bias: Entries, dx: Entries
) -> vec:
    total = empty_total()
    for i in range(writing_steps(row, dx, 0.0)):
        z = entry(row, x, i, 0.0)
        if is_given(bias):
            z = z + entry(row, bias, i, 0.0)
        incoming = entry(row, grad, i, 0.0)
        total = add_term(total, i, chain(incoming, at_most(z, 0.0)))
        put(row, dx, i, leaky_relu_backward(incoming, z, weight))
    return row_total(row, total)
