"""The compiled backend: libfastact's loops and scheduler, and its binding to NumPy."""
