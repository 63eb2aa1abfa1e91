"""Fixtures and settings for the whole suite."""

import hypothesis
import ml_dtypes
import numpy as np
import pytest

import fastact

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
    if item.get_closest_marker("variant"):
        parameters = item.callspec.params
        if parameters["backend"] == "numba" and parameters["dtype"] != np.float32:
            item.add_marker("thorough")


@pytest.fixture(params=["cython", "numba"])
def backend(request):
    """Run the test once on each backend. `-k cython` or `-k numba` picks one."""
    if request.param not in fastact.available_backends():
        pytest.skip(f"the {request.param} backend is not installed")
    with fastact.use_backend(request.param):
        yield request.param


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
