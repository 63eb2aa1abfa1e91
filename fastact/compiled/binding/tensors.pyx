"""PyTorch's plain CPU tensors as arrays, for `binder.register`. Their adapter takes all others."""

cimport cython
cimport numpy as cnp
from cpython.pycapsule cimport PyCapsule_GetPointer
from libc.stddef cimport ptrdiff_t
from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint64_t

from fastact.compiled.binding.results cimport new_array
from fastact.compiled.jobs cimport MAX_DIMS

import numpy as np

cnp.import_array()


cdef struct DLTensor:  # as DLPack lays it out
    char* data
    int32_t device_type, device_id, ndim
    uint8_t code, bits
    uint16_t lanes
    const int64_t* shape
    const int64_t* strides  # in elements
    uint64_t byte_offset

cdef enum:
    CPU = 1


@cython.final
cdef class Tensors:
    cdef object to_dlpack, from_numpy, from_any, may_write, is_tracing, count_modes, forward_ad
    cdef dict dtypes

    def __init__(self, torch, may_write, from_any, bfloat16):
        self.to_dlpack, self.from_numpy = torch.to_dlpack, torch.from_numpy
        self.may_write, self.from_any = may_write, from_any
        self.is_tracing, self.count_modes = torch._C._is_tracing, torch._C._len_torch_dispatch_stack
        self.forward_ad = torch.autograd.forward_ad
        # By DLPack's code and the size in bytes.
        self.dtypes = {
            code << 4 | dtype.itemsize: dtype
            for code, letters in {0: "bhil", 1: "B", 2: "efd", 6: "?"}.items()
            for dtype in map(np.dtype, letters)
        }
        self.dtypes[4 << 4 | 2] = bfloat16

    cdef bint is_watched(self) except -1:
        """Whether a trace, a dispatch mode or forward-mode autograd may expect to see the call."""
        return self.is_tracing() or self.count_modes() or self.forward_ad._current_level >= 0

    def unwrap(self, tensor, x, bint is_output):
        if tensor.requires_grad or tensor.is_neg() or (tensor is x and self.is_watched()):
            return None
        if is_output and not self.may_write(tensor):
            return None
        try:
            capsule = self.to_dlpack(tensor)
        except Exception:
            return None
        cdef const DLTensor* view = <const DLTensor*>PyCapsule_GetPointer(capsule, "dltensor")
        dtype = self.dtypes.get(view.code << 4 | view.bits // 8)
        if dtype is None or view.device_type != CPU or not view.data or view.ndim > MAX_DIMS:
            return None
        cdef ptrdiff_t strides[MAX_DIMS]
        for axis in range(view.ndim):
            strides[axis] = view.strides[axis] * (view.bits // 8)
        array = new_array(dtype, view.ndim, <const ptrdiff_t*>view.shape, strides,
                          view.data + view.byte_offset)
        cnp.set_array_base(array, capsule)
        return array

    def wrap(self, result, x):
        if cnp.PyArray_CheckExact(result) and not cnp.PyArray_ISUSERDEF(<cnp.ndarray>result):
            return self.from_numpy(result)
        return self.from_any(result)
