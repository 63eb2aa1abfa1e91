"""Making a ufunc through NumPy's C interface, since Numba's way allows no identity but 0 or 1."""

import ctypes
from ctypes import PYFUNCTYPE, c_char_p, c_int, c_void_p, py_object
from importlib import import_module
from typing import Any

# As NumPy's headers number them.
_CONSTRUCTOR = 42  # PyUFunc_FromFuncAndDataAndSignatureAndIdentity
_NO_IDENTITY, _IDENTITY_VALUE = -1, -3

_TABLES: list[Any] = []  # a ufunc points to its tables, and must never outlive them


def new_ufunc(
    name: str, inputs: int, outputs: int, loops: dict[int, list[int]], identity: float | None
) -> Any:
    """`loops` gives the operands' type numbers, by the address of each inner loop."""
    count = len(loops)
    functions, data = (c_void_p * count)(*loops), (c_void_p * count)()
    types, text = b"".join(map(bytes, loops.values())), name.encode()
    _TABLES.append((functions, data, types, text))
    kind = _NO_IDENTITY if identity is None else _IDENTITY_VALUE
    return _constructor()(
        functions, data, types, count, inputs, outputs, kind, text, None, 0, None, identity
    )


def _constructor() -> Any:
    capsule = import_module("numpy._core._multiarray_umath")._UFUNC_API
    open_capsule = PYFUNCTYPE(ctypes.POINTER(c_void_p), py_object, c_char_p)
    table = open_capsule(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, None)
    arguments = [*[c_void_p] * 3, *[c_int] * 4, c_char_p, c_char_p, c_int, c_char_p, py_object]
    return PYFUNCTYPE(py_object, *arguments)(table[_CONSTRUCTOR])
