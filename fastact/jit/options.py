"""The options with which Numba compiles every function of fastact's."""

from typing import Any

# Where an option is left out, a function inherits it from whichever function Numba is compiling at
# the time. `fastmath` would reorder the formulas' operations, and drop every test for a NaN.
OWN_OPTIONS: dict[str, Any] = {"fastmath": False}
