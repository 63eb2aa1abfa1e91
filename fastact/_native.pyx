# cython: language_level=3, binding=False, boundscheck=False, wraparound=False, cdivision=True
# cython: auto_pickle=False, infer_types=True
"""NumPy's way into libfastact: the compiled backend, the fast paths and the ufuncs."""

cimport numpy as cnp
from cpython.object cimport PyObject
from cpython.ref cimport Py_INCREF
from libc.stddef cimport ptrdiff_t
from libc.stdint cimport int64_t, uint16_t, uint32_t, uint64_t, uintptr_t
from libc.stdlib cimport labs
from libc.string cimport memcpy, strcpy

from itertools import product

from fastact.catalogue import KERNELS, ROW_KERNELS, Domain

include "extension/declarations.pxi"
include "extension/results.pxi"
include "extension/plan.pxi"
include "extension/overlap.pxi"
include "extension/backend.pxi"
include "extension/fast_path.pxi"
include "extension/fast_elementwise.pxi"
include "extension/fast_rows.pxi"
include "extension/ufuncs.pxi"

cnp.import_array()
cnp.import_umath()
prepare_recycler()

if fastact_environment_error() != NULL:
    raise ValueError(fastact_environment_error().decode(errors="replace"))
