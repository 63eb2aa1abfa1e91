"""The compiled backend: see fastact.protocol."""

cimport numpy as cnp

from fastact.compiled.binding.plan cimport *
from fastact.compiled.jobs cimport *

import ctypes

from fastact.c_api import get_library
from fastact.catalogue import LOOP_INDEX

cnp.import_array()

# By its path: cext/abi/private.h says why.
_table = ctypes.c_char.in_dll(ctypes.CDLL(get_library()), "fastact_private_library")
library = (<const Library*><size_t>ctypes.addressof(_table))[0]

if library.environment_error() != NULL:
    raise ValueError(library.environment_error().decode(errors="replace"))


def run(kernel, operands, parameters, rows):
    cdef Plan plan
    leader = operands[kernel.leader]
    cdef bint described = storage_of(leader) != NO_STORAGE
    begin(&plan, LOOP_INDEX[kernel], leader, storage_of(leader))
    for slot, array in enumerate(operands):
        if array is not None:
            described &= place(&plan, slot, array, ALL_AXES)
            if slot >= kernel.first_output and slot in kernel.per_row:
                plan.job.result_storage = <Storage>storage_of(array)
    if not described:
        raise RuntimeError(f"{kernel.name} was handed operands that break the backend protocol")
    for index, value in enumerate(parameters):
        plan.job.parameters[index] = value
    axes, plan.job.causal, ignore_index = rows
    plan.job.ignores, plan.job.ignore_index = ignore_index is not None, ignore_index or 0
    for axis in axes:
        plan.job.row_axes |= axis_bit(axis)
    run_plan(&plan, &library)


def total(cnp.ndarray terms):
    return library.pairwise_sum(terms.data, terms.size, terms.itemsize == 8)


def isa():
    return library.isa().decode()


def get_num_threads():
    return library.get_num_threads()


def set_num_threads(int count):
    library.set_num_threads(count)
