"""Algorithms that look at a whole row, as passes over the `Row` of `access`."""
