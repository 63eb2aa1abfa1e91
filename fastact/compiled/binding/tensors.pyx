"""PyTorch's plain CPU tensors as arrays, for the binder. Their adapter takes all others."""

cimport cython
cimport numpy as cnp
from cpython.exc cimport PyErr_Clear
from cpython.object cimport PyObject
from cpython.pycapsule cimport PyCapsule_GetPointer, PyCapsule_IsValid
from libc.stddef cimport ptrdiff_t
from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t

from fastact.compiled.binding.backend cimport library
from fastact.compiled.binding.results cimport new_array
from fastact.compiled.binding.signature cimport Arguments, OperandRule, Signature
from fastact.compiled.binding.wrappers cimport Attempt, Wrapper, wrapper_of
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
    INT = 0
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


cdef inline bint is_float(const DLTensor* view) noexcept:
    return view.code == FLOAT or view.code == BFLOAT


cdef inline uint64_t bits_of_size(const DLTensor* view, int64_t offset) noexcept:
    """Those of the float there, less its sign. They are in the order of the sizes."""
    cdef const char* entry = view.data + view.byte_offset + offset * (view.bits // 8)
    if view.bits == 64:
        return (<const uint64_t*>entry)[0] << 1 >> 1
    if view.bits == 32:
        return (<const uint32_t*>entry)[0] & 0x7FFFFFFF
    return (<const uint16_t*>entry)[0] & 0x7FFF


cdef inline uint64_t bits_of_infinity(const DLTensor* view) noexcept:
    if view.bits == 16:
        return 0x7C00 if view.code == FLOAT else 0x7F80
    return 0x7F800000 if view.bits == 32 else 0x7FF0000000000000ULL


# The operands of a cross entropy, with the classes along axis 1. `weight` may have no data.
cdef struct Labelled:
    DLTensor logits, labels, weight
    int64_t ignore_index


cdef bint are_usual(const Labelled* call, int axis, int64_t logit, const int64_t* label) noexcept:
    """The labels from this one along `axis` and those within it. `logit` is an offset."""
    cdef DLTensor logits = call.logits
    cdef int own_axis = axis + (axis > 0)
    cdef int64_t step = logits.strides[own_axis], label_step = call.labels.strides[axis]
    cdef int64_t classes = logits.shape[1], class_step = logits.strides[1]
    cdef uint64_t infinity = bits_of_infinity(&logits)
    if call.labels.shape[axis] != logits.shape[own_axis]:
        return False
    for _ in range(logits.shape[own_axis]):
        if axis + 1 < call.labels.ndim:
            if not are_usual(call, axis + 1, logit, label):
                return False
        elif label[0] != call.ignore_index:
            if not 0 <= label[0] < classes:
                return False
            if bits_of_size(&logits, logit + label[0] * class_step) >= infinity:
                return False
            if call.weight.data:
                if not bits_of_size(&call.weight, label[0] * call.weight.strides[0]):
                    return False
        logit += step
        label += label_step
    return True


@cython.final
cdef class Tensors(Wrapper):
    cdef const Exchange* exchange
    cdef object record, may_write, from_numpy, find_bfloat16, bfloat16, int16
    cdef object records, is_tracing, count_modes, has_function_mode, is_autocast, count_threads
    cdef dict forward_ad
    cdef list dtypes

    def __init__(self, torch, record, may_write, note_written, find_bfloat16):
        self.exchange = usable_table(torch.Tensor)
        assert self.exchange != NULL, "ask can_view first"
        self.record, self.may_write, self.records = record, may_write, torch.is_grad_enabled
        self.from_numpy, self.count_threads = torch.from_numpy, torch.get_num_threads
        self.bfloat16, self.int16 = torch.bfloat16, np.dtype(np.int16)
        self.find_bfloat16 = find_bfloat16
        self.is_tracing, self.count_modes = torch._C._is_tracing, torch._C._len_torch_dispatch_stack
        self.has_function_mode = torch._C._is_torch_function_mode_enabled
        self.is_autocast = torch.is_autocast_enabled
        self.forward_ad = vars(torch.autograd.forward_ad)
        # By DLPack's code and the size in bytes.
        self.dtypes = [None] * (256 << 5)
        for code, letters in {INT: "bhiq", 1: "B", FLOAT: "efd", 6: "?"}.items():
            for dtype in map(np.dtype, letters):
                self.dtypes[code << 5 | dtype.itemsize] = np.dtype(dtype.name)
        super().__init__([torch.Tensor, torch.nn.Parameter], None, None, note_written)

    cdef bint is_watched(self) except -1:
        """Whether a trace, a mode or forward-mode autograd may expect to see the call."""
        return (self.is_tracing() or self.count_modes() or self.has_function_mode()
                or self.forward_ad["_current_level"] != -1)

    cdef bint export(self, tensor, DLTensor* view) noexcept:
        """False unless the tensor has memory on the CPU."""
        if self.exchange.export_view(<PyObject*>tensor, view):
            PyErr_Clear()
            return False
        return view.device_type == CPU and view.data != NULL and view.ndim <= MAX_DIMS

    cdef bint may_promote_otherwise(self, const DLTensor* view, x) except -1:
        """Whether PyTorch's rules for this tensor beside x may differ from NumPy's."""
        cdef DLTensor of_x
        if not is_float(view):
            return False
        if not self.export(x, &of_x):
            return True
        if view.code == of_x.code and view.bits == of_x.bits:
            return False
        return not view.ndim or not of_x.ndim or not is_float(&of_x) or self.is_autocast("cpu")

    cdef object unwrap(self, tensor, x, const OperandRule* rule, bint is_output):
        cdef DLTensor view
        if (tensor is x and self.is_watched()) or tensor.is_neg() or not self.export(tensor, &view):
            return None
        dtype = self.dtypes[view.code << 5 | view.bits // 8]
        if dtype is None and view.code == BFLOAT:
            dtype = self.dtypes[BFLOAT << 5 | 2] = self.find_bfloat16()
        if dtype is None:
            return None
        if is_output:
            if not self.may_write(tensor):
                return None
        elif tensor is not x and not (rule.is_wide or rule.is_target):
            if self.may_promote_otherwise(&view, x):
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

    cdef object run(self, Attempt attempt, Signature signature, Arguments unwrapped):
        """On no more threads than PyTorch would use."""
        if library.get_num_threads() == 1:
            return attempt(signature, unwrapped)
        cdef int former = library.cap_threads(self.count_threads())
        try:
            return attempt(signature, unwrapped)
        finally:
            library.cap_threads(former)

    cdef object wrap(self, result, x):
        cdef cnp.ndarray array = result if cnp.PyArray_Check(result) else cnp.PyArray_FROM_O(result)
        if cnp.PyArray_ISUSERDEF(array):  # bfloat16, which `from_numpy` does not know
            return self.from_numpy(array.view(self.int16)).view(self.bfloat16)
        return self.from_numpy(array)

    def has_usual_labels(self, logits, labels, weight, int64_t ignore_index):
        """For `fastact.torch`: each label is ignored, or has a finite logit and some weight.

        False also unless these are plain tensors that nobody watches, with the types and shapes
        that PyTorch's `cross_entropy` takes.
        """
        cdef Labelled call
        cdef DLTensor* z = &call.logits
        cdef DLTensor* y = &call.labels
        cdef DLTensor* w = &call.weight
        if wrapper_of(logits) is not self or wrapper_of(labels) is not self or self.is_watched():
            return False
        if not (self.export(logits, z) and is_float(z) and self.export(labels, y)):
            return False
        if y.code != INT or y.bits != 64 or y.ndim < 1 or y.ndim != z.ndim - 1:
            return False
        w.data, call.ignore_index = NULL, ignore_index
        if weight is not None:
            if wrapper_of(weight) is not self or weight.requires_grad or not self.export(weight, w):
                return False
            if w.code != z.code or w.bits != z.bits or w.ndim != 1 or w.shape[0] != z.shape[1]:
                return False
        return are_usual(&call, 0, 0, <const int64_t*>(y.data + y.byte_offset))
