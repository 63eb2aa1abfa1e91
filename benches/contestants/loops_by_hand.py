"""What a user would write with Numba for a softmax, log_softmax or logsumexp by segment."""

import numba
import numpy as np

FUNCTIONS = ("softmax", "log_softmax", "logsumexp")
SOFTMAX, LOG_SOFTMAX, LOGSUMEXP = range(3)

compiled = numba.njit(fastmath=True, error_model="numpy")


@compiled
def by_offsets(which: int, x: np.ndarray, offsets: np.ndarray, y: np.ndarray) -> np.ndarray:
    for segment in range(offsets.size - 1):
        first, last = np.uint64(offsets[segment]), np.uint64(offsets[segment + 1])
        top, total = x[first], x.dtype.type(0)
        for i in range(first, last):
            top = max(top, x[i])
        for i in range(first, last):
            weight = np.exp(x[i] - top)
            total += weight
            if which == SOFTMAX:
                y[i] = weight
        if which == LOGSUMEXP:
            y[segment] = top + np.log(total)
        elif which == SOFTMAX:
            for i in range(first, last):
                y[i] /= total
        else:
            log_total = np.log(total)
            for i in range(first, last):
                y[i] = x[i] - top - log_total
    return y


@compiled
def by_ids(
    which: int, x: np.ndarray, ids: np.ndarray, top: np.ndarray, total: np.ndarray, y: np.ndarray
) -> np.ndarray:
    unsigned = ids.view(np.uint64)  # which spares the test for a negative index
    top[:], total[:] = np.finfo(x.dtype).min, 0
    for i in range(x.size):
        top[unsigned[i]] = max(top[unsigned[i]], x[i])
    for i in range(x.size):
        weight = np.exp(x[i] - top[unsigned[i]])
        total[unsigned[i]] += weight
        if which == SOFTMAX:
            y[i] = weight
    if which == SOFTMAX:
        for i in range(x.size):
            y[i] /= total[unsigned[i]]
        return y
    for segment in range(total.size):
        total[segment] = top[segment] + np.log(total[segment])
    if which == LOG_SOFTMAX:
        for i in range(x.size):
            y[i] = x[i] - total[unsigned[i]]
    return y
