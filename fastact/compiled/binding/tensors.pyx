"""PyTorch's plain CPU tensors as arrays, for the binder. Their adapter takes all others."""

cimport cython
cimport numpy as cnp
from cpython.exc cimport PyErr_Clear
from cpython.object cimport PyObject
from cpython.pycapsule cimport PyCapsule_GetPointer, PyCapsule_IsValid
from libc.stddef cimport ptrdiff_t
from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t

from fastact.compiled.binding.wrappers cimport Wrapper
from fastact.compiled.binding.results cimport new_array
from fastact.compiled.jobs cimport MAX_DIMS

import numpy as np

cnp.import_array()


# As DLPack 1 lays them out.
cdef struct DLTensor:
    char* data
    int32_t device_type, device_id, ndim
    uint8_t code, bits
    uint16_t lanes
    const int64_t* shape
    const int64_t* strides  # in elements
    uint64_t byte_offset

cdef struct Exchange:  # its table of C functions. Every version begins with the first three fields
    uint32_t major, minor
    const Exchange* earlier_table
    void* allocate
    void* export_managed
    void* import_managed
    int (*export_view)(PyObject* tensor, DLTensor*) noexcept  # optional

cdef enum:
    DLPACK_MAJOR = 1
    CPU = 1
    FLOAT = 2
    BFLOAT = 4


cdef const Exchange* usable_table(kind) except? NULL:
    """The type's table in the version laid out above, if it has one that can export a view."""
    capsule = getattr(kind, "__dlpack_c_exchange_api__", None)
    if not PyCapsule_IsValid(capsule, "dlpack_exchange_api"):
        return NULL
    cdef const Exchange* table = <Exchange*>PyCapsule_GetPointer(capsule, "dlpack_exchange_api")
    while table and table.major != DLPACK_MAJOR:
        table = table.earlier_table
    return table if table and table.export_view else NULL


def can_view(kind):
    """Whether `Tensors` can read tensors of this type."""
    return usable_table(kind) != NULL


@cython.final
cdef class Tensors(Wrapper):
    cdef const Exchange* exchange
    cdef object record, may_write, from_numpy
    cdef object records, is_tracing, count_modes, forward_ad
    cdef list dtypes

    def __init__(self, torch, record, may_write, note_written, from_any, bfloat16):
        self.exchange = usable_table(torch.Tensor)
        assert self.exchange != NULL, "ask can_view first"
        self.record, self.may_write, self.records = record, may_write, torch.is_grad_enabled
        self.from_numpy = torch.from_numpy
        self.is_tracing, self.count_modes = torch._C._is_tracing, torch._C._len_torch_dispatch_stack
        self.forward_ad = torch.autograd.forward_ad
        # By DLPack's code and the size in bytes.
        self.dtypes = [None] * (256 << 5)
        for code, letters in {0: "bhiq", 1: "B", FLOAT: "efd", 6: "?"}.items():
            for dtype in map(np.dtype, letters):
                self.dtypes[code << 5 | dtype.itemsize] = np.dtype(dtype.name)
        self.dtypes[BFLOAT << 5 | 2] = bfloat16
        super().__init__([torch.Tensor, torch.nn.Parameter], None, from_any, note_written)

    cdef bint is_watched(self) except -1:
        """Whether a trace, a dispatch mode or forward-mode autograd may expect to see the call."""
        return self.is_tracing() or self.count_modes() or self.forward_ad._current_level >= 0

    cdef object unwrap(self, tensor, x, bint is_output):
        if (tensor is x and self.is_watched()) or tensor.is_neg():
            return None
        if is_output and not self.may_write(tensor):
            return None
        cdef DLTensor view
        if self.exchange.export_view(<PyObject*>tensor, &view):
            PyErr_Clear()
            return None
        dtype = self.dtypes[view.code << 5 | view.bits // 8]
        if dtype is None or view.device_type != CPU or not view.data or view.ndim > MAX_DIMS:
            return None
        if tensor.requires_grad and self.records():
            return self.record
        cdef ptrdiff_t strides[MAX_DIMS]
        for axis in range(view.ndim):
            strides[axis] = view.strides[axis] * (view.bits // 8)
        array = new_array(dtype, view.ndim, <const ptrdiff_t*>view.shape, strides,
                          view.data + view.byte_offset)
        cnp.set_array_base(array, tensor)
        return array

    cdef object wrap(self, result, x):
        if cnp.PyArray_CheckExact(result) and not cnp.PyArray_ISUSERDEF(<cnp.ndarray>result):
            return self.from_numpy(result)
        return self.wrapper(result)
