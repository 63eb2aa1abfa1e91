"""The memory of freed results is used again, but never at another allocation's cost."""

import subprocess
import sys

import numpy as np
import pytest

import fastact

pytestmark = pytest.mark.skipif(fastact.info()["backend"] != "cython", reason="needs that backend")


def test_freed_results_lend_their_memory_and_live_ones_never_do():
    x = np.ones(2**16)
    address = fastact.relu(x).ctypes.data
    bystander = np.empty_like(x)
    assert fastact.relu(x).ctypes.data == address != bystander.ctypes.data
    for _ in range(2):
        results = [fastact.linear(x[index % 3 :], index) for index in range(20)]
        assert [(result.min(), result.max()) for result in results] == [(i, i) for i in range(20)]
        del results


def test_a_large_result_is_an_ordinary_array():
    result = fastact.relu(np.ones((512, 256), order="F"))
    assert result.flags.owndata and result.flags.f_contiguous
    result.resize(2**18, refcheck=False)
    assert result.sum() == 2**17


@pytest.mark.parametrize("skipped", [0, 4, 8, 12])
def test_a_large_result_starts_within_its_cache_line_where_x_does(skipped):
    x = np.ones(2**17, np.float32)[skipped:]
    assert (fastact.relu(x).ctypes.data - x.ctypes.data) % 64 == 0


def test_a_result_too_large_for_memory():
    with pytest.raises(MemoryError):
        fastact.relu(np.broadcast_to(1.0, 2**55))


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("following", ["fastact.relu(x[1:])", "np.abs(x)"])
def test_under_a_memory_limit_nothing_is_kept(following):
    program = f"""if True:
        import resource, fastact, numpy as np
        fastact.set_num_threads(1)
        x = np.ones(30_000_000, np.float32)
        used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + x.nbytes * 3 // 2, -1))
        fastact.relu(x)
        {following}
    """
    subprocess.run([sys.executable, "-P", "-c", program], check=True)
