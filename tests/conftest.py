"""Fixtures and settings for the whole suite."""

import os

import hypothesis
import ml_dtypes
import numpy as np
import pytest

import fastact
from oracle.arithmetic import LONG_DOUBLE_IS_WIDER

pytest_plugins = ["plugins.exports", "plugins.passed", "plugins.sources"]

# For the workers of pytest-xdist, which have a core each. Spinning on a shared one is slow.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

# The same examples on every run, and no verdict that depends on the machine's speed.
hypothesis.settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(hypothesis.HealthCheck),
)
hypothesis.settings.load_profile("seeded")


def pytest_itemcollected(item):
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    backend, dtype = parameters.get("backend"), parameters.get("dtype")
    if item.get_closest_marker("variant") and backend == "numba" and dtype != np.float32:
        item.add_marker("thorough")
        if dtype == ml_dtypes.bfloat16:  # only its loads and stores differ from float16's
            item.add_marker("exhaustive")
    # Compiling Numba's kernels takes half of a first run, so the less common ones wait.
    is_16_bit = dtype in (np.float16, ml_dtypes.bfloat16)
    if backend == "numba" and (is_16_bit or parameters.get("name") == "softmin"):
        item.add_marker("thorough")
    has_references = item.path.parent.name == "formulas" and item.path.name != "test_same_bits.py"
    if has_references and parameters.get("real", dtype) is np.float64 and not LONG_DOUBLE_IS_WIDER:
        item.add_marker(pytest.mark.skip(reason="the references need a wider long double"))


@pytest.fixture(params=["cython", "numba"])
def backend(request):
    """Run the test once on each backend. `-k cython` or `-k numba` picks one."""
    if request.param not in fastact.available_backends():
        pytest.skip(f"the {request.param} backend is not installed")
    with fastact.use_backend(request.param):
        yield request.param


@pytest.fixture
def njit_extension():
    """Let `@njit` code call fastact, and Python call the backend that has the same loops."""
    from fastact.jit.njit.extension import register

    register()  # the entry point does this, unless the tests run on a source tree
    with fastact.use_backend("numba"):
        yield


@pytest.fixture(params=[np.float32, np.float64, np.float16, ml_dtypes.bfloat16])
def dtype(request):
    """Run the test once for each floating-point type."""
    return np.dtype(request.param)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def set_threads():
    """`fastact.set_num_threads`, undone after the test."""
    before = fastact.get_num_threads()
    yield fastact.set_num_threads
    fastact.set_num_threads(before)


@pytest.fixture
def one_pytorch_thread():
    """On small tensors, PyTorch's threads only spin on the core of pytest's other worker."""
    torch = pytest.importorskip("torch")
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(before)
