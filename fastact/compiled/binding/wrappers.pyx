"""The quick way for arrays of other libraries: unwrap them, run the call, and wrap its results."""

cimport numpy as cnp

from fastact.compiled.binding.signature cimport *

cnp.import_array()

cdef dict wrappers = {}  # by type


cdef class Wrapper:
    """Making one lets calls whose x has exactly one of these types come the quick way too.

    `unwrap(value, x)` gives an ndarray that lines up with x, or None, or else what takes the whole
    call as `(function, arguments)`. `wrap(result, x)` undoes the first. A type without
    `note_written(out)` has labels: it cannot be an output, and serves only functions whose operands
    all have x's axes.
    """

    def __init__(self, kinds, unwrap, wrap, note_written=None):
        self.unwrapper, self.wrapper, self.note_written = unwrap, wrap, note_written
        wrappers.update(dict.fromkeys(kinds, self))

    cdef object unwrap(self, value, x, const OperandRule* rule, bint is_output):
        return self.unwrapper(value, x)

    cdef object run(self, Attempt attempt, Signature signature, Arguments unwrapped):
        return attempt(signature, unwrapped)

    cdef object wrap(self, result, x):
        return self.wrapper(result, x)


cdef Wrapper wrapper_of(object value):
    return <Wrapper>wrappers.get(type(value))


cdef object run_unwrapped(Wrapper wrapper, Signature signature, Arguments arguments,
                          Attempt attempt):
    x, out = <object>arguments[signature.at.x], <object>arguments[signature.at.out]
    if wrapper.note_written is None and (out is not None or not signature.keeps_axes):
        return None
    cdef list values = as_list(arguments, signature.argument_count)
    cdef int position
    taker = None
    for index in range(signature.input_count + 1):
        is_output = index == signature.input_count
        position = signature.at.out if is_output else index
        value = <object>arguments[position]
        if type(value) is type(x) or value is not None and wrapper_of(value) is wrapper:
            value = wrapper.unwrap(value, x, &signature.operands[index], is_output)
            if value is None:
                return None
            if cnp.PyArray_Check(value):
                values[position] = value
            else:
                taker = value
    if taker is not None:
        return taker(signature.function, as_list(arguments, signature.argument_count))
    if out is not None and (signature.output_count > 1 or values[signature.at.out] is out):
        return None
    result = wrapper.run(attempt, signature, as_arguments(values))
    if result is None:
        return None
    if out is not None:
        wrapper.note_written(out)
        return out
    if signature.output_count > 1:
        return tuple([wrapper.wrap(each, x) for each in result])
    return wrapper.wrap(result, x)
