"""The right answers and the bounds around them, for the tests and for tools/sweep.

Everything here follows from the mathematical definitions. None of it uses fastact's formulas.
"""
