cdef bint is_chosen() except -1  # whether a call here and now is to use the compiled backend
