"""Remembering where fastact.catalogue.placement puts a function's operands."""

cimport cython
from cpython.object cimport PyObject
from libc.stdint cimport uint64_t

from fastact.catalogue.placement import place_operands, rank_of_x

# Without the GIL, another thread must not see a pointer before what it points to.
cdef extern from *:
    """
    #define read_shared(place) __atomic_load_n(place, __ATOMIC_ACQUIRE)
    #define write_shared(place, value) __atomic_store_n(place, value, __ATOMIC_RELEASE)
    _Static_assert(MAX_OPERANDS <= 9, "five bits for each input no longer fit in a key");
    """
    PyObject* read_shared(PyObject** place)
    void write_shared(PyObject** place, PyObject* value)


@cython.final
cdef class Places:
    """The answer to one question."""


@cython.final
cdef class PlaceCache:
    def __init__(self, function):
        self.function, self.input_count, self.answers = function, len(function.inputs), {}

    cdef const Place* find(self, const PlaceQuestion* question) except? NULL:
        """One for each operand. NULL if one cannot be placed, or if x would gain axes."""
        cdef uint64_t key = question.axes << 2 | question.has_axes << 1 | question.keepdims
        for index in range(self.input_count):
            key = key << 5 | (question.ranks[index] + 1)
        # Fibonacci hashing. It spares a call the Python integer that the dictionary needs.
        cdef PyObject** entry = &self.recent[key * 0x9E3779B97F4A7C15ULL >> (64 - RECENT_BITS)]
        cdef PyObject* found = read_shared(entry)
        if found == NULL or (<Places>found).key != key:
            places = self.answers.get(key)
            if places is None:
                places = self.answers.setdefault(key, self.answer(question, key))
            found = <PyObject*>places
            write_shared(entry, found)
        if not (<Places>found).are_usable:
            return NULL
        return (<Places>found).of_operand

    cdef Places answer(self, const PlaceQuestion* question, uint64_t key):
        cdef Places places = Places()
        places.key = key
        ranks = {}
        for index, operand in enumerate(self.function.inputs):
            if question.ranks[index] >= 0:
                ranks[operand.name] = question.ranks[index]
        ndim = rank_of_x(self.function, ranks)
        if ranks[self.function.principal] != ndim:
            return places

        axes = tuple([axis for axis in range(<int>MAX_RANK) if question.axes >> axis & 1])
        by_name = place_operands(
            self.function, ranks, axes if question.has_axes else None, question.keepdims)
        for index, operand in enumerate(self.function.operands):
            if operand.name in by_name:
                if by_name[operand.name].axes is None:
                    return places
                fill(&places.of_operand[index], by_name[operand.name], ndim)
        places.are_usable = True
        return places


cdef int fill(Place* place, original, int ndim) except -1:
    place.rank = len(original.axes)
    place.is_like_x = original.axes == tuple(range(ndim)) and original.doubled is None
    for position, axis in enumerate(original.axes):
        place.axes[position] = NO_AXIS if axis is None else axis
    place.whole = sum([1 << axis for axis in original.whole])
    return 0
