from fastact.compiled.binding.signature cimport Arguments, Signature

cdef list as_arrays(Signature signature, Arguments arguments)
cdef bint cast_arrays(Signature signature, list values, Arguments arguments) except -1
