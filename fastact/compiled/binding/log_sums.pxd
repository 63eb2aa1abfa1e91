# The loop of logaddexp's ufunc where each result is the next input: in `reduce`, `reduceat` and
# `accumulate`. With a kernel, every entry would wait for the exp and the log of the one before.
# Here the sum stays out of log space, as exp(top) (1 + rest), and no exp or log waits for another.
cimport numpy as cnp
from cython cimport floating
from libc.math cimport exp, fabs, log1p
from libc.stddef cimport ptrdiff_t


cdef inline bint is_running_sum(char **data, const cnp.npy_intp *steps) noexcept nogil:
    """A plain call on one element has no steps at all, and must get the kernel's bits."""
    return steps[0] == steps[2] and data[0] + steps[0] == data[2] and steps[1] != 0


cdef inline bint add_up_logs(const floating *first, const char *terms, char *sums, ptrdiff_t count,
                             const cnp.npy_intp *steps) noexcept nogil:
    """Whether it may have raised a floating-point flag. Asking the CPU would take longer."""
    cdef double top = first[0], rest = 0, term, ratio
    cdef bint is_unusual = False
    for index in range(count):
        term = (<const floating *>(terms + index * steps[1]))[0]
        ratio = 1 if term == top else exp(-fabs(term - top))  # equal infinities have no gap
        is_unusual |= not fabs(term - top) < 80
        if term > top:
            top, rest = term, ratio * (1 + rest)
        else:
            rest += ratio
        if steps[2] or index == count - 1:
            (<floating *>(sums + index * steps[2]))[0] = <floating>(top + log1p(rest))
    return is_unusual
