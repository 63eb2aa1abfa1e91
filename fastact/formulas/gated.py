"""activation(gate) * up. The compiler shares the work that a value and its slope have in common.

A gate far below 0 gives a subnormal value and slope, so those are multiplied by `product`.
"""

import cython

if not cython.compiled:
    from fastact.formulas.gelu import gelu, gelu_backward, gelu_tanh, gelu_tanh_backward
    from fastact.formulas.logistic import sigmoid, sigmoid_backward, silu, silu_backward
    from fastact.formulas.prelude import *
    from fastact.formulas.rectifiers import relu, relu_backward


@cython.cfunc
def through_gate(grad: vec, up: vec, value: vec, slope: vec) -> tuple[vec, vec]:
    """(dgate, dup), from the activation's value and slope."""
    return chain(grad * up, slope), chain(grad, value)


@cython.cfunc
def glu(gate: vec, up: vec) -> vec:
    return product(sigmoid(gate), up)


@cython.cfunc
def glu_backward(grad: vec, gate: vec, up: vec) -> tuple[vec, vec]:
    return through_gate(grad, up, sigmoid(gate), sigmoid_backward(1.0, gate))


@cython.cfunc
def swiglu(gate: vec, up: vec) -> vec:
    return product(silu(gate), up)


@cython.cfunc
def swiglu_backward(grad: vec, gate: vec, up: vec) -> tuple[vec, vec]:
    return through_gate(grad, up, silu(gate), silu_backward(1.0, gate))


@cython.cfunc
def geglu(gate: vec, up: vec) -> vec:
    return product(gelu(gate), up)


@cython.cfunc
def geglu_backward(grad: vec, gate: vec, up: vec) -> tuple[vec, vec]:
    return through_gate(grad, up, gelu(gate), gelu_backward(1.0, gate))


@cython.cfunc
def geglu_tanh(gate: vec, up: vec) -> vec:
    return product(gelu_tanh(gate), up)


@cython.cfunc
def geglu_tanh_backward(grad: vec, gate: vec, up: vec) -> tuple[vec, vec]:
    return through_gate(grad, up, gelu_tanh(gate), gelu_tanh_backward(1.0, gate))


@cython.cfunc
def reglu(gate: vec, up: vec) -> vec:
    return relu(gate) * up


@cython.cfunc
def reglu_backward(grad: vec, gate: vec, up: vec) -> tuple[vec, vec]:
    return through_gate(grad, up, relu(gate), relu_backward(1.0, gate))
