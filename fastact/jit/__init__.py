"""The formulas under Numba."""
