"""prelu's backward. A row is all the entries that share one weight."""

import cython

if not cython.compiled:
    from fastact.formulas.basics import chain
    from fastact.formulas.lanes import at_most
    from fastact.formulas.rectifiers import leaky_relu_backward
    from fastact.formulas.rows.access import (
        Row,
        entry,
        factor,
        gradient,
        put,
        put_result,
        with_bias,
        writing_steps,
    )
    from fastact.formulas.rows.totals import add_term, empty_total, row_total


@cython.cfunc
def prelu_backward(row: Row) -> cython.void:
    slope = factor(row)
    total = empty_total()
    for i in range(writing_steps(row, 0.0)):
        x = with_bias(row, i, entry(row, i, 0.0))
        grad = gradient(row, i)
        total = add_term(total, i, chain(grad, at_most(x, 0.0)))
        put(row, i, leaky_relu_backward(grad, x, slope))
    put_result(row, row_total(row, total))
