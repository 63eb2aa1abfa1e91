"""The loops around a formula, which are compiled for each instruction set and precision."""
