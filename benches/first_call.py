"""How long a Numba ufunc's first call takes, in a new process with an empty cache."""

import os
import subprocess
import sys
from importlib.util import find_spec
from tempfile import TemporaryDirectory

from case import Case
from measure import Measurement

PROGRAM = """
import time, numba, numpy, fastact.jit
inputs = [numpy.ones({size}, "{dtype}")] * {inputs}
start = time.perf_counter_ns()
fastact.jit.ufunc("{name}")(*inputs)
print(time.perf_counter_ns() - start)
"""


def measure(case: Case) -> Measurement:
    if not find_spec("numba"):
        return Measurement(missing={"numba"})
    inputs = 1 if case.direction == "forward" else 2
    program = PROGRAM.format(name=case.name, size=case.size, dtype=case.dtype, inputs=inputs)
    with TemporaryDirectory() as cache:
        environment = os.environ | {"NUMBA_CACHE_DIR": cache}
        # -P keeps the working directory, which may be an unbuilt source tree, off the path.
        printed = subprocess.check_output([sys.executable, "-P", "-c", program], env=environment)
    return Measurement({"first-call": float(printed)})
