from fastact.compiled.binding.signature cimport Arguments, OperandRule, Signature

# Runs a call the quick way, or declines it by returning None.
ctypedef object (*Attempt)(Signature signature, Arguments arguments)


cdef class Wrapper:
    cdef object unwrapper, wrapper, note_written

    cdef object unwrap(self, value, x, const OperandRule* rule, bint is_output)
    cdef object run(self, Attempt attempt, Signature signature, Arguments unwrapped)
    cdef object wrap(self, result, x)


cdef Wrapper wrapper_of(object value)
cdef object run_unwrapped(Wrapper wrapper, Signature signature, Arguments arguments,
                          Attempt attempt)
