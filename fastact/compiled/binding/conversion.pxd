cimport numpy as cnp

from fastact.compiled.binding.signature cimport Arguments, Signature

cdef list as_arrays(Signature signature, Arguments arguments)
cdef cnp.dtype result_type(Signature signature, list values)
cdef bint cast_few(Signature signature, list values, Arguments arguments, cnp.dtype dtype) except -1
