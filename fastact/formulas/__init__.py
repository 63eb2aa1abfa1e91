"""The mathematics, written once.

Cython compiles these files with `vec` as two SIMD registers, and Numba runs the same files. So
they keep to a small dialect: annotated functions, float literals, the primitives and
constants of `prelude`. Names are unique across the files, which Cython reads as one.
"""
