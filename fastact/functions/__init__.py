"""The public functions: signatures and docstrings, each in front of an operation."""
