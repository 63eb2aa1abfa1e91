cimport numpy as cnp

from fastact.compiled.binding.signature cimport Arguments, Signature

cdef object run_strided(Signature signature, Arguments arguments, cnp.dtype dtype, int storage,
                        const double* parameters)
