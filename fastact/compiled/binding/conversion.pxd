cimport numpy as cnp

cdef object as_array(object value)
cdef int promoted(int storage, cnp.ndarray array) noexcept
cdef object as_floats(object value, cnp.dtype dtype, bint any_size)
cdef object as_mask(cnp.ndarray array)
cdef object as_indices(cnp.ndarray array)
