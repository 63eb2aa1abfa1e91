from fastact.compiled.binding.signature cimport Arguments, Signature

cdef object run_strided(Signature signature, Arguments arguments, int storage,
                        const double* parameters)
