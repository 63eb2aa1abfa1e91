cdef class Wrapper:
    cdef object unwrapper, wrapper, note_written

    cdef object unwrap(self, value, x, bint is_output)
    cdef object wrap(self, result, x)
