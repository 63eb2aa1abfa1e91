"""python demo_cffi.py"""

import cffi

import fastact

ffi = cffi.FFI()
ffi.cdef(fastact.cdef())
lib = ffi.dlopen(fastact.get_library())

x = ffi.new("float[]", [-6, -1, -0.5, 0, 1, 3])
grad = ffi.new("float[]", [1, 1, 1, 2, 2, 2])
out = ffi.new("float[]", len(x))


def show(name: str, status: int) -> None:
    if status != lib.FASTACT_OK:
        raise RuntimeError(f"{name}: {ffi.string(lib.fastact_status_string(status)).decode()}")
    print(name, *(f"{value:.9g}" for value in out))


show("gelu", lib.fastact_gelu_f32(x, out, len(x)))
show("elu_backward", lib.fastact_elu_backward_f32(grad, x, out, len(x), 1.0))
show("softmax", lib.fastact_softmax_f32(x, out, 2, 3, 1, 1.0))  # two rows of three
