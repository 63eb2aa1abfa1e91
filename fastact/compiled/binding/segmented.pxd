from fastact.compiled.binding.signature cimport Arguments, Signature


cdef object run_segmented(Signature signature, Arguments arguments, int storage)
